package zab

import (
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file answers syncs and session moves. A leader may have been replaced
// without knowing it, so before it answers a sync it makes sure that a quorum
// still followed it after the sync arrived. That makes a sync followed by a read
// linearizable, which Apache's is not.
//
// The proof is a round of PINGs, whose zxid every follower echoes, or the commit
// of a later proposal. So a sync never holds up a commit.

// A round is a number that the zxid of a PING carries negated, which no ordinary
// PING's is.
type round int64

type answers struct {
	waiting                  []pendingAnswer
	wanted, asked, confirmed round // one is out at a time, and serves all who waited for it
}

// A pendingAnswer goes out between the commit of the last proposal that came
// before its question and the next. Apache's learners rely on that place.
type pendingAnswer struct {
	after  proto.Zxid
	round  round
	to     Link
	packet peer.Packet
}

func (l *leader) sync(from Link, _ peer.Forwarded) {
	l.answerInTurn(from, l.answers.asked+1, peer.Packet{Type: peer.Sync})
}

// revalidate answers in turn as well, so that a session which moves finds its
// earlier writes applied.
func (l *leader) revalidate(from Link, s peer.Session) {
	data := jute.AppendBool(jute.AppendLong(nil, s.ID), l.machine.Resume(from, s))
	l.answerInTurn(from, 0, peer.Packet{Type: peer.Revalidate, Zxid: -1, Data: data})
}

func (l *leader) answerInTurn(to Link, needs round, p peer.Packet) {
	after := l.next - 1
	if after == proto.NewZxid(l.epoch, 0) {
		after = l.history.Last()
	}
	l.answers.waiting = append(l.answers.waiting, pendingAnswer{after, needs, to, p})
	if needs != 0 {
		l.answers.wanted = needs
	}
}

// confirmLeadership counts the echoes of the last round, and starts the next if
// a sync needs it.
func (l *leader) confirmLeadership() {
	a := &l.answers
	for a.confirmed < a.wanted {
		if a.confirmed == a.asked {
			a.asked++
		}
		for _, h := range l.handlers {
			if h.phase == upToDate && !h.observer && h.asked < a.asked {
				h.asked = a.asked
				l.network.Send(h.link, peer.Packet{Type: peer.Ping, Zxid: proto.Zxid(-a.asked)})
			}
		}
		if !l.allQuorums(l.voterWhere(func(h *handler) bool { return h.echoed == a.asked })) {
			return
		}
		a.confirmed = a.asked
	}
}

// sendAnswers sends those whose turn has come, given how far a quorum has the log.
func (l *leader) sendAnswers(stored proto.Zxid) {
	for a := &l.answers; len(a.waiting) > 0; a.waiting = a.waiting[1:] {
		first := a.waiting[0]
		if first.after > l.history.lastApplied() || first.round > a.confirmed && stored <= first.after {
			return
		}
		l.answer(first.to, first.packet)
	}
}
