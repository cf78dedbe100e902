package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// These schedules are about members that have no data, or have lost it.

// demandWait lets elections come and go. Nobody may serve, and s must say why.
func (w *world) demandWait(s *server, saying string) {
	served := w.runUntil(4*initTime, func() bool { return slices.ContainsFunc(w.servers, (*server).serves) })
	w.demand(!served, "a server serves")
	w.demand(strings.Contains(s.status().Waiting, saying), s.String()+" says: "+s.status().Waiting)
}

func (w *world) acceptLoss(s *server) {
	s.process.Report(func(n *zab.Node) { w.demand(n.AcceptLoss(), s.String()+" waits for nothing") })
}

// loseTheOnlyOtherCopy leaves /acknowledged on keeper alone, which is down. The
// other two run.
func (w *world) loseTheOnlyOtherCopy(lose func(*server)) (keeper, lost, stale *server) {
	keeper, lost, stale = w.threeServing()
	c := w.join(keeper)
	c.create("/old")
	w.awaitQuiet(w.servers...)
	stale.kill()
	c.create("/acknowledged")
	keeper.kill()
	lose(lost)
	lost.start()
	stale.start()
	return keeper, lost, stale
}

func TestAWipedMemberHelpsNobodyWithDataWhileAVoterIsAbsent(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		keeper, wiped, stale := w.loseTheOnlyOtherCopy(w.wipe)
		w.demandWait(wiped, "waiting for servers ["+keeper.String()[1:]+"]")
		w.demandWait(stale, "accept-loss")
		w.serve(w.servers...)
		keeper.kill()
		w.serve(wiped, stale)
		w.demand(w.join(wiped).sees("/acknowledged"), "the write is lost")
		w.demand(wiped.status().Waiting == "" && stale.status().Waiting == "", "they still say that they wait")
	})
}

// The stale member has no txn at all, but its epoch shows that there was an ensemble.
func TestAWipedMemberBeginsNoEnsembleWithOneThatHasOnlyAnEpoch(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		keeper, wiped, stale := w.threeServing()
		stale.kill()
		w.join(keeper).create("/acknowledged")
		keeper.kill()
		w.wipe(wiped)
		wiped.start()
		stale.start()
		w.demandWait(wiped, "waiting for servers")
	})
}

func TestAFirstStartNeedsOnlyAQuorumWhereverItIsInterrupted(t *testing.T) {
	for _, struck := range []quorum.ServerID{1, 2} {
		atEveryFileCall(t, plain(3), "rename currentEpoch", func(w *world, cut *powerCut) {
			cut.aimAt(w.server(struck))
			w.server(1).start()
			w.server(2).start()
			w.await("a start", func() bool { return cut.struck || w.server(1).serves() && w.server(2).serves() })
			w.server(struck).onFileCall = nil
			w.serve(w.servers[:2]...)
			w.join(w.server(struck)).create("/a")
		})
	}
}

// Two may settle on one of themselves just as the third, which beats both, appears.
func TestAFirstStartWaitsForNoTimeout(t *testing.T) {
	for seed := range uint64(100) {
		_, failure := play(seed, plain(3), traceOutput(), func(w *world) {
			for _, s := range w.servers {
				w.after(w.upTo(8*w.maxDelay), s.start)
			}
			w.run(initTime - tick)
			w.demand(!slices.ContainsFunc(w.servers, func(s *server) bool { return !s.serves() }), "a server does not serve yet")
		})
		if failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}

func TestADiskIsReplacedWhileTheOthersServe(t *testing.T) {
	atEveryFileCall(t, plain(3), "rename snapshot", func(w *world, cut *powerCut) {
		leader, wiped, other := w.threeServing()
		w.join(leader).create("/a")
		w.wipe(wiped)
		w.catchUp(wiped, "SNAP", cut)
		w.serve(w.servers...)
		w.demand(w.leader() == leader && leader.status().Epoch == 1, "there has been an election")
		leader.kill()
		w.serve(wiped, other)
		w.demand(w.join(wiped).sees("/a"), "the write is lost")
	})
}

func TestTheOperatorAcceptsTheLossOnEitherMember(t *testing.T) {
	for _, damage := range []bool{false, true} {
		for onStale := range 2 {
			tell(t, plain(3), func(w *world) {
				lose := w.wipe
				if damage {
					lose = w.damage
				}
				keeper, lost, stale := w.loseTheOnlyOtherCopy(lose)
				w.demandWait(lost, "accept-loss")
				w.closeLedger(lost, stale)
				w.demandWait(stale, "accept-loss")
				w.acceptLoss([]*server{lost, stale}[onStale])
				w.serve(lost, stale)
				c := w.join(lost)
				w.demand(c.sees("/old") && !c.sees("/acknowledged"), "they serve something else than what was left")
				w.demand(stale.status().Epoch > 1000, "an absent member may have used this epoch")

				w.serve(w.servers...)
				w.demand(!w.join(keeper).sees("/acknowledged") && keeper.asides() == 1, "the lost write is served, or deleted")
				stale.process.Report(func(n *zab.Node) { w.demand(!n.AcceptLoss(), "a member that serves accepts a loss") })
				w.run(tick)
			})
		}
	}
}

func TestTwoDamagedMembersWaitForTheOperatorEvenWithAllPresent(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		keeper, _, stale := w.loseTheOnlyOtherCopy(w.damage)
		w.damage(keeper)
		keeper.start()
		w.demandWait(stale, "have lost their data")
	})
}

func TestDamagedMembersAloneHaveNoLossToAccept(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		_, damaged, stale := w.loseTheOnlyOtherCopy(w.damage)
		w.damage(stale)
		stale.start()
		w.demandWait(damaged, "restore all")
		w.demand(!damaged.status().MayAcceptLoss, "it offers to go on with nothing")
	})
}

// An ensemble's first leader has counted empty members once, and must not do so again.
func TestAReplacedLeaderGetsNoQuorumFromAWipedMember(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		replaced, wiped, other := w.threeServing()
		c := w.join(replaced)
		for _, s := range []*server{wiped, other} {
			w.block(replaced.id, s.id)
			w.block(s.id, replaced.id)
			s.cutPower()
			s.start()
		}
		w.await("a second leader", func() bool { return wiped.serves() && other.serves() })
		w.join(other).create("/later")
		w.demand(replaced.status().Role == zab.Leading, "the first leader has noticed already")
		w.wipe(wiped)
		w.block(wiped.id, other.id)
		w.block(other.id, wiped.id)
		delete(w.net.blocked, route{replaced.id, wiped.id})
		delete(w.net.blocked, route{wiped.id, replaced.id})
		wiped.start()
		k := c.do(create("/lost", "", proto.Persistent))
		w.await("the end of the write", func() bool { return k.done || k.lost })
		w.demand(k.lost, "the replaced leader has acknowledged a write")
	})
}

func TestAMemberThatTakesItsSnapshotWaitsForNobody(t *testing.T) {
	s := plain(3)
	s.snapTime = 2 * initTime
	tell(t, s, func(w *world) {
		leader, wiped, _ := w.threeServing()
		w.join(leader).create("/a")
		w.wipe(wiped)
		wiped.start()
		w.awaitPacket(wiped, peer.AckEpoch)
		w.demand(wiped.status().Waiting == "", "it says: "+wiped.status().Waiting)
	})
}

func TestOneOfTwoVotersHeals(t *testing.T) {
	for _, damage := range []bool{false, true} {
		for _, id := range []quorum.ServerID{1, 2} {
			tell(t, plain(2), func(w *world) {
				w.serve(w.servers...)
				w.join(w.leader()).create("/a")
				if damage {
					w.damage(w.server(id))
				} else {
					w.wipe(w.server(id))
				}
				w.serve(w.servers...)
				w.demand(w.join(w.server(id)).sees("/a"), "the write is lost")
			})
		}
	}
}

func TestAPendingMembershipWithADamagedVoterIsFinished(t *testing.T) {
	for _, voters := range []int{1, 2} {
		s := plain(3)
		s.reconfig = true
		tell(t, s, func(w *world) {
			leader, damaged, other := w.threeServing()
			c := w.join(leader)
			c.create("/a")
			w.awaitQuiet(w.servers...)
			w.block(damaged.id, leader.id)
			lines := []string{serverLine(damaged.id, false), serverLine(other.id, false)}[:voters]
			c.do(reconfig(nil, nil, []byte(strings.Join(lines, ","))))
			w.await("the proposal", func() bool { return leader.proposed != nil && other.proposed != nil })
			leader.kill()
			w.damage(damaged)
			w.heal()
			leader.start()
			damaged.start()
			w.demandWrite([]*server{damaged})
			w.demand(len(w.ledger.membership.Voters()) == voters && w.join(damaged).sees("/a"), "the reconfig was not finished")
		})
	}
}

// A reconfig counts the followers that are up to date.
func TestADamagedMemberHasHealedOnDiskBeforeItIsUpToDate(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		leader, damaged, _ := w.threeServing()
		w.join(leader).create("/a")
		w.awaitQuiet(w.servers...)
		w.damage(damaged)
		damaged.start()
		w.awaitPacket(leader, peer.UpToDate)
		w.demand(w.checkPowerCut(damaged).Zxid == w.ledger.committed, "a restart would find it damaged")
	})
}

func TestAnEmptyMemberGivesApacheItsVoteOnlyWithAllPresent(t *testing.T) {
	m := newSubject(t).having("")
	m.votes = nil
	m.hear(3, "FOLLOWING for 1 at 1:2 epoch 1 round 0") // That says nothing of how far its log goes.
	m.hear(2, "LOOKING for 2 at 1:5 epoch 1 round 1")
	m.wait(tick)
	m.expectVotes()
	m.hear(3, "LOOKING for 3 at 1:7 epoch 1 round 1")
	m.expectVotes("to 2 3: LOOKING for 3 at 1:7 epoch 1 round 1")
	m.wait(tick)
	leader := m.wires[0].say("LEADERINFO 2:0")
	leader.expect("FOLLOWERINFO 0:0, ACKEPOCH 0:0 0")
}

func TestAnEmptyMemberCountsUnderAnEstablishedApacheOnlyOnceItHasAll(t *testing.T) {
	m := newSubject(t).having("")
	leader := m.discover(2, "ACKEPOCH -1 0")
	leader.saySnap("2:1", "1:1 2:1").say("NEWLEADER 2:0, UPTODATE, PING 2:2")
	m.expectRole(zab.Syncing, "2:1")
	m.expectVoteWith("-1")
}

func TestALeaderDoesNotCountAnEmptyApache(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.win()
	empty := m.accept(2, "FOLLOWERINFO 0:0").say("ACKEPOCH 0:0 0")
	empty.expect("LEADERINFO 2:0")
	if waiting := m.node().Status().Waiting; !strings.Contains(waiting, "waiting for servers [3]") {
		t.Errorf("it says %q", waiting)
	}
	m.accept(3, "FOLLOWERINFO 0:0").say("ACKEPOCH 0:0 0")
	empty.expect("SNAP 1:2, NEWLEADER 2:0")
}

// It has forgotten any promise that it has made to a later leader.
func TestAnEmptyLearnerWaitsUntilItsLeaderIsSureToLead(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	follower := m.lead(2)[0]
	empty := m.accept(3, "FOLLOWERINFO 0:0").say("ACKEPOCH 0:0 0")
	empty.expect("LEADERINFO 2:0")
	follower.say("PING -1")
	empty.expect("SNAP 1:2, NEWLEADER 2:0")
}
