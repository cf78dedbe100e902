package sim

import (
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file has the faults that strike a learner which is far behind, and the checks on how it catches up.

// fallBehind keeps a server away while clients write, and lets it come back under more writes and one more fault.
func (w *world) fallBehind(s *server) {
	w.tracef("%v falls behind", s)
	if s.process != nil && w.chance(0.5) {
		s.kill()
	} else {
		w.separate(s)
		w.resetFromOutside([]*server{s})
	}
	w.keepSendingWrites(1+w.random.IntN(6), tick/2)
	switch leader := w.leader(); {
	case leader == nil:
	case w.chance(0.2):
		leader.process.disk.Purge(3)
	case w.chance(0.6):
		leader.badReads = pick(w, []int{1, 1, 2, 4})
	}
	if w.chance(0.6) {
		w.breakOff(s)
	}
	w.heal()
	if s.process == nil {
		s.start()
	}
	w.keepSendingWrites(w.random.IntN(8), 10*(w.maxDelay+w.maxDiskTime))
}

func (w *world) keepSendingWrites(rounds int, pause time.Duration) {
	for range rounds {
		w.sendWrites()
		w.run(w.upTo(pause))
	}
}

// breakOff waits until s is sent a SNAP or a batch from the log. Soon afterwards it breaks that link, or crashes one of its ends.
func (w *world) breakOff(s *server) {
	w.net.onSend = func(r route, p peer.Packet) {
		if r.to != s.id || p.Type != peer.Snap && p.Type != peer.CatchUp {
			return
		}
		w.net.onSend = nil
		if p.Type == peer.Snap {
			w.net.snapDelay = tick
		}
		w.after(w.upTo(4*w.maxDelay), func() {
			if w.faultsStopped || s.process == nil {
				return
			}
			w.tracef("the catch-up of %v breaks off", s)
			for _, e := range s.process.sockets.ends {
				if e.link != 0 {
					e.sever()
				}
			}
			if w.chance(0.5) {
				w.crash(pick(w, []*server{s, w.server(r.from), w.server(r.from)}))
			}
			if w.chance(0.3) { // No true election would choose a member that is so far behind.
				w.misleadWhenLooking(s, []*server{s}, w.now+2*syncTime)
			}
		})
	}
}

// ReadLog can act as if the log were unreadable, or had lost a txn or the end of an epoch.
func (d watchedDisk) ReadLog(r zab.ReadLog) {
	p, w := d.p, d.p.world
	if e := p.sockets.link(r.Link); e != nil {
		e.readsLog = true
	}
	if p.refreshStored(); !w.ledger.contains(p.stored.last, r.Through) {
		w.failf("%v reads its log up to %v, having stored %+v", p, r.Through, p.stored)
	}
	p.badReads--
	switch nextEpoch := proto.NewZxid(r.After.Epoch()+1, 0); {
	case p.badReads != 0:
	case r.Through > nextEpoch:
		w.reach("log without the end of an epoch")
		r.After = nextEpoch
	case r.After+1 < r.Through && w.chance(0.5):
		w.reach("log with a gap")
		r.After++
	default:
		w.reach("unreadable log")
		p.Report(func(n *zab.Node) { n.LogRead(r.Link, nil, zab.LogPosition{}, syscall.EIO) })
		return
	}
	d.Disk.ReadLog(r)
}

func (d watchedDisk) Reload(last proto.Zxid) {
	switch status := d.p.status(); {
	case status.Role == zab.Looking:
		d.p.world.reach("tree reloaded without a leader")
	case status.Leader == d.p.id:
		d.p.world.reach("tree reloaded to lead")
	default:
		d.p.world.reach("tree reloaded to follow")
	}
	d.p.unsynced = true
	d.Disk.Reload(last)
}

// A catchUpProgress is what has been sent at one end of a link.
type catchUpProgress struct {
	isLearner, readsLog, hasSentHistory bool
	batches                             int // The CATCHUPs that were sent, or echoed.
}

// sentOnLink checks and counts the packets of a catch-up from the log.
func (l *ledger) sentOnLink(e *endpoint, packet peer.Packet) {
	p, w := e.owner, e.owner.world
	switch t := packet.Type; {
	case l.disabled:
	case t == peer.FollowerInfo, t == peer.ObserverInfo:
		e.isLearner = true
	case t == peer.NewLeader:
		e.hasSentHistory = true
	case t == peer.Diff && e.hasSentHistory:
		w.reach("synchronized again")
	case t == peer.Diff && e.readsLog, t == peer.Trunc && e.readsLog:
		w.reach(packetName(t) + " from the log")
	case t == peer.Snap && e.readsLog:
		w.reach("SNAP in place of the log")
	case t == peer.CatchUp && e.isLearner:
		e.batches++
		if p.refreshStored(); !l.contains(p.stored.last, packet.Zxid) {
			w.failf("invariant 10: %v echoes CATCHUP %v, having stored %+v", p, packet.Zxid, p.stored)
		}
	case t == peer.CatchUp:
		e.batches++
		l.sentBatch(e, packet.Zxid)
	}
}

func (l *ledger) sentBatch(e *endpoint, zxid proto.Zxid) {
	p, w := e.owner, e.owner.world
	if !l.contains(l.committed, zxid) {
		w.failf("invariant 12: %v has a learner apply %v, and %v is committed", p, zxid, l.committed)
	}
	if ahead := e.batches - e.other.batches; ahead > 4 {
		w.failf("%v has sent %d batches that its learner has not stored", p, ahead)
	}
	switch p.status().Role {
	case zab.Following:
		w.reach("batch from an observer master")
	case zab.Syncing:
		w.reach("batch before the epoch is established")
	}
	if e.hasSentHistory {
		w.reach("batch after NEWLEADER")
	}
	if learner := e.other.owner; !learner.halted && learner.holds() {
		w.reach("batch for a member that holds")
	}
}
