package zab

import (
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
)

// This file is a follower that serves observers in the leader's place, which is what
// observerMasterPort asks for. Its epoch is established already, so no step waits for a quorum.

func (l *learner) accepted(link Link, observerPort bool, first peer.Packet) {
	m := &l.observers
	if !observerPort || m.epoch == 0 || first.Type != peer.ObserverInfo {
		l.out.add(&Close{link})
		return
	}
	h, err := m.register(link, first)
	if err == nil && h.acceptedEpoch > m.epoch {
		err = fmt.Errorf("it has accepted epoch %d, and this one is %d", h.acceptedEpoch, m.epoch)
	}
	if err != nil {
		m.drop(h, err)
		return
	}
	m.sendEpoch(h)
}

func (l *learner) observerPacket(link Link, p peer.Packet) {
	if h := l.observers.heardFrom(link); h != nil {
		if err := l.observers.receive(h, p); err != nil {
			l.observers.drop(h, err)
		}
	}
}

// advanceObservers takes each observer to its next phase, and returns when it is next needed.
func (l *learner) advanceObservers() time.Duration {
	m := &l.observers
	for _, h := range m.handlers {
		switch {
		case h.phase == epochAcked && h.last > l.history.lastApplied() && h.last.Epoch() == m.epoch && h.last.Counter() != 0:
			// The observer comes from a master that was ahead of us. What it has is committed,
			// and a TRUNC would take its clients back in time, so it must try again later.
			m.drop(h, fmt.Errorf("it has %v, which is not committed here yet", h.last))
		case h.phase == epochAcked && l.stateIsCurrent():
			m.synchronize(h, l.history.lastApplied(), l.active, false)
		case h.phase == fromLog:
			m.advanceLog(h, l.history.lastApplied(), l.active)
		case h.phase == historyAcked:
			m.release(h)
		}
	}
	return min(m.checkLearners(), m.sendBeats(l.beat.Limit > 0))
}
