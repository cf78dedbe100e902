package sim

import (
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

const (
	dataDir     = "/data/version-2/"
	maxRecord   = 1 << 16           // jute.maxbuffer
	startOfTime = 1_800_000_000_000 // Unix milliseconds
)

// A server is a machine. It holds what outlives a crash: the disks, the settings and the faults
// that have been set on it.
type server struct {
	world      *world
	id         quorum.ServerID
	files      *memfs.Disk // The disk with the logs, snapshots and epochs.
	conf       membershipDisk
	process    *process // It is nil while the server is down.
	poweredOff bool     // A dial then times out, whereas a killed server refuses it.

	// These are the stored memberships. A test may change them while the server is down.
	active, proposed *quorum.Membership

	damaged             bool                  // It is true from damage or a wipe until the disk records that the server has healed.
	wiped               bool                  // The server has been wiped at some time, so it may have forgotten an epoch that it accepted.
	apachePasswords     bool                  // From its next start, the server asks for Apache's session passwords.
	withoutHeartbeats   bool                  // From its next start, the server lacks the feature Continuity, as Apache does.
	withoutKeeperWrites bool                  // The same for the feature KeeperWrites.
	failSyncs           int                   // If it is n > 0, the nth sync from now fails.
	badReads            int                   // If it is n > 0, the nth ReadLog from now goes wrong.
	diskStalled         bool                  // No file call completes while it is true.
	clockAhead          time.Duration         // How far the wall clock is ahead of the simulated time.
	onFileCall          func(op, path string) // It runs before each file call that changes the disk.

	diskProgress
}

func newServer(w *world, id quorum.ServerID, m *quorum.Membership) *server {
	s := &server{world: w, id: id, files: memfs.New(), active: m}
	s.files.SetPageSize(64)
	return s
}

func (s *server) String() string { return fmt.Sprintf("s%d", s.id) }

// status returns the status of the server's Node, or the zero Status if the server is down or is
// still loading its files.
func (s *server) status() zab.Status {
	if s.process == nil || s.process.replica == nil {
		return zab.Status{}
	}
	return s.process.replica.Node().Status()
}

// serves reports whether the server serves clients, as leader, follower or observer.
func (s *server) serves() bool { return s.status().Role >= zab.Leading }

// start begins a new process. The process loads its files in simulated time, so it has no replica
// yet when start returns.
func (s *server) start() {
	w := s.world
	w.tracef("%v starts", s)
	p := &process{server: s, log: zerolog.Nop()}
	if w.trace != nil {
		p.log = zerolog.New(traceWriter{s})
	}
	if w.drift {
		p.clock.gain = pick(w, []int64{-maxGain, maxGain, w.random.Int64N(2*maxGain+1) - maxGain})
		p.clock.origin = pick(w, []time.Duration{-p.clock.at(w.now), w.upTo(time.Hour)})
	}
	s.process, s.poweredOff = p, false
	p.sockets.init()
	s.files.SetHook(p.beforeFileCall)
	p.openMemberships()
	p.working = true
	p.spawn(func() error {
		var state *replicated.State
		var recovered zab.Recovered
		var err error
		p.disk, state, recovered, err = p.recoverFrom(s.files, p)
		if err != nil {
			return err
		}
		w.ledger.recovered(s, recovered)
		p.working = false
		var watched replica.Disk = watchedDisk{p.disk, p}
		if w.ledger.disabled {
			watched = p.disk
		}
		p.replica = replica.New(p.options(), state, recovered, watched, p)
		p.step(p.replica.Node().Start)
		return nil
	})
}

// kill acts as kill -9 does: writes that were not synced survive in the page cache, and the peers
// see their connections close.
func (s *server) kill() {
	s.world.tracef("%v is killed", s)
	s.stop(s.files.Kill(), false)
}

// cutPower stops the server and loses a random share of what it had not synced. The peers do not
// see their connections close.
func (s *server) cutPower() {
	s.world.tracef("%v loses power", s)
	s.stop(s.files.Crash(s.world.random), true)
}

// stop ends the server's process, if there is one. left is the disk that the next start will find,
// and powerCut says that the machine went down too.
func (s *server) stop(left *memfs.Disk, powerCut bool) {
	p := s.process
	s.crashMemberships(powerCut)
	s.files, s.process, s.poweredOff = left, nil, powerCut
	s.files.SetPageSize(64)
	if p != nil {
		p.halt()
		p.sockets.closeAll(powerCut)
	}
}
