package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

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

// A subject is one real server whose peers are played by a test, which is called a script. A script
// can send what only Apache would send. The subject's clock moves only in wait, and its disk
// completes all work at once unless holdDisk has been called.
//
// Scripts write a zxid as epoch:counter. Unless a script puts something else in ops, the txn 1:2
// creates the znode /1:2, so the list of a tree's znodes shows which txns were applied.
type subject struct {
	t       *testing.T
	random  *rand.Rand
	options replica.Options       // They take effect at the next start.
	ops     map[proto.Zxid]txn.Op // The txns that do something other than the default.

	historyBytes int
	startsEmpty  bool // An empty data directory counts as an empty tree, and not as missing data.

	files   *memfs.Disk
	disk    *disk.Disk
	replica *replica.Replica
	stopped error // The disk error that has stopped the subject.

	now, due           time.Duration
	inbox              []func()
	jobs               []func()
	diskHeld, diskBusy bool
	appended           []string // The zxids that the subject has asked its disk to append.

	wires []*wire    // They are in the order in which they were opened.
	votes []sentVote // What the subject has sent since the script last looked.
}

// voterLines returns a membership's text, to which a script may add observers.
func voterLines(ids ...quorum.ServerID) string {
	var text string
	for _, id := range ids {
		text += serverLine(id, false) + "\n"
	}
	return text
}

// newSubject returns server 1 of an ensemble of three. It is not started yet.
func newSubject(t *testing.T) *subject {
	p := &process{server: newWorld(1, plainSetup(3), nil).server(1), log: zerolog.Nop()}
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

func (m *subject) withMembership(membership string) *subject {
	m.options.Zab.Membership = mustParse(membership)
	return m
}

// reconfigurable turns reconfig on, and gives the membership the version that the leader of epoch 1
// would give it.
func (m *subject) reconfigurable() *subject {
	o := &m.options.Zab
	o.ReconfigEnabled, o.Membership = true, o.Membership.WithVersion(zxidOf("1:0"))
	return m
}

// startWith writes the listed txns to the subject's log and starts the subject. A star after a
// zxid, as in "1:1 1:2* 1:3", also writes a snapshot at that zxid.
func (m *subject) startWith(history string) *subject {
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

// restart cuts the subject's power and starts it again.
func (m *subject) restart() {
	m.t.Helper()
	m.files = m.files.Crash(m.random)
	m.files.SetPageSize(64)
	m.inbox, m.jobs, m.votes, m.stopped, m.diskHeld, m.diskBusy = nil, nil, nil, nil, false, false
	d, state, recovered := m.load(m.files)
	m.disk, m.replica = d, replica.New(m.options, state, recovered, recordingDisk{d, m}, m)
	m.step(m.node().Start)
}

func (m *subject) node() *zab.Node { return m.replica.Node() }

// step runs an event, and then the disk work and further events that follow from it.
func (m *subject) step(event func()) {
	m.inbox = append(m.inbox, event)
	for len(m.inbox) > 0 && m.stopped == nil {
		events := m.inbox
		m.inbox = nil
		m.due = m.replica.Step(clock.Time{Elapsed: m.now, UnixMs: startOfTime + m.now.Milliseconds()}, events...)
		if !m.diskHeld && !m.diskBusy {
			m.runJobs()
		}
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

// holdDisk keeps the disk from doing any work until releaseDisk is called.
func (m *subject) holdDisk() { m.diskHeld = true }

func (m *subject) releaseDisk() {
	m.diskHeld = false
	m.step(func() {})
}

// wait advances the clock by d, and runs a step whenever one of the subject's timers is due.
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

// txn returns the txn that a zxid stands for in this script. The txns of otherHistory get a
// different time, so that their headers differ too.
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

// defineReconfig makes the txn with this zxid a reconfig, and returns the text of its membership.
func (m *subject) defineReconfig(zxid, lines string) string {
	text := mustParse(lines).WithVersion(zxidOf(zxid)).String()
	m.ops[zxidOf(zxid)] = txn.Op{Type: txn.Reconfig, Path: "/zookeeper/config", Data: []byte(text), Version: -1}
	return text
}

// A recordingDisk records in subject.appended the zxids that are appended to it.
type recordingDisk struct {
	replica.Disk
	m *subject
}

func (d recordingDisk) Append(t zab.Txn) {
	d.m.appended = append(d.m.appended, zxidText(t.Zxid))
	d.Disk.Append(t)
}

// The methods below make a subject a disk.Host and a disk.Memberships.

func (m *subject) Wake()              { m.diskBusy = true }
func (m *subject) Go(job func())      { m.jobs = append(m.jobs, job) }
func (m *subject) Now() time.Duration { return m.now }
func (*subject) Collect()             {}
func (*subject) Sleep(time.Duration)  {}

func (m *subject) ReportAndRun(event func(*zab.Node)) { m.Report(event) }

func (m *subject) Report(event func(*zab.Node)) {
	m.inbox = append(m.inbox, func() { event(m.node()) })
}

func (m *subject) StoreProposed(proposed *quorum.Membership) error {
	o := &m.options.Zab
	o.Proposed = proposed
	if proposed != nil && proposed.Version() <= o.Membership.Version() {
		o.Proposed = nil
	}
	return nil
}

func (m *subject) Activate(active *quorum.Membership) error {
	m.options.Zab.Membership = active
	return m.StoreProposed(m.options.Zab.Proposed)
}
