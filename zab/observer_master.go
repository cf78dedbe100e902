package zab

import (
	"fmt"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
)

// With observerMasterPort a follower stands in for the leader towards
// observers. Its epoch is established already, so nothing waits for a quorum.

func (l *learner) accepted(link Link, observerPort bool, first peer.Packet) {
	m := &l.observers
	if !observerPort || m.epoch == 0 || first.Type != peer.ObserverInfo {
		l.network.Close(link)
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
		if err := l.observers.receive(h, p, l); err != nil {
			l.observers.drop(h, err)
		}
	}
}

func (l *learner) tendObservers() time.Duration {
	m := &l.observers
	for _, h := range m.handlers {
		switch {
		case h.phase == epochAcked && h.last > l.history.lastApplied() && h.last.Epoch() == m.epoch && h.last.Counter() != 0:
			// Another master was ahead of us. What it informed of is committed, and
			// a TRUNC would take the observer's clients back in time.
			m.drop(h, fmt.Errorf("it has %v, which is not committed here yet", h.last))
		case h.phase == epochAcked:
			m.synchronize(h, l.active, false)
		case h.phase == historyAcked:
			m.release(h)
		}
	}
	return m.tend()
}
