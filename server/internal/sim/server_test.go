package sim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/disk"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

const (
	maxRecord   = 1 << 16
	startOfTime = 1_800_000_000_000 // Unix milliseconds
)

var errCrashed = errors.New("the process is gone")

// A server is a machine: what outlives a crash.
type server struct {
	world            *world
	id               quorum.ServerID
	files            *memfs.Disk
	active, proposed *quorum.Membership // as stored; a test may change them while the server is down
	conf             membershipDisk
	process          *process // nil while it is down
	powerless        bool     // then it does not even refuse connections

	damaged         bool // from the damage or wipe until its disk has stored that it has healed
	apachePasswords bool // its setting, as of the next start
	wiped           bool // ever, and so it has forgotten promises
	failSyncs       int  // that many calls from now, one sync fails
	diskStalled     bool
	clockAhead      time.Duration         // of its wall clock
	onFileCall      func(op, path string) // runs before each one that changes the disk

	account // what the ledger knows of it
}

func newServer(w *world, id quorum.ServerID, m *quorum.Membership) *server {
	s := &server{world: w, id: id, files: memfs.New(), active: m}
	s.files.SetPageSize(64)
	return s
}

func (s *server) String() string { return fmt.Sprintf("s%d", s.id) }

// status is the zero Status unless the server has recovered and is running.
func (s *server) status() zab.Status {
	if s.process == nil || s.process.replica == nil {
		return zab.Status{}
	}
	return s.process.replica.Node().Status()
}

func (s *server) serves() bool { return s.status().Role >= zab.Leading }

// A process is one run of a server.
type process struct {
	*server
	log         zerolog.Logger
	stats       metrics.Stats
	disk        *disk.Disk
	replica     *replica.Replica // nil while it recovers
	sockets     sockets
	memberships config.MembershipFiles
	halted      bool

	inbox   []func()
	paused  bool
	stepDue bool
	timerAt time.Duration
	led     bool // It was the leader when this step began. Its actions may be carried out after it has stepped down.

	tasks       []*task
	current     *task
	working     bool
	wantsToWork bool
}

func (s *server) start() {
	w := s.world
	w.tracef("%v starts", s)
	p := &process{server: s, log: zerolog.Nop()}
	if w.trace != nil {
		p.log = zerolog.New(traceWriter{s})
	}
	s.process, s.powerless = p, false
	p.sockets.init()
	s.files.SetHook(p.beforeFileCall)
	p.openMemberships()
	p.working = true
	p.spawn(func() error {
		var state *replicated.State
		var recovered zab.Recovered
		var err error
		if p.disk, state, recovered, err = p.recoverFrom(s.files, p); err != nil {
			return err
		}
		w.ledger.recovered(s, recovered)
		p.working = false
		var watched replica.Disk = watchedDisk{p.disk, p}
		if w.ledger.closed {
			watched = p.disk
		}
		p.replica = replica.New(p.options(), state, recovered, watched, p)
		p.step(p.replica.Node().Start)
		return nil
	})
}

type traceWriter struct{ *server }

func (t traceWriter) Write(line []byte) (int, error) {
	t.world.tracef("%v %s", t.server, line[:len(line)-1])
	return len(line), nil
}

func (p *process) stateOptions() replicated.Options {
	return replicated.Options{Tree: datatree.Options{ExtendedTypes: true}, MaxBuffer: maxRecord, Digests: true, Log: p.log, Mismatches: &p.stats.DigestMismatches}
}

func (p *process) recoverFrom(files *memfs.Disk, host disk.Host) (*disk.Disk, *replicated.State, zab.Recovered, error) {
	st, err := store.Open(files, store.Options{
		DataDir: "/data", AutoCreateDirs: true, AutoCreateDB: true, ForceSync: true,
		PreAllocBytes: 1024, MaxRecordBytes: maxRecord, Log: p.log,
	})
	if err != nil {
		return nil, nil, zab.Recovered{}, err
	}
	o := disk.Options{State: p.stateOptions(), FsyncWarning: time.Hour, Log: p.log, Stats: &p.stats}
	if !p.world.standalone {
		o.HistoryBytes, o.Memberships, o.Heals = p.world.historyBytes, p, true
	}
	d := disk.New(st, o, host)
	state, recovered, err := d.Load()
	return d, state, recovered, err
}

func (p *process) options() replica.Options {
	w := p.world
	o := replica.Options{
		Zab: zab.Options{
			ID: p.id, Standalone: w.standalone, Membership: p.active, Proposed: p.proposed, ReconfigEnabled: w.reconfig,
			Tick: tick, InitTime: initTime, SyncTime: syncTime, ConnectTime: initTime,
			WindowBytes: w.windowBytes, BacklogBytes: w.backlogBytes, LastCounter: w.lastCounter,
			SnapCount: w.snapCount, Seed: w.random.Uint64(), Log: p.log,
			NewIdentity: w.newIdentity(), SecretPasswords: !p.apachePasswords,
		},
		Auth:   &auth.Policy{SkipACL: true, MaxACLBytes: maxRecord},
		Limits: config.Limits{QueuedBytesPerClient: 1 << 26, ReplyBytes: 1 << 30, WatchesPerClient: 1000, PathDepth: 1024},
		Tick:   tick, MinSessionTimeout: 2 * tick, MaxSessionTimeout: 20 * tick, OutstandingLimit: 1000,
		LeaderServes: true, LocalSessions: w.localSessions, UpgradeSessions: true, MinVoters: 1,
		MaxTxnBytes: maxRecord, Digests: true, ListEphemerals: true,
		ReapInterval: 3 * tick, ReapsPerMinute: 10000,
		Log: p.log, Stats: &p.stats,
	}
	if w.observerMasters {
		o.Zab.ObserverMasterPort = observerMasterPort
	}
	return o
}

func (w *world) newIdentity() (i peer.Identity) {
	binary.BigEndian.PutUint64(i.Ensemble[:], w.random.Uint64()|1)
	binary.BigEndian.PutUint64(i.Secret[:], w.random.Uint64())
	return i
}

// kill is kill -9: the page cache survives, and the peers see their connections close.
func (s *server) kill() {
	s.world.tracef("%v is killed", s)
	s.stop(s.files.Kill(), false)
}

// cutPower loses a random share of what was not synced, and tells nobody.
func (s *server) cutPower() {
	s.world.tracef("%v loses power", s)
	s.stop(s.files.Crash(s.world.random), true)
}

func (s *server) stop(left *memfs.Disk, silently bool) {
	p := s.process
	s.crashMemberships(silently)
	s.files, s.process, s.powerless = left, nil, silently
	s.files.SetPageSize(64)
	if p != nil {
		p.halt()
		p.sockets.closeAll(silently)
	}
}

func (p *process) halt() {
	p.halted = true
	for len(p.tasks) > 0 {
		p.current, p.tasks = p.tasks[0], p.tasks[1:]
		p.current.stop()
	}
}

// post queues an event for the replica. Those that come close together share a step.
func (p *process) post(event func()) {
	p.inbox = append(p.inbox, event)
	p.scheduleStep()
}

func (p *process) scheduleStep() {
	if p.stepDue {
		return
	}
	p.stepDue = true
	p.world.after(p.world.upTo(200*time.Microsecond), func() {
		if p.stepDue = false; !p.halted && !p.paused {
			events := p.inbox
			p.inbox = nil
			p.step(events...)
		}
	})
}

func (p *process) step(events ...func()) {
	w := p.world
	p.led = p.status().Role == zab.Leading
	due := p.replica.Step(clock.Time{Elapsed: w.now, UnixMs: startOfTime + (w.now + p.clockAhead).Milliseconds()}, events...)
	if due < p.timerAt || p.timerAt <= w.now {
		p.timerAt = max(due, w.now)
		w.after(p.timerAt-w.now, func() {
			if p.timerAt <= w.now {
				p.scheduleStep()
			}
		})
	}
	// A leader can commit, answer a client and step down in one step. afterStep learns
	// of commits only from servers that still serve, and would miss those.
	if status := p.status(); p.led && status.Role < zab.Leading {
		w.ledger.commit(w, p, status.Applied)
	}
	w.ledger.afterStep(p)
}

// pause is SIGSTOP, or a long collection.
func (p *process) pause(on bool) {
	p.world.tracef("%v paused=%v", p, on)
	if p.paused = on; !on && p.replica != nil {
		p.scheduleStep()
	}
}

// A task is a goroutine of the real server that makes file calls. Here it is a
// coroutine, which goes from one such call to the next.
type task struct {
	yield func(struct{}) bool
	stop  func()
}

func (p *process) spawn(job func() error) {
	w, t := p.world, &task{}
	var next func() (struct{}, bool)
	next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		switch err := job(); {
		case err == nil || p.halted:
		case errors.Is(err, syscall.EIO): // The process is restarted, and the machine is not.
			w.reach("failed sync")
			w.after(w.upTo(w.maxDelay), func() { w.restartIfStill(p) })
		default:
			w.failf("%v stops: %v", p, err)
		}
	})
	p.tasks = append(p.tasks, t)
	var resume func()
	resume = func() {
		switch {
		case p.halted:
		case p.paused || p.diskStalled:
			w.after(tick/4, resume)
		default:
			p.current = t
			if _, more := next(); more {
				w.after(w.upTo(w.maxDiskTime), resume)
			} else {
				p.tasks = slices.DeleteFunc(p.tasks, func(other *task) bool { return other == t })
			}
		}
	}
	w.after(w.upTo(100*time.Microsecond), resume)
}

func (p *process) beforeFileCall(op, path string) error {
	switch op {
	case "create", "rename", "remove", "syncdir", "write", "truncate", "sync":
		if p.onFileCall != nil && !p.halted {
			p.onFileCall(op, path)
		}
		p.current.yield(struct{}{})
	}
	if p.halted {
		return errCrashed
	}
	if op == "sync" && p.failSyncs > 0 {
		if p.failSyncs--; p.failSyncs == 0 {
			p.world.tracef("%v fails to sync %s", p, path)
			return syscall.EIO
		}
	}
	return nil
}

// The rest makes a process a disk.Host.

func (p *process) Wake() {
	if p.wantsToWork = true; p.working || p.halted {
		return
	}
	p.working = true
	p.spawn(func() error {
		for p.wantsToWork && !p.halted {
			p.wantsToWork = false
			promised := p.beginWork()
			if err := p.disk.Work(); err != nil {
				return err
			}
			if !p.halted {
				p.endWork(promised)
			}
		}
		p.working = false
		return nil
	})
}

func (p *process) Go(job func()) {
	p.spawn(func() error {
		job()
		return nil
	})
}

func (p *process) Report(event func(*zab.Node)) { p.post(func() { event(p.replica.Node()) }) }

func (p *process) Now() time.Duration { return p.world.now }

// Sleep adds nothing: a job is already held up at random before its file calls.
func (*process) Sleep(time.Duration) {}
