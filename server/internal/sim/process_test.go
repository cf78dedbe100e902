package sim

import (
	"encoding/binary"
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

// A process is one run of a server, from its start to its crash. It holds what a crash loses.
type process struct {
	*server
	log         zerolog.Logger
	stats       metrics.Stats
	disk        *disk.Disk
	replica     *replica.Replica // It is nil until the files have been loaded.
	sockets     sockets
	memberships config.MembershipFiles
	halted      bool // The process has ended. Events that are still scheduled for it do nothing.
	clock       monotonicClock

	leaving            bool            // It has been told to leave.
	letGoBeforeLeaving int64           // How many connections it had let go by then.
	master             quorum.ServerID // Its master when it last served.

	inbox          []func() // The events for the replica's next step.
	paused         bool
	connectionsRun bool          // The pause is only the replica's and the disk's.
	stepDue        bool          // A step has been scheduled.
	timerAt        time.Duration // When the replica has asked to be stepped again.

	// led is true if the server was the leader when the present step began. What it decided as
	// leader may be carried out after it has stepped down in the same step.
	led bool

	tasks       []*task
	current     *task // The task that runs now.
	working     bool  // A task is loading the files or running disk.Work.
	wantsToWork bool  // The disk has asked for another call of disk.Work.
}

// A monotonicClock is a process's own. The zero value shows the simulated time.
type monotonicClock struct {
	origin time.Duration
	gain   int64 // How many nanoseconds it gains in a microsecond.
}

// maxGain lets two clocks differ by 4%.
const maxGain = 20

func (c monotonicClock) at(simulated time.Duration) time.Duration {
	return c.origin + time.Duration(int64(simulated)*(1000+c.gain)/1000)
}

// reaches returns the first simulated time at which the clock shows at least reading.
func (c monotonicClock) reaches(reading time.Duration) time.Duration {
	return time.Duration((int64(reading-c.origin)*1000 + 999 + c.gain) / (1000 + c.gain))
}

// A traceWriter copies a server's log lines into the trace.
type traceWriter struct{ *server }

func (t traceWriter) Write(line []byte) (int, error) {
	t.world.tracef("%v %s", t.server, line[:len(line)-1])
	return len(line), nil
}

func (p *process) stateOptions() replicated.Options {
	return replicated.Options{Tree: datatree.Options{ExtendedTypes: true}, MaxBuffer: maxRecord, Digests: true, Log: p.log, Mismatches: &p.stats.DigestMismatches}
}

// recoverFrom loads a data directory as a starting server does.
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
			Tick: tick, InitTime: initTime, SyncTime: syncTime, ConnectTime: initTime, Heartbeat: w.heartbeat,
			WindowBytes: w.windowBytes, BacklogBytes: w.backlogBytes, CatchUpBytes: w.catchUpBytes, LastCounter: w.lastCounter,
			SnapCount: w.snapCount, Seed: w.random.Uint64(), Log: p.log,
			NewIdentity: w.newIdentity(), SecretPasswords: !p.apachePasswords, KeeperWrites: !p.withoutKeeperWrites,
		},
		Auth:   &auth.Policy{SkipACL: true, MaxACLBytes: maxRecord},
		Limits: config.Limits{QueuedBytesPerClient: 1 << 26, ReplyBytes: 1 << 30, WatchesPerClient: 1000, PathDepth: 1024},
		Tick:   tick, MinSessionTimeout: 2 * tick, MaxSessionTimeout: 20 * tick, OutstandingLimit: 1000,
		LeaderServes: !w.leaderDeclines, ReadOnlyMode: w.readOnlyMode, LocalSessions: w.localSessions, UpgradeSessions: true, MinVoters: 1,
		MaxTxnBytes: maxRecord, MaxBuffer: maxRecord, Digests: true, ListEphemerals: true,
		ReapInterval: 3 * tick, ReapsPerMinute: 10000,
		Log: p.log, Stats: &p.stats,
	}
	if p.withoutHeartbeats {
		o.Zab.Heartbeat = 0
	}
	if p.withoutHeartbeats && p.id%2 == 0 { // Some of those lack the feature LogCatchUp too.
		o.Zab.CatchUpBytes = 0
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

// halt marks the process as ended and unwinds its tasks, whose file calls fail from now on.
func (p *process) halt() {
	p.halted = true
	for what, n := range map[string]int64{
		"connection held and settled": p.stats.ConnectionsHeld.Load(),
		"connection let go":           p.stats.ConnectionsLetGo.Load(),
		"wait for the lease":          p.stats.LeaseWaits.Load(),
	} {
		if n > 0 {
			p.world.reached[what] += int(n)
		}
	}
	for len(p.tasks) > 0 {
		p.current, p.tasks = p.tasks[0], p.tasks[1:]
		p.current.stop()
	}
}

// post queues an event for the replica. Events that arrive close together are handled in one step,
// as in the real server.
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
		p.stepDue = false
		if !p.halted && !p.paused {
			events := p.inbox
			p.inbox = nil
			p.step(events...)
		}
	})
}

// step hands a batch of events to the replica, sets the timer that the replica asks for, and has
// the ledger check the result.
func (p *process) step(events ...func()) {
	w := p.world
	p.led = p.status().Role == zab.Leading
	held, epoch := p.replica.Frontend().IsHolding(), p.status().Epoch
	now := clock.Time{Elapsed: p.Now(), UnixMs: startOfTime + (w.now + p.clockAhead).Milliseconds()}
	due := p.clock.reaches(p.replica.Step(now, events...))
	p.noteHold(held, epoch)
	// The replica wakes a path's watchers in the order of a map, which a seed would not repeat.
	for _, c := range p.sockets.clients {
		if c.woken {
			c.woken = false
			w.after(0, c.serve)
		}
	}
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

// noteHold counts the rare branches of holding. held and epoch are from before the step.
func (p *process) noteHold(held bool, epoch int64) {
	w, status := p.world, p.status()
	holds := p.replica.Frontend().IsHolding()
	for _, a := range p.sockets.clients {
		if holds && !held && a.client.conn == a {
			for _, k := range a.client.sent {
				if k.xid < a.submitted && k.heldIn == 0 {
					k.heldIn = epoch
				}
			}
		}
		session, _ := a.remote.Session()
		switch closed := a.remote.Outbox.Closed(); {
		case held && holds && closed && a.woken && w.ledger.model.moved[session] > a.boundAt:
			w.reach("held connection closed by a move")
		case held && !holds && !closed && a.submitted == 1 && a.boundAt == 0:
			w.reach("handshake held")
		}
	}
	if status.Role < zab.Leading || holds {
		return
	}
	switch {
	case !held || !status.LastOutage.Rejoined:
	case status.Master == p.master:
		w.reach("settled with the same leader")
	default:
		w.reach("settled after a reroute")
	}
	p.master = status.Master
}

// pause freezes or resumes the process, as SIGSTOP or a long garbage collection would.
func (p *process) pause(on bool) {
	p.world.tracef("%v paused=%v", p, on)
	p.paused, p.connectionsRun = on, false
	if !on && p.replica != nil {
		p.scheduleStep()
	}
}

// pauseReplica is a pause in which the clients' connections go on, as when the replica is stuck in one step.
func (p *process) pauseReplica() {
	p.pause(true)
	p.connectionsRun = true
}
