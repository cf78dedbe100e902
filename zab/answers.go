package zab

import (
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file is how a leader answers syncs and REVALIDATEs.
//
// A leader may have been replaced without knowing it. If it answered a sync then, the client's
// next read would miss what the new leader has committed. So before it answers, it makes sure
// that a quorum still followed it after the sync arrived. Apache does not (Leader.processSync),
// so a sync followed by a read is linearizable only here.
//
// The proof is either a round of PINGs, whose zxid every follower echoes, or the commit of a
// later proposal. Since the second will do, a sync never holds up a commit.

// A pingRound numbers a round of PINGs. It travels negated in the PING's zxid, which tells it
// from an ordinary PING.
type pingRound int64

// answers are those that a leader owes. Only one round is out at a time, and it serves all the
// syncs that arrived before it was sent.
type answers struct {
	waiting                  []pendingAnswer
	wanted, asked, confirmed pingRound
}

// A pendingAnswer goes out right after the commit of the last proposal that came before its
// question, and before the next commit. An Apache learner matches each commit and SYNC with the
// head of one queue of its requests (CommitProcessor), and stalls if they come in another order.
type pendingAnswer struct {
	after  proto.Zxid
	round  pingRound // It also waits for this round, unless that is 0.
	to     Link
	packet peer.Packet
}

// answerInTurn makes a REVALIDATE wait for the earlier proposals too, so that a session which
// moves to another server finds its own writes applied there.
func (l *leader) answerInTurn(to Link, p peer.Packet, confirm bool) {
	a := pendingAnswer{after: l.next - 1, to: to, packet: p}
	if a.after == proto.NewZxid(l.epoch, 0) { // This epoch has no txn yet.
		a.after = l.history.Last()
	}
	if confirm {
		a.round = l.wantRound()
	}
	l.answers.waiting = append(l.answers.waiting, a)
}

// wantRound returns a round that has not been sent yet, and has it sent.
func (l *leader) wantRound() pingRound {
	l.answers.wanted = l.answers.asked + 1
	return l.answers.wanted
}

// confirmLeadership counts the echoes of the last round, and starts the next if one is wanted.
func (l *leader) confirmLeadership() {
	a := &l.answers
	for a.confirmed < a.wanted {
		if a.confirmed == a.asked {
			a.asked++
		}
		for _, h := range l.handlers {
			if h.phase == upToDate && !h.observer && h.asked < a.asked {
				h.asked = a.asked
				l.out.send(h.link, peer.Packet{Type: peer.Ping, Zxid: proto.Zxid(-a.asked)})
			}
		}
		if !l.allQuorums(l.selfOrLearner(func(h *handler) bool { return h.echoed == a.asked })) {
			return
		}
		a.confirmed = a.asked
	}
}

// sendAnswers sends those whose turn has come. A quorum has the log on disk up to stored.
func (l *leader) sendAnswers(stored proto.Zxid) {
	for a := &l.answers; len(a.waiting) > 0; a.waiting = a.waiting[1:] {
		first := a.waiting[0]
		stillLeads := first.round <= a.confirmed || stored > first.after
		if first.after > l.history.lastApplied() || !stillLeads {
			return
		}
		l.answer(first.to, first.packet)
	}
}
