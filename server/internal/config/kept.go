package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// keptName is the file in dataDir that keeps the memberships, whatever becomes of zoo.cfg.
const keptName = "zabkeeper.membership"

// kept is the content of that file. It is always replaced as a whole.
type kept struct {
	active, proposed *quorum.Membership

	// reconfigured says that a reconfig has at some time changed the members.
	// An edit of zoo.cfg is then ignored. Otherwise an old zoo.cfg could bring back
	// removed members, which would form a quorum that has missed writes.
	reconfigured bool

	// mirrored says that Apache's files were given the active membership too.
	mirrored bool

	// lines are the lines of the active membership, if it was read from the file.
	lines []entry

	// earlier has the memberships that the file held at the start, if none of them came from
	// a reconfig. A member that restarts alone with an edited zoo.cfg gets such a membership
	// back from its leader, and that is no reconfig either. It is not stored, and it ends
	// with the first activation.
	earlier []*quorum.Membership
}

func sameLines(a, b *quorum.Membership) bool {
	return bytes.Equal(dynamicText(a, false), dynamicText(b, false))
}

// with returns k with other memberships. It drops a proposal that is not newer than the
// active membership.
func (k kept) with(active, proposed *quorum.Membership) kept {
	if proposed != nil && proposed.Version() <= active.Version() {
		proposed = nil
	}
	changed := k.isNew(active) || proposed != nil && k.isNew(proposed)
	next := kept{active: active, proposed: proposed, reconfigured: k.reconfigured || changed, mirrored: k.mirrored}
	if active.Version() == k.active.Version() {
		next.earlier = k.earlier
	}
	return next
}

// isNew reports whether only a reconfig can have made m.
func (k kept) isNew(m *quorum.Membership) bool {
	isSame := func(known *quorum.Membership) bool { return known != nil && sameLines(m, known) }
	return !isSame(k.active) && !slices.ContainsFunc(k.earlier, isSame)
}

func (k kept) text() []byte {
	text := fmt.Appendf(nil, "# ZabKeeper's own record of the membership.\nreconfigured=%t\nmirrored=%t\n", k.reconfigured, k.mirrored)
	add := func(prefix string, m *quorum.Membership) {
		for line := range strings.Lines(m.String() + "\n") {
			text = append(text, prefix+line...)
		}
	}
	add("active.", k.active)
	if k.proposed != nil {
		add("proposed.", k.proposed)
	}
	return text
}

func readKept(files vfs.FS, name string) (k kept, err error) {
	entries, err := readEntriesFrom(files, name)
	if err != nil {
		return k, err
	}
	parse := func(prefix string) (m *quorum.Membership, lines []entry) {
		for _, e := range entries {
			if key, ok := strings.CutPrefix(e.key, prefix); ok {
				e.key = key
				lines = append(lines, e)
			}
		}
		if lines == nil {
			return nil, nil
		}
		m, fault := parseMembership(lines)
		// The version is the last line, so a membership without it may have been cut short.
		if fault == nil && (len(m.Voters()) == 0 || lines[len(lines)-1].key != "version") {
			fault = fmt.Errorf("%s: a membership is incomplete", name)
		}
		err = errors.Join(err, fault)
		return m, lines
	}
	k.proposed, _ = parse("proposed.")
	k.active, k.lines = parse("active.")
	if k.lines == nil {
		err = fmt.Errorf("%s: there is no membership in it", name)
	}
	says := func(key, value string) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return e.key == key && e.value == value })
	}
	k.reconfigured, k.mirrored = !says("reconfigured", "false"), says("mirrored", "true")
	return k, err
}

func (c *Config) keptFile() string { return filepath.Join(c.Storage.DataDir, keptName) }

// yieldsTo reports whether the membership that zoo.cfg lists is to be used instead of k.
func (k kept) yieldsTo(files vfs.FS, listed *quorum.Membership, file string) bool {
	same := sameLines(k.active, listed)
	switch {
	case listed.Version() > k.active.Version(), !same && !k.reconfigured:
		return true
	case !k.mirrored, same && listed.Version() == k.active.Version():
		return false
	}
	// If the dynamic file is still there, somebody has edited zoo.cfg as they would for
	// Apache, and the edit counts. If it is gone, the directory has been made anew.
	_, err := vfs.ReadFile(files, dynamicName(file, k.active), 0)
	return err == nil || errors.Is(err, fs.ErrPermission)
}

// UseKeptMembership is given a Config with the memberships from Apache's files. It
// replaces them by the memberships that are kept in dataDir, if those count.
func UseKeptMembership(files vfs.FS, c *Config) error {
	k, err := readKept(files, c.keptFile())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; copy this file from another member, or delete it to go by %s", err, c.File)
	}
	if !k.reconfigured {
		c.earlierMemberships = []*quorum.Membership{k.active, k.proposed}
	}
	if k.yieldsTo(files, c.Membership, c.File) {
		return nil
	}
	// A later proposal in Apache's files stays, because Apache may have run since.
	if c.Proposed == nil || c.Proposed.Version() <= cmp.Or(k.proposed, k.active).Version() {
		c.Proposed = k.proposed
	}
	c.Membership, c.kept = k.active, &k
	return nil
}

// preferKept calls UseKeptMembership. If that changes the members, it warns, and
// adjusts the settings that depend on this server's own line.
func (l *loader) preferKept() error {
	name, listed := l.keptFile(), l.Membership
	if err := UseKeptMembership(vfs.OS(), &l.Config); err != nil || sameLines(l.Membership, listed) {
		return err
	}
	k, lines := l.kept, l.kept.lines
	l.warn(entry{origin: name}, "its membership, of version %x, is used and not the other one in %s; "+
		"to go by that, stop every member and delete this file on each", int64(k.active.Version()), l.File)
	id, _ := l.readID() // A fault is reported when the id is needed.
	if own, isMember := k.active.Server(id); own.ClientHost != "" {
		// The member's line names the client port. Activate would have dropped these two
		// settings from zoo.cfg if it could have replaced that file.
		delete(l.given, "clientPort")
		delete(l.given, "clientPortAddress")
	} else if own, isListed := listed.Server(id); isListed && !isMember {
		// This server was removed, or has yet to be added, so it follows without a vote.
		l.Ensemble.Outsider, lines = own, append(lines, l.serverLine(id))
	}
	l.members = lines
	return nil
}
