package sim

import (
	"math"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has the faults of a random run. Those that destroy data are in dataloss_test.go.

// fault injects one random fault. A few of its cases are not faults, but ordinary events that
// should happen among them: the end of a partition, a purge, a reconfig or a check of a disk.
func (w *world) fault() {
	s, other := w.victim(), pick(w, w.servers)
	p := s.process
	switch n := w.random.IntN(100); {
	case w.chance(0.08):
		w.loseDataIfSafe(s)
	case w.historyBytes < 1<<20 && w.chance(0.2):
		w.fallBehind(s)
	case w.chance(0.05):
		s.failSyncs = 1 + w.random.IntN(6)
	case n < 2:
		s.apachePasswords = !s.apachePasswords
		w.crash(s)
	case n < 8:
		w.crash(s)
	case n < 17:
		w.crashAtPacket()
	case n < 20 && w.chance(0.5), n >= 52 && n < 56:
		w.rigElection()
	case n < 20:
		for _, each := range w.servers {
			w.crash(each)
		}
	case n < 38:
		// Crash the server at one of its next file calls, which may be part of a recovery.
		calls := w.random.IntN(25)
		s.onFileCall = func(string, string) {
			calls--
			if calls < 0 {
				s.onFileCall = nil
				w.after(0, func() { w.crashUnlessFaultsStopped(s) })
			}
		}
		if w.chance(0.5) {
			w.crash(w.victim())
		}
	case n < 46:
		w.tracef("%v is cut off", s)
		in, out := w.chance(0.7), w.chance(0.7)
		for _, each := range w.servers {
			w.net.blocked[route{each.id, s.id}], w.net.blocked[route{s.id, each.id}] = in, out
		}
	case n < 52:
		w.tracef("%v cannot reach %v", s, other)
		w.block(s.id, other.id)
	case n < 64:
		w.heal()
	case p == nil || p.replica == nil: // The remaining cases need a running replica.
	case n < 72 && len(p.sockets.ends) > 0:
		w.tracef("%v loses a connection", s)
		pick(w, p.sockets.ends).sever()
	case n < 74:
		w.tracef("%v is told to stop", s)
		p.post(func() {
			p.replica.Retire(tick, func() {
				w.reach("retirement")
				w.after(w.upTo(2*w.maxDelay), func() { w.restartIfRunning(p) })
			})
		})
	case n < 77:
		p.pause(true)
		w.after(w.upTo(2*syncTime), func() { p.pause(false) })
	case n < 81:
		w.tracef("%v has a stalled disk", s)
		s.diskStalled = true
		w.after(w.upTo(2*syncTime), func() { s.diskStalled = false })
	case n < 85:
		p.disk.Purge(3)
		w.reach("purge")
	case w.reconfig:
		w.randomReconfig()
	default:
		w.checkPowerCut(s)
	}
}

// victim chooses the server for a fault. It prefers servers that are synchronizing, and the leader.
func (w *world) victim() *server {
	syncing := slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return s.status().Role != zab.Syncing })
	switch leader := w.leader(); {
	case len(syncing) > 0 && w.chance(0.5):
		return pick(w, syncing)
	case leader != nil && w.chance(0.5):
		return leader
	}
	return pick(w, w.servers)
}

// crash kills a running server or cuts its power, and starts it again after a random time.
func (w *world) crash(s *server) {
	if s.process == nil {
		return
	}
	if w.chance(0.5) {
		s.kill()
	} else {
		s.cutPower()
	}
	w.reach("crash")
	w.startLater(s)
}

func (w *world) crashUnlessFaultsStopped(s *server) {
	if !w.faultsStopped {
		w.crash(s)
	}
}

func (w *world) startLater(s *server) {
	w.after(w.upTo(pick(w, []time.Duration{10 * time.Millisecond, tick, initTime})), func() {
		if s.process == nil && !w.faultsStopped {
			s.start()
		}
	})
}

// restartIfRunning kills and restarts p's server, unless p has already ended. It does so even after
// the faults have stopped, because a process that has retired or has failed a sync never serves
// again.
func (w *world) restartIfRunning(p *process) {
	if p.process == p {
		p.kill()
		p.start()
	}
}

// crashAtPacket chooses a type of packet and waits until one is sent. It then cuts off the sender
// or the receiver, and crashes that server a moment later.
func (w *world) crashAtPacket() {
	trigger := pick(w, []peer.Type{
		peer.Proposal, peer.Proposal, peer.Ack, peer.Commit, peer.CommitAndActivate,
		peer.LeaderInfo, peer.AckEpoch, peer.Trunc, peer.NewLeader, peer.NewLeader, peer.UpToDate, peer.Snap, peer.CatchUp,
	})
	w.net.onSend = func(r route, p peer.Packet) {
		if p.Type != trigger {
			return
		}
		w.net.onSend = nil
		s := w.server(pick(w, []quorum.ServerID{r.from, r.from, r.to}))
		w.tracef("%v is struck at %s", s, packetName(p.Type))
		// The server's packets reach at most one peer, so that the logs of the servers come to
		// differ.
		spared := pick(w, w.servers)
		for _, each := range w.servers {
			w.net.blocked[route{s.id, each.id}] = each != spared
		}
		w.after(w.upTo(4*(w.maxDelay+w.maxDiskTime)), func() {
			if !w.faultsStopped && s.process != nil {
				for _, e := range s.process.sockets.ends {
					e.sever()
				}
				w.crash(s)
				w.heal()
			}
		})
	}
}

// rigElection breaks the leader's connections, and then tells each server that all the others have
// voted for one of two random candidates, however short their logs are. An election only nominates
// a leader, so discovery has to keep this safe.
func (w *world) rigElection() {
	w.tracef("the election is rigged")
	w.reach("rigged election")
	candidates := []*server{pick(w, w.servers), pick(w, w.servers)}
	w.sendWrites()
	if leader := w.leader(); leader != nil {
		for _, e := range leader.process.sockets.ends {
			e.sever()
		}
	}
	for _, s := range w.servers {
		w.misleadWhenLooking(s, candidates, w.now+2*syncTime)
	}
}

// misleadWhenLooking waits until s is in an election, and then delivers to it, in the name of every
// other server, an unbeatable vote for one of the candidates.
func (w *world) misleadWhenLooking(s *server, candidates []*server, until time.Duration) {
	switch p := s.process; {
	case w.faultsStopped || w.now > until:
	case p == nil || p.replica == nil || s.status().Role != zab.Looking:
		w.after(w.maxDelay+w.maxDiskTime, func() { w.misleadWhenLooking(s, candidates, until) })
	default:
		vote := peer.Notification{Leader: int64(pick(w, candidates).id), Zxid: math.MaxInt64, PeerEpoch: math.MaxInt32, Round: int64(until / tick * 100)}
		p.Report(func(n *zab.Node) {
			for _, other := range w.servers {
				if other != s {
					n.Notified(other.id, vote)
				}
			}
		})
	}
}

// stopFaults ends all partitions, pauses and disk faults, and cancels the faults that are still to
// come. Servers that are down stay down.
func (w *world) stopFaults() {
	w.faultsStopped, w.net.onSend = true, nil
	w.heal()
	for _, s := range w.servers {
		s.onFileCall, s.diskStalled, s.failSyncs, s.badReads = nil, false, 0, 0
		if s.process != nil && s.process.paused {
			s.process.pause(false)
		}
	}
	// Let a reconfig that is in flight arrive, because it changes which servers are a quorum.
	w.run(20 * (w.maxDelay + w.maxDiskTime))
}
