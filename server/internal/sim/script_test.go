package sim

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/disk"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// A subject is one real member, whose peers are played by a test. That is how
// it meets what only Apache would say. Its clock moves only when told to, and
// its disk finishes at once unless it is held.
//
// Scripts write a zxid as epoch:counter. Unless a script defines it otherwise,
// the txn 1:2 creates the znode /1:2, so a tree's listing tells its history.
type subject struct {
	t       *testing.T
	random  *rand.Rand
	options replica.Options // as of the next start
	ops     map[proto.Zxid]txn.Op

	historyBytes int
	startsEmpty  bool // it may begin without a leader's snapshot

	files   *memfs.Disk
	disk    *disk.Disk
	replica *replica.Replica
	stopped error // by its disk

	now, due           time.Duration
	inbox              []func()
	jobs               []func()
	diskHeld, diskBusy bool
	appended           []string

	wires []*wire // in the order in which they were opened
	votes []sentVote
}

// voterLines returns a membership's text, to which a script may add observers.
func voterLines(ids ...quorum.ServerID) string {
	var text string
	for _, id := range ids {
		text += serverLine(id, false) + "\n"
	}
	return text
}

// newSubject returns server 1 of three, not started yet.
func newSubject(t *testing.T) *subject {
	p := &process{server: newWorld(1, plain(3), nil).server(1), log: zerolog.Nop()}
	m := &subject{
		t: t, random: p.world.random, options: p.options(), ops: map[proto.Zxid]txn.Op{},
		historyBytes: 1 << 20, startsEmpty: true, files: p.files,
	}
	t.Cleanup(func() {
		if p.stats.DigestMismatches.Load() > 0 {
			t.Error("a digest did not match")
		}
	})
	return m
}

func (m *subject) among(membership string) *subject {
	m.options.Zab.Membership = mustParse(membership)
	return m
}

// reconfigurable turns reconfig on, with the version that epoch 1 would give.
func (m *subject) reconfigurable() *subject {
	o := &m.options.Zab
	o.ReconfigEnabled, o.Membership = true, o.Membership.WithVersion(zxidOf("1:0"))
	return m
}

// having starts the subject on files that hold a history. A star after a zxid
// puts a snapshot there.
func (m *subject) having(history string) *subject {
	m.t.Helper()
	d, state, _ := m.load(m.files)
	epoch := int64(0)
	for _, word := range strings.Fields(history) {
		t := m.txn(zxidOf(strings.TrimSuffix(word, "*")))
		if t.Zxid.Epoch() > epoch {
			epoch = t.Zxid.Epoch()
			d.SetAcceptedEpoch(epoch)
			d.SetCurrentEpoch(epoch)
		}
		d.Append(t)
		m.check(state.Apply(t))
		if strings.HasSuffix(word, "*") {
			d.Snapshot(state.Snapshot())
			m.runJobs()
		}
	}
	d.Sync(1)
	m.check(d.Work())
	m.restart()
	return m
}

func (m *subject) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *subject) stateOptions() replicated.Options {
	return replicated.Options{MaxBuffer: maxRecord, Digests: true, Log: zerolog.Nop(), Mismatches: &m.options.Stats.DigestMismatches}
}

func (m *subject) load(files *memfs.Disk) (*disk.Disk, *replicated.State, zab.Recovered) {
	m.t.Helper()
	st, err := store.Open(files, store.Options{
		DataDir: "/data", AutoCreateDirs: true, AutoCreateDB: m.startsEmpty, ForceSync: true,
		PreAllocBytes: 1024, MaxRecordBytes: maxRecord, Log: zerolog.Nop(),
	})
	m.check(err)
	d := disk.New(st, disk.Options{
		State: m.stateOptions(), HistoryBytes: m.historyBytes, Memberships: m, Heals: true,
		FsyncWarning: time.Hour, Log: zerolog.Nop(), Stats: m.options.Stats,
	}, m)
	state, recovered, err := d.Load()
	m.check(err)
	return d, state, recovered
}

// restart follows a power cut.
func (m *subject) restart() {
	m.t.Helper()
	m.files = m.files.Crash(m.random)
	m.files.SetPageSize(64)
	m.inbox, m.jobs, m.votes, m.stopped, m.diskHeld, m.diskBusy = nil, nil, nil, nil, false, false
	d, state, recovered := m.load(m.files)
	m.disk, m.replica = d, replica.New(m.options, state, recovered, countedDisk{d, m}, m)
	m.step(m.node().Start)
}

func (m *subject) node() *zab.Node { return m.replica.Node() }

// step runs an event, and all that the disk does because of it.
func (m *subject) step(event func()) {
	for m.inbox = append(m.inbox, event); len(m.inbox) > 0 && m.stopped == nil; {
		events := m.inbox
		m.inbox = nil
		m.due = m.replica.Step(clock.Time{Elapsed: m.now, UnixMs: startOfTime + m.now.Milliseconds()}, events...)
		for m.diskBusy && !m.diskHeld && m.stopped == nil {
			m.diskBusy = false
			m.stopped = m.disk.Work()
			m.runJobs()
		}
	}
}

func (m *subject) runJobs() {
	for _, job := range m.jobs {
		job()
	}
	m.jobs = nil
}

func (m *subject) holdDisk() { m.diskHeld = true }

func (m *subject) releaseDisk() {
	m.diskHeld = false
	m.step(func() {})
}

// wait moves the clock, and stops at each of the subject's timers.
func (m *subject) wait(d time.Duration) {
	for end := m.now + d; m.now < end; {
		m.now = min(max(m.due, m.now+time.Microsecond), end)
		m.step(func() {})
	}
}

func zxidOf(text string) proto.Zxid {
	var epoch int64
	var counter uint32
	if text == "-1" {
		return -1
	}
	if _, err := fmt.Sscanf(text, "%d:%d", &epoch, &counter); err != nil {
		panic(fmt.Sprintf("zxid %q: %v", text, err))
	}
	return proto.NewZxid(epoch, counter)
}

func zxidText(z proto.Zxid) string {
	if z < 0 {
		return fmt.Sprint(int64(z))
	}
	return fmt.Sprintf("%d:%d", z.Epoch(), z.Counter())
}

func createOp(path string) txn.Op {
	return txn.Op{Type: txn.Create, Path: path, ACL: proto.AppendACLs(nil, openACL), Version: -1}
}

func (m *subject) txn(z proto.Zxid) zab.Txn {
	op, ok := m.ops[z]
	if !ok {
		op = createOp("/" + zxidText(z))
	}
	x := txn.Txn{Header: txn.Header{Session: 7, Cxid: int32(z.Counter()), Zxid: z, Time: startOfTime}, Op: op}
	if strings.HasPrefix(op.Path, "/other") {
		x.Time++
	}
	return zab.Txn{Zxid: z, Bytes: x.Append(nil)}
}

// defineReconfig makes a txn a reconfig, and returns its membership's text.
func (m *subject) defineReconfig(zxid, lines string) string {
	text := mustParse(lines).WithVersion(zxidOf(zxid)).String()
	m.ops[zxidOf(zxid)] = txn.Op{Type: txn.Reconfig, Path: "/zookeeper/config", Data: []byte(text), Version: -1}
	return text
}

func (m *subject) decode(s zab.Snapshot) *datatree.Tree {
	m.t.Helper()
	var body bytes.Buffer
	m.check(s.Encode(&body))
	tree, err := datatree.Decode(&body, datatree.Options{}, maxRecord)
	m.check(err)
	return tree
}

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

// expectStored demands that no power cut would leave anything else.
func (m *subject) expectStored(want string) {
	m.t.Helper()
	for _, files := range []*memfs.Disk{m.files.Kill(), m.files.Crash(m.random), m.files.Crash(m.random)} {
		if got := m.recoverable(files); got != want {
			m.t.Fatalf("a restart would find %s, want %s", got, want)
		}
	}
}

// expectAtEveryFileCall crashes a copy of the disk before each file call of
// step, and after the last. The results must be among those allowed, and must
// include the first and the last of them.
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
		if found = append(found, m.recoverable(files)); !slices.Contains(allowed, found[i]) {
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

// expectRole also demands that clients are served in that role alone.
func (m *subject) expectRole(role zab.Role, applied string) {
	m.t.Helper()
	m.check(m.stopped)
	s, mode := m.node().Status(), m.replica.Status().Mode
	if s.Role != role || zxidText(s.Applied) != applied || (mode != "") != (role >= zab.Leading) {
		m.t.Fatalf("role %d (%q) with %s applied, want role %d with %s", s.Role, mode, zxidText(s.Applied), role, applied)
	}
}

// expectVersions looks at the membership files. proposed is "" for none.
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

type countedDisk struct {
	replica.Disk
	m *subject
}

func (d countedDisk) Append(t zab.Txn) {
	d.m.appended = append(d.m.appended, zxidText(t.Zxid))
	d.Disk.Append(t)
}

// The rest makes a subject a disk.Host and a disk.Memberships.

func (m *subject) Wake()              { m.diskBusy = true }
func (m *subject) Go(job func())      { m.jobs = append(m.jobs, job) }
func (m *subject) Now() time.Duration { return m.now }
func (*subject) Sleep(time.Duration)  {}

func (m *subject) Report(event func(*zab.Node)) {
	m.inbox = append(m.inbox, func() { event(m.node()) })
}

func (m *subject) StoreProposed(proposed *quorum.Membership) error {
	o := &m.options.Zab
	if o.Proposed = proposed; proposed != nil && proposed.Version() <= o.Membership.Version() {
		o.Proposed = nil
	}
	return nil
}

func (m *subject) Activate(active *quorum.Membership) error {
	m.options.Zab.Membership = active
	return m.StoreProposed(m.options.Zab.Proposed)
}
