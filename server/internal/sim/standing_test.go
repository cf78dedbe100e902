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

// These tests are about members that have never had data, or have lost it. zab/standing.go has the
// rules for what such a member counts for in a quorum.

// requireWaiting runs for long enough for several elections. It checks that no server serves in
// that time, and that the reason which s gives for waiting contains saying.
func (w *world) requireWaiting(s *server, saying string) {
	served := w.runUntil(4*initTime, func() bool { return slices.ContainsFunc(w.servers, (*server).serves) })
	w.require(!served, "a server serves")
	w.require(strings.Contains(s.status().Waiting, saying), s.String()+" says: "+s.status().Waiting)
}

// acceptLoss gives s the operator's accept-loss command, and checks that s was waiting for it.
func (w *world) acceptLoss(s *server) {
	s.process.Report(func(n *zab.Node) { w.require(n.AcceptLoss(), s.String()+" has no loss to accept") })
}

// loseTheOnlyOtherCopy commits /acknowledged on keeper and lost while stale is down, and then
// destroys the data of lost by calling lose. Afterwards only keeper has the write, and keeper is
// down. The other two run.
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

func TestAWipedMemberFormsNoQuorumWithAStaleOneWhileAVoterIsAbsent(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		keeper, wiped, stale := w.loseTheOnlyOtherCopy(w.wipe)
		w.requireWaiting(wiped, "waiting for servers ["+keeper.String()[1:]+"]")
		w.requireWaiting(stale, "accept-loss")
		w.serve(w.servers...)
		keeper.kill()
		w.serve(wiped, stale)
		w.require(w.join(wiped).sees("/acknowledged"), "the write is lost")
		w.require(wiped.status().Waiting == "" && stale.status().Waiting == "", "a member still says that it waits")
	})
}

// The stale member has no txn at all, but its epoch shows that there was an ensemble.
func TestAWipedMemberBeginsNoEnsembleWithOneThatHasOnlyAnEpoch(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		keeper, wiped, stale := w.threeServing()
		stale.kill()
		w.join(keeper).create("/acknowledged")
		keeper.kill()
		w.wipe(wiped)
		wiped.start()
		stale.start()
		w.requireWaiting(wiped, "waiting for servers")
	})
}

func TestAFirstStartNeedsOnlyAQuorumWhereverItIsInterrupted(t *testing.T) {
	for _, victim := range []quorum.ServerID{1, 2} {
		atEveryFileCall(t, plainSetup(3), "rename currentEpoch", func(w *world, cut *powerCut) {
			cut.arm(w.server(victim))
			w.server(1).start()
			w.server(2).start()
			w.await("a start", func() bool { return cut.happened || w.server(1).serves() && w.server(2).serves() })
			w.server(victim).onFileCall = nil
			w.serve(w.servers[:2]...)
			w.join(w.server(victim)).create("/a")
		})
	}
}

// Two servers may elect one of themselves just as the third, whose vote beats both, starts. All
// three must still serve before initLimit has passed.
func TestAFirstStartWaitsForNoTimeout(t *testing.T) {
	for seed := range uint64(100) {
		_, failure := play(seed, plainSetup(3), traceOutput(), func(w *world) {
			for _, s := range w.servers {
				w.after(w.upTo(8*w.maxDelay), s.start)
			}
			w.run(initTime - tick)
			w.require(!slices.ContainsFunc(w.servers, func(s *server) bool { return !s.serves() }), "a server does not serve yet")
		})
		if failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}

func TestADiskIsReplacedWhileTheOthersServe(t *testing.T) {
	atEveryFileCall(t, plainSetup(3), "rename snapshot", func(w *world, cut *powerCut) {
		leader, wiped, other := w.threeServing()
		w.join(leader).create("/a")
		w.wipe(wiped)
		w.catchUp(wiped, "SNAP", cut)
		w.serve(w.servers...)
		w.require(w.leader() == leader && leader.status().Epoch == 1, "there has been an election")
		leader.kill()
		w.serve(wiped, other)
		w.require(w.join(wiped).sees("/a"), "the write is lost")
	})
}

func TestTheOperatorAcceptsTheLossOnEitherMember(t *testing.T) {
	for _, damage := range []bool{false, true} {
		for onStale := range 2 {
			playSeeds(t, plainSetup(3), func(w *world) {
				lose := w.wipe
				if damage {
					lose = w.damage
				}
				keeper, lost, stale := w.loseTheOnlyOtherCopy(lose)
				w.requireWaiting(lost, "accept-loss")
				w.disableLedger(lost, stale)
				w.requireWaiting(stale, "accept-loss")
				w.acceptLoss([]*server{lost, stale}[onStale])
				w.serve(lost, stale)
				c := w.join(lost)
				w.require(c.sees("/old") && !c.sees("/acknowledged"), "the members do not serve exactly the data that was left")
				w.require(stale.status().Epoch > 1000, "an absent member may have used this epoch")

				w.serve(w.servers...)
				w.require(!w.join(keeper).sees("/acknowledged") && keeper.quarantines() == 1, "the keeper serves the lost write, or has not quarantined it")
				stale.process.Report(func(n *zab.Node) { w.require(!n.AcceptLoss(), "a member that serves accepts a loss") })
				w.run(tick)
			})
		}
	}
}

func TestTwoDamagedMembersWaitForTheOperatorEvenWithAllPresent(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		keeper, _, stale := w.loseTheOnlyOtherCopy(w.damage)
		w.damage(keeper)
		keeper.start()
		w.requireWaiting(stale, "have lost their data")
	})
}

func TestDamagedMembersAloneHaveNoLossToAccept(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		_, damaged, stale := w.loseTheOnlyOtherCopy(w.damage)
		w.damage(stale)
		stale.start()
		w.requireWaiting(damaged, "restore all")
		w.require(!damaged.status().MayAcceptLoss, "a member offers to accept the loss although no data is left")
	})
}

// The first leader of an ensemble counts empty members towards its quorum, because all members are
// empty then. It must not count one later: here it has been replaced without noticing, and the
// wiped member has forgotten the new leader.
func TestAReplacedLeaderGetsNoQuorumFromAWipedMember(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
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
		w.require(replaced.status().Role == zab.Leading, "the first leader has noticed already")
		w.wipe(wiped)
		w.block(wiped.id, other.id)
		w.block(other.id, wiped.id)
		delete(w.net.blocked, route{replaced.id, wiped.id})
		delete(w.net.blocked, route{wiped.id, replaced.id})
		wiped.start()
		k := c.do(create("/lost", "", proto.Persistent))
		w.await("the end of the write", func() bool { return k.done || k.lost })
		w.require(k.lost, "the replaced leader has acknowledged a write")
	})
}

func TestAMemberThatTakesItsSnapshotWaitsForNobody(t *testing.T) {
	s := plainSetup(3)
	s.snapTime = 2 * initTime
	playSeeds(t, s, func(w *world) {
		leader, wiped, _ := w.threeServing()
		w.join(leader).create("/a")
		w.wipe(wiped)
		wiped.start()
		w.awaitPacket(wiped, peer.AckEpoch)
		w.require(wiped.status().Waiting == "", "the wiped member says: "+wiped.status().Waiting)
	})
}

func TestOneOfTwoVotersHeals(t *testing.T) {
	for _, damage := range []bool{false, true} {
		for _, id := range []quorum.ServerID{1, 2} {
			playSeeds(t, plainSetup(2), func(w *world) {
				w.serve(w.servers...)
				w.join(w.leader()).create("/a")
				if damage {
					w.damage(w.server(id))
				} else {
					w.wipe(w.server(id))
				}
				w.serve(w.servers...)
				w.require(w.join(w.server(id)).sees("/a"), "the write is lost")
			})
		}
	}
}

func TestAPendingMembershipWithADamagedVoterIsFinished(t *testing.T) {
	for _, voters := range []int{1, 2} {
		s := plainSetup(3)
		s.reconfig = true
		playSeeds(t, s, func(w *world) {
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
			w.requireWrite([]*server{damaged})
			w.require(len(w.ledger.membership.Voters()) == voters && w.join(damaged).sees("/a"), "the reconfig was not finished")
		})
	}
}

// The damaged voter remembers that the pending membership has not acted, and it cannot have acted
// without that voter. So it does not matter that the other voter remembers nothing.
func TestAPendingMembershipOfADamagedAndAWipedVoterIsFinished(t *testing.T) {
	s := plainSetup(5)
	s.reconfig = true
	playSeeds(t, s, func(w *world) {
		leader, damaged, wiped := w.threeServing()
		c := w.join(leader)
		c.create("/a")
		w.awaitQuiet(w.servers...)
		w.block(damaged.id, leader.id)
		c.do(reconfig(nil, nil, []byte(serverLine(damaged.id, false)+","+serverLine(wiped.id, false))))
		w.await("the proposal", func() bool {
			return !slices.ContainsFunc(w.servers, func(s *server) bool { return s.proposed == nil || !s.process.idle() })
		})
		leader.kill()
		w.damage(damaged)
		w.wipe(wiped)
		w.heal()
		leader.start()
		damaged.start()
		wiped.start()
		w.requireWrite([]*server{damaged})
		w.require(len(w.ledger.membership.Voters()) == 2 && w.join(wiped).sees("/a"), "the reconfig was not finished")
	})
}

// A leader counts the followers that are up to date when it decides whether to allow a reconfig. So
// a member must not reach that state while a restart would still find it damaged.
func TestADamagedMemberHasHealedOnDiskBeforeItIsUpToDate(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, damaged, _ := w.threeServing()
		w.join(leader).create("/a")
		w.awaitQuiet(w.servers...)
		w.damage(damaged)
		damaged.start()
		w.awaitPacket(leader, peer.UpToDate)
		w.require(w.checkPowerCut(damaged).Zxid == w.ledger.committed, "a restart would find the member damaged")
	})
}

func TestAnEmptyMemberGivesApacheItsVoteOnlyWithAllPresent(t *testing.T) {
	m := newSubject(t).startWith("")
	m.votes = nil
	// A FOLLOWING notification does not say how far the log of its sender goes, so the subject
	// still waits for server 3.
	m.hear(3, "FOLLOWING for 1 at 1:2 epoch 1 round 0")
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
	m := newSubject(t).startWith("")
	leader := m.discover(2, "ACKEPOCH -1 0")
	leader.saySnap("2:1", "1:1 2:1").say("NEWLEADER 2:0, UPTODATE, PING 2:2")
	m.expectRole(zab.Syncing, "2:1")
	m.expectVoteWith("-1")
}

func TestALeaderDoesNotCountAnEmptyApache(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.win()
	empty := m.accept(2, "FOLLOWERINFO 0:0").say("ACKEPOCH 0:0 0")
	empty.expect("LEADERINFO 2:0")
	if waiting := m.node().Status().Waiting; !strings.Contains(waiting, "waiting for servers [3]") {
		t.Errorf("the subject says %q", waiting)
	}
	m.accept(3, "FOLLOWERINFO 0:0").say("ACKEPOCH 0:0 0")
	empty.expect("SNAP 1:2, NEWLEADER 2:0")
}

// An empty learner may have promised a later epoch to another leader, and forgotten it. So the
// leader sends the SNAP only once a quorum has echoed a PING, which shows that it still leads.
func TestAnEmptyLearnerWaitsUntilItsLeaderIsSureToLead(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	follower := m.lead(2)[0]
	empty := m.accept(3, "FOLLOWERINFO 0:0").say("ACKEPOCH 0:0 0")
	empty.expect("LEADERINFO 2:0")
	follower.say("PING -1")
	empty.expect("SNAP 1:2, NEWLEADER 2:0")
}
