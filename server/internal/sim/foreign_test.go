package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// In these schedules there are two histories.

const dataDir = "/data/version-2/"

// closeLedger ends the checks of the invariants. It restarts the servers that run.
func (w *world) closeLedger(running ...*server) {
	w.ledger.closed = true
	for _, s := range running {
		w.restartIfStill(s.process)
	}
}

func countFiles(files *memfs.Disk, prefix string) int {
	names, _ := files.Kill().List(dataDir) // A server that has never started has none.
	return len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }))
}

func (s *server) asides() int { return countFiles(s.files, "zabkeeper.aside.") }

// forgetIdentity leaves the directory as Apache, or a release without identities, would.
func (s *server) forgetIdentity() {
	if err := s.files.Remove(dataDir + "zabkeeper.ensemble.secret"); err != nil {
		s.world.failf("%v", err)
	}
}

// growStandalone fills server 1 as a standalone server, stops it, and starts the two others.
func (w *world) growStandalone(withIdentity bool) (full *server, newcomers []*server) {
	w.closeLedger()
	full, newcomers = w.servers[0], w.servers[1:]
	members := full.active
	w.standalone, full.active = true, quorum.Alone(1)
	w.serve(full)
	w.join(full).create("/full")
	full.kill()
	if !withIdentity {
		full.forgetIdentity()
	}
	w.standalone, full.active = false, members
	w.serve(newcomers...)
	return full, newcomers
}

func (w *world) demandStayingOut(s *server, others ...*server) {
	epoch := others[0].status().Epoch
	w.demand(!w.runUntil(4*initTime, s.serves), s.String()+" serves")
	w.demand(strings.Contains(s.status().Waiting, "keeps its files and stays out"), s.String()+" says: "+s.status().Waiting)
	w.demand(s.asides() == 0 && countFiles(s.files, "log.") > 0, "its files have not stayed")
	w.demand(others[0].serves() && others[0].status().Epoch == epoch, "it has deposed the leader")
}

func TestNewcomersThatHaveTakenNoWriteYieldToAFullServer(t *testing.T) {
	for _, withIdentity := range []bool{true, false} {
		for _, reconfig := range []bool{false, true} {
			s := plain(3)
			s.reconfig = reconfig
			tell(t, s, func(w *world) {
				full, newcomers := w.growStandalone(withIdentity)
				w.join(newcomers[0]) // A session is no write.
				w.serve(w.servers...)
				for _, s := range w.servers {
					w.demand(w.join(s).sees("/full"), s.String()+" lacks the full history")
				}
				w.demand(full.asides() == 0, "the full server has given up its files")
				full.kill()
				w.serve(newcomers...)
				w.serve(w.servers...)
			})
		}
	}
}

// The full server would take up the vote of a newcomer that has not yielded.
func TestANewcomerYieldsWhicheverOfThemHearsOfTheFullServerFirst(t *testing.T) {
	for seed := range uint64(20) {
		_, failure := play(seed, plain(3), traceOutput(), func(w *world) {
			full, newcomers := w.growStandalone(false)
			w.join(newcomers[0])
			w.block(full.id, pick(w, newcomers).id)
			full.start()
			w.run(w.upTo(tick))
			w.heal()
			w.serve(w.servers...)
			w.demand(w.join(newcomers[0]).sees("/full"), "the full history is not served")
		})
		if failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}

func TestAPowerCutWhileANewcomerYieldsLosesNothing(t *testing.T) {
	atEveryFileCall(t, plain(3), "rename snapshot", func(w *world, cut *powerCut) {
		full, newcomers := w.growStandalone(true)
		w.join(newcomers[0])
		w.run(tick)
		cut.aimAt(newcomers[0])
		full.start()
		w.await("it to yield", func() bool { return cut.struck || newcomers[0].serves() && newcomers[0].status().Epoch > 1 })
		newcomers[0].onFileCall = nil
		w.serve(w.servers...)
		w.demand(w.join(newcomers[0]).sees("/full"), "the full history is lost")
	})
}

func TestAFullServerStaysOutOfAnEnsembleThatHasTakenWrites(t *testing.T) {
	for _, withIdentity := range []bool{true, false} {
		tell(t, plain(3), func(w *world) {
			full, newcomers := w.growStandalone(withIdentity)
			w.join(newcomers[0]).create("/new")
			full.start()
			w.demandStayingOut(full, newcomers...)

			w.acceptLoss(full)
			w.serve(w.servers...)
			c := w.join(full)
			w.demand(c.sees("/new") && !c.sees("/full") && full.asides() == 1, "it has not joined, with its files aside")
		})
	}
}

// wipeTwo writes in three epochs, and then begins a new history on servers 2 and 3.
func (w *world) wipeTwo() (third *server, wiped []*server) {
	w.closeLedger()
	for _, path := range []string{"/old1", "/old2", "/old3"} {
		w.serve(w.servers...)
		c := w.join(w.leader())
		for _, suffix := range []string{"", "/a", "/b", "/c", "/d"} {
			c.create(path + suffix)
		}
		w.run(tick)
		for _, s := range w.servers {
			s.kill()
		}
	}
	third, wiped = w.servers[0], w.servers[1:]
	w.wipe(wiped[0])
	w.wipe(wiped[1])
	w.serve(wiped...)
	c := w.join(wiped[0])
	c.create("/new1")
	c.create("/new2")
	c.create("/new3")
	return third, wiped
}

func TestAMemberOfAnEarlierHistoryStaysOut(t *testing.T) {
	for _, withIdentity := range []bool{true, false} {
		tell(t, plain(3), func(w *world) {
			third, wiped := w.wipeTwo()
			if !withIdentity {
				third.forgetIdentity()
			}
			third.start()
			w.demandStayingOut(third, wiped...)
			for _, s := range w.servers { // It would win the next election.
				w.restartIfStill(s.process)
			}
			w.serve(wiped...)
			w.demandStayingOut(third, wiped...)
			w.demand(w.join(wiped[1]).sees("/new3"), "the new history is lost")
		})
	}
}

func TestAMemberThatHasRunStandaloneStaysOut(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		w.closeLedger()
		alone, a, b := w.threeServing()
		w.join(a).create("/a")
		alone.kill()
		members := alone.active
		w.standalone, alone.active = true, quorum.Alone(alone.id)
		alone.start()
		w.await("it to serve", alone.serves)
		w.join(alone).create("/alone")
		alone.kill()
		w.standalone, alone.active = false, members
		w.serve(a, b)
		alone.start()
		w.demandStayingOut(alone, a, b)
	})
}

func TestAQuorumThatHasLostTheIdentityTakesItFromTheAbsentMember(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		leader, _, _ := w.threeServing()
		w.join(leader).create("/a")
		w.awaitQuiet(w.servers...)
		identity := leader.process.replica.Node().Identity().Ensemble
		for _, s := range w.servers {
			s.kill()
		}
		w.server(1).forgetIdentity()
		w.server(2).forgetIdentity()
		w.serve(w.servers[:2]...)
		w.serve(w.servers...)
		w.run(tick)
		w.demand(w.server(1).process.replica.Node().Identity().Ensemble == identity, "the ensemble has a new identity")
	})
}

func TestALeaderWithoutIdentityLeavesANamedHistoryAlone(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		third, wiped := w.wipeTwo()
		third.forgetIdentity()
		for _, s := range wiped {
			s.kill()
		}
		third.start()
		w.serve(wiped...)
		w.demandStayingOut(third, wiped...)
		w.demand(w.join(wiped[1]).sees("/new3"), "the new history is lost")
	})
}

func TestNewcomersThatHaveYieldedGoOnIfTheOperatorGivesUpTheFullServer(t *testing.T) {
	tell(t, plain(5), func(w *world) {
		full, newcomers := w.growStandalone(true)
		newcomers[3].kill()
		w.serve(newcomers[:3]...)
		full.start()
		w.await("them to yield", func() bool { return !slices.ContainsFunc(newcomers, (*server).serves) })
		w.demandWait(newcomers[0], "waiting for servers [5]")
		full.kill()
		w.run(initTime)
		w.acceptLoss(newcomers[0])
		w.serve(newcomers[:3]...)
	})
}

func TestWithoutIdentitiesThoseThatServeHaveOneTree(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		third, wiped := w.wipeTwo()
		for _, s := range w.servers {
			s.kill()
			s.forgetIdentity()
		}
		w.serve(w.servers...)
		for _, s := range w.servers {
			c := w.join(s)
			w.demand(c.sees("/old3") && !c.sees("/new1"), s.String()+" has another tree")
		}
		w.demand(third.asides() == 0 && wiped[0].asides() == 1 && wiped[1].asides() == 1, "the other history was not set aside")
	})
}

// proposeWithDigest sends a txn that was made for a tree which the subject does not have.
func (c *wire) proposeWithDigest(zxid string) *wire {
	z := zxidOf(zxid)
	x := txn.Txn{Header: txn.Header{Session: 7, Zxid: z}, Op: createOp("/" + zxid), HasDigest: true, Digest: 1}
	p := c.parse("PROPOSAL " + zxid)
	p.Data = x.Append(nil)
	c.deliver(p)
	return c
}

// otherHistory makes the txns with these zxids create other znodes from now on.
func (m *subject) otherHistory(zxids string) {
	for _, z := range strings.Fields(zxids) {
		m.ops[zxidOf(z)] = createOp("/other" + z)
	}
}

func (m *subject) expectAsides(want int) {
	m.t.Helper()
	if got := countFiles(m.files, "zabkeeper.aside."); got != want {
		m.t.Fatalf("it has set its files aside %d times, want %d", got, want)
	}
}

func TestAFollowerOfApacheStopsServingAtADigestMismatchAndHeals(t *testing.T) {
	m := newSubject(t)
	m.ops[zxidOf("1:1")] = txn.Op{Type: txn.CreateSession, Timeout: 4000}
	leader := m.having("1:1 1:2").follow()
	c := m.resume(7)
	leader.unread = nil
	leader.deliver(revalidated(7))
	c.frames()
	c.do(1, create("/2:1", "", proto.Persistent))
	c.do(2, getData("/1:2", false))
	leader.unread = nil
	leader.proposeWithDigest("2:1").say("COMMIT 2:1").expect("ACK 2:1, close")
	c.expect()
	m.expectRole(zab.Looking, "2:1")
	m.options.Stats.DigestMismatches.Store(0)

	m.otherHistory("1:2")
	m.discover(2, "ACKEPOCH -1 -1").saySnap("2:1", "1:1 1:2 2:1").say("NEWLEADER 2:0, UPTODATE, PING 2:1")
	m.expectRole(zab.Following, "2:1")
	m.expectStored("[2:1 other1:2] accepted 2 current 2")
	m.expectAsides(1)

	// This tree is the leader's own, so it is the leader's digests that are different.
	m.wires[len(m.wires)-1].proposeWithDigest("2:2").say("COMMIT 2:2")
	m.expectRole(zab.Following, "2:2")
	if m.options.Stats.DigestMismatches.Swap(0) != 1 {
		t.Error("the mismatch is not counted")
	}
}

// If it left at once, two such followers would keep Apache from ever having a quorum.
func TestADivergedFollowerThatApacheNeedsFollowsWithoutServing(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.follow().proposeWithDigest("2:1").say("COMMIT 2:1")
	m.options.Stats.DigestMismatches.Store(0)
	vote := m.vote()
	if vote.Leader == 1 {
		t.Error("it stands for election at once")
	}
	vote.Leader = 3
	m.notify(3, vote)
	m.wait(tick)
	leader := m.wires[len(m.wires)-1].say("LEADERINFO 3:0, DIFF 2:1, NEWLEADER 3:0, UPTODATE, PROPOSAL 3:1")
	leader.expect("FOLLOWERINFO 2:0, ACKEPOCH 2:1 2, ACK 3:0, ACK 3:0, ACK 3:1")
	m.expectRole(zab.Syncing, "2:1")
	for range 6 {
		m.wait(tick / 2)
		leader.say("PING 3:1")
	}
	m.discover(3, "ACKEPOCH -1 -1")
}

func TestATruncOfTxnsThatMustHaveCommittedIsRefused(t *testing.T) {
	for history, c := range map[string]struct{ claim, trunc string }{
		"1:1 1:2 2:1": {"ACKEPOCH 2:1 2", "TRUNC 1:1"},
		"0:1 0:2":     {"ACKEPOCH 0:2 0", "TRUNC 0:1"},
	} {
		m := newSubject(t).having(history)
		before := m.recoverable(m.files.Kill())
		m.discover(3, c.claim).say(c.trunc).expect("close")
		if after := m.recoverable(m.files.Kill()); after[:len(history)+2] != before[:len(history)+2] {
			t.Errorf("%s has become %s", before, after)
		}
		m.discover(3, "ACKEPOCH -1 -1")
	}
}

func TestAFollowerDoesNotAcknowledgeAnotherTxnUnderAZxidThatItHas(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.otherHistory("1:2")
	m.discover(1, "ACKEPOCH 1:2 -1").say("TRUNC 1:1, NEWLEADER 1:0, UPTODATE, PROPOSAL 1:2").expect("ACK 1:0, ACK 1:0, close")
}

func TestApachesSnapDeletesOnlyAHistoryThatItResembles(t *testing.T) {
	for other, asides := range map[string]int{"1:2": 0, "1:1 1:2": 1} {
		m := newSubject(t).having("1:1 1:2")
		m.otherHistory(other)
		m.discover(2, "ACKEPOCH 1:2 1").saySnap("2:1", "1:1 1:2 2:1").say("NEWLEADER 2:0, UPTODATE, PING 2:1")
		m.expectRole(zab.Following, "2:1")
		m.expectAsides(asides)
	}
}

func TestAStandaloneHistoryStaysOutOfAnEmptyApacheEnsemble(t *testing.T) {
	m := newSubject(t).having("0:1 0:2")
	m.discover(1, "ACKEPOCH 0:2 0").saySnap("1:0", "").say("NEWLEADER 1:0").expect("close")
	m.expectStored("[0:1 0:2] accepted 1 current 0")
	m.vote()
	m.hear(3, "LEADING for 3 at 1:1 epoch 1 round 9")
	m.hear(2, "FOLLOWING for 3 at 1:1 epoch 1 round 9")
	if s := m.node().Status(); s.Role != zab.Looking || !strings.Contains(s.Waiting, "stays out") {
		t.Errorf("its status is %+v", s)
	}
}

func TestApacheWithTxnsOfALaterEpochDoesNotDeposeAWorkingLeader(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.lead(2)
	m.hear(3, "LOOKING for 3 at 5:1 epoch 5 round 1")
	m.accept(3, "FOLLOWERINFO 5:0").expect("close")
	m.expectRole(zab.Leading, "1:2")
}

func TestApacheFirstJoinsAnEnsembleThatBeganEmptyBySnapshot(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.disk.SetIdentity(peer.Identity{Ensemble: [16]byte{1}, Confirmed: true, FromStart: true})
	m.check(m.disk.Work())
	m.restart()
	m.win()
	first := m.accept(2, "FOLLOWERINFO 1:0").say("ACKEPOCH 1:1 1")
	first.expect("LEADERINFO 2:0, SNAP 1:2, NEWLEADER 2:0")
	first.say("ACK 2:0")
	m.accept(3, "FOLLOWERINFO 2:0").say("ACKEPOCH 2:7 -1").expect("LEADERINFO 2:0, close")
	m.accept(2, "FOLLOWERINFO 2:0").say("ACKEPOCH 1:2 -1").expect("LEADERINFO 2:0, DIFF 1:2, NEWLEADER 2:0")
}

func TestApachesThatAreAQuorumAnEpochBehindGetSnapshots(t *testing.T) {
	m := newSubject(t).having("1:1 1:2 2:1")
	m.win()
	first := m.accept(2, "FOLLOWERINFO 1:0").say("ACKEPOCH 1:1 1")
	first.expect("LEADERINFO 3:0, SNAP 2:1, NEWLEADER 3:0")
	first.say("ACK 3:0")
	m.accept(3, "FOLLOWERINFO 1:0").say("ACKEPOCH 1:1 1").expect("LEADERINFO 3:0, SNAP 2:1, NEWLEADER 3:0")
}
