package sim

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// This file has the checks that a script makes of the subject's files, role and membership.

func (m *subject) decode(s zab.Snapshot) *datatree.Tree {
	m.t.Helper()
	var body bytes.Buffer
	m.check(s.Encode(&body))
	tree, err := datatree.Decode(&body, datatree.Options{}, maxRecord)
	m.check(err)
	return tree
}

// listing returns the paths below path, without their leading slash and without /zookeeper.
func listing(tree *datatree.Tree, path string) (paths []string) {
	n, _ := tree.Get(path)
	for name := range n.Children {
		if child := path + "/" + name; child != "/zookeeper" {
			paths = append(append(paths, child[1:]), listing(tree, child)...)
		}
	}
	return paths
}

// recoverable describes what a restart would find in files.
func (m *subject) recoverable(files *memfs.Disk) string {
	m.t.Helper()
	_, state, r := m.load(files)
	return fmt.Sprintf("%v accepted %d current %d", listing(m.decode(state.Snapshot()), ""), r.AcceptedEpoch, r.CurrentEpoch)
}

// expectStored checks what a restart would find after a kill, and after each of two random power
// cuts. want has the form that recoverable returns.
func (m *subject) expectStored(want string) {
	m.t.Helper()
	for _, files := range []*memfs.Disk{m.files.Kill(), m.files.Crash(m.random), m.files.Crash(m.random)} {
		if got := m.recoverable(files); got != want {
			m.t.Fatalf("a restart would find %s, want %s", got, want)
		}
	}
}

// expectAtEveryFileCall runs step, and crashes copies of the disk before each file call and after
// the last. Each copy must recover to one of the allowed states. The first copy must recover to the
// first of them, and the last copy to the last.
func (m *subject) expectAtEveryFileCall(step func(), allowed ...string) {
	m.t.Helper()
	var copies []*memfs.Disk
	crash := func() { copies = append(copies, m.files.Kill(), m.files.Crash(m.random)) }
	m.files.SetHook(func(op, _ string) error {
		if changesDisk(op) {
			crash()
		}
		return nil
	})
	step()
	m.files.SetHook(nil)
	crash()
	var found []string
	for i, files := range copies {
		found = append(found, m.recoverable(files))
		if !slices.Contains(allowed, found[i]) {
			m.t.Fatalf("a crash before file call %d leaves %s, want one of %q", i/2, found[i], allowed)
		}
	}
	if found[0] != allowed[0] || found[len(found)-1] != allowed[len(allowed)-1] {
		m.t.Fatalf("the files go from %s to %s, want %q", found[0], found[len(found)-1], allowed)
	}
}

func changesDisk(op string) bool {
	return slices.Contains([]string{"create", "rename", "remove", "syncdir", "write", "truncate", "sync"}, op)
}

// expectRole checks the subject's role and last applied zxid. It also checks that the subject
// serves clients if, and only if, that role should.
func (m *subject) expectRole(role zab.Role, applied string) {
	m.t.Helper()
	m.check(m.stopped)
	s, mode := m.node().Status(), m.replica.Status().Mode
	if s.Role != role || zxidText(s.Applied) != applied || (mode != "") != (role >= zab.Leading) {
		m.t.Fatalf("role %d (%q) with %s applied, want role %d with %s", s.Role, mode, zxidText(s.Applied), role, applied)
	}
}

// expectVersions checks the versions of the stored memberships. proposed is "" if none should be
// proposed.
func (m *subject) expectVersions(active, proposed string) {
	m.t.Helper()
	o, got := m.options.Zab, ""
	if o.Proposed != nil {
		got = zxidText(o.Proposed.Version())
	}
	if zxidText(o.Membership.Version()) != active || got != proposed || o.Membership.Version() != m.node().Membership().Version() {
		m.t.Fatalf("membership %s is active and %q proposed, want %s and %q", zxidText(o.Membership.Version()), got, active, proposed)
	}
}
