package sim

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab"
)

// A reconfig that makes server 4 a voter is stored by servers 1 and 2 only, and then server 3 goes
// down for good. The next epoch needs a quorum of the proposed membership too, so it needs server
// 4, which has not heard of the reconfig.
func TestAServerThatIsBeingPromotedHelpsToBeginTheNextEpoch(t *testing.T) {
	observer, spare := plainSetup(3), plainSetup(3)
	observer.observers, spare.spares = 1, 1
	for name, s := range map[string]setup{"observer": observer, "follower without a vote": spare} {
		s.reconfig = true
		if _, failure := play(1, s, traceOutput(), promoteAndLoseAVoter); failure != "" {
			t.Errorf("%s: %s", name, failure)
		}
	}
}

func promoteAndLoseAVoter(w *world) {
	s1, s2, s3, s4 := w.servers[0], w.servers[1], w.servers[2], w.servers[3]
	s1.start()
	s2.start()
	w.await("a leader", func() bool { return s1.serves() && s2.serves() })
	s3.start()
	s4.start()
	w.await("the others to join", func() bool { return s3.serves() && s4.serves() })

	c := w.newClient()
	c.connect(w.leader())
	w.await("a session", func() bool { return c.joined })
	w.block(w.leader().id, 3)
	w.block(w.leader().id, 4)
	c.do(reconfig([]byte(serverLine(4, false)), nil, nil))
	w.await("the proposal to be stored", func() bool { return s1.proposed != nil && s2.proposed != nil })
	s1.cutPower()
	s2.cutPower()
	s3.kill()
	for _, e := range s4.process.sockets.ends {
		e.sever()
	}
	w.heal()
	w.await("server 4 to look for a leader", func() bool { return s4.status().Role == zab.Looking })
	w.run(tick)
	if s4.proposed != nil || s4.process.sockets.lastVote[1].Round < 2 {
		w.failf("server 4 should know nothing of the reconfig, and be in a later round than a restarted server")
	}

	s1.start()
	s2.start()
	w.requireWrite([]*server{s1, s2, s4})
	if !w.ledger.membership.IsVoter(4) {
		w.failf("the interrupted reconfig was not finished")
	}
}

// A leader normally gives up when a voter has a later currentEpoch, so that the voter can lead.
// Server 4 is a voter only in the proposed membership, so it could not lead in the leader's place.
func TestALaterEpochOnAProposedVoterStopsALeaderOnlyIfTheirHistoriesDiffer(t *testing.T) {
	for ackEpoch, want := range map[string]string{
		"ACKEPOCH 1:2 2": "DIFF 1:2, NEWLEADER 3:0",
		"ACKEPOCH 1:3 2": "close",
		"ACKEPOCH 1:1 2": "close",
	} {
		m := newSubject(t).reconfigurable()
		m.options.Zab.Proposed = mustParse(voterLines(1, 2, 3, 4)).WithVersion(zxidOf("1:2"))
		m.startWith("1:1 1:2").notify(4, m.vote())
		m.win()
		voter, proposed := m.accept(2, "FOLLOWERINFO 2:0"), m.accept(4, "FOLLOWERINFO 2:0")
		voter.say("ACKEPOCH 1:2 1")
		proposed.say(ackEpoch).expect("LEADERINFO 3:0, " + want)
	}
}

// A joining server votes for itself until it learns the active membership. Server 1 must not adopt
// that vote: the joining server cannot lead the active membership, and members that lack the
// proposal would not even count the vote.
func TestAVoteForAServerThatIsOnlyProposedIsNotTakenUp(t *testing.T) {
	s := plainSetup(3)
	s.reconfig, s.spares = true, 1
	playOnce(t, s, func(w *world) {
		s1 := w.servers[0]
		s1.active, s1.proposed = s1.active.WithVersion(1<<32), w.servers[3].active.WithVersion(1<<32|5)
		s1.start()
		w.run(tick)
		s1.process.Report(func(n *zab.Node) { n.Notified(4, peer.Notification{Leader: 4, Round: 1}) })
		w.run(2 * tick)
		if s1.process.sockets.lastVote[2].Leader != 1 {
			w.failf("server 1 votes for %d", s1.process.sockets.lastVote[2].Leader)
		}
	})
}
