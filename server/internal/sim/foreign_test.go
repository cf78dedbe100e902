package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// In these schedules, servers with two unrelated histories meet in one ensemble. They test the
// rules under "Other histories" in docs/internals/replication.md. A server "yields" when it gives
// up its own history for the other one, and "stays out" when it keeps its files and does not join.

// disableLedger turns off the checks of the invariants. The given servers are restarted, because a
// running process keeps the watchedDisk that it started with.
func (w *world) disableLedger(running ...*server) {
	w.ledger.disabled = true
	for _, s := range running {
		w.restartIfRunning(s.process)
	}
}

func countFiles(files *memfs.Disk, prefix string) int {
	names, _ := files.Kill().List(dataDir) // A server that has never started has none.
	return len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }))
}

// quarantines returns how many times the server has quarantined its files.
func (s *server) quarantines() int { return countFiles(s.files, "zabkeeper.aside.") }

// forgetIdentity deletes the ensemble's identity from the data directory. The directory then looks
// as if Apache, or a release without identities, had written it.
func (s *server) forgetIdentity() {
	if err := s.files.Remove(dataDir + "zabkeeper.ensemble.secret"); err != nil {
		s.world.failf("%v", err)
	}
}

// growStandalone runs server 1 standalone, creates /full on it and stops it. It then starts the
// other servers, which form an ensemble without server 1 and without its data.
func (w *world) growStandalone(withIdentity bool) (full *server, newcomers []*server) {
	w.disableLedger()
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

// requireStayingOut checks that s keeps its files, does not serve and says why, and that the others
// go on in the same epoch.
func (w *world) requireStayingOut(s *server, others ...*server) {
	epoch := others[0].status().Epoch
	w.require(!w.runUntil(4*initTime, s.serves), s.String()+" serves")
	w.require(strings.Contains(s.status().Waiting, "keeps its files and stays out"), s.String()+" says: "+s.status().Waiting)
	w.require(s.quarantines() == 0 && countFiles(s.files, "log.") > 0, s.String()+" has not kept its files")
	w.require(others[0].serves() && others[0].status().Epoch == epoch, s.String()+" has deposed the leader")
}

func TestNewcomersThatHaveTakenNoWriteYieldToAFullServer(t *testing.T) {
	for _, withIdentity := range []bool{true, false} {
		for _, reconfig := range []bool{false, true} {
			s := plainSetup(3)
			s.reconfig = reconfig
			playSeeds(t, s, func(w *world) {
				full, newcomers := w.growStandalone(withIdentity)
				w.join(newcomers[0]) // Opening a session does not count as a write.
				w.serve(w.servers...)
				for _, s := range w.servers {
					w.require(w.join(s).sees("/full"), s.String()+" lacks the full history")
				}
				w.require(full.quarantines() == 0, "the full server has given up its files")
				full.kill()
				w.serve(newcomers...)
				w.serve(w.servers...)
			})
		}
	}
}

// One newcomer hears of the full server later than the other. The danger is that the full server
// adopts the vote of the newcomer that has not yielded yet.
func TestANewcomerYieldsWhicheverOfThemHearsOfTheFullServerFirst(t *testing.T) {
	for seed := range uint64(20) {
		_, failure := play(seed, plainSetup(3), traceOutput(), func(w *world) {
			full, newcomers := w.growStandalone(false)
			w.join(newcomers[0])
			w.block(full.id, pick(w, newcomers).id)
			full.start()
			w.run(w.upTo(tick))
			w.heal()
			w.serve(w.servers...)
			w.require(w.join(newcomers[0]).sees("/full"), "the full history is not served")
		})
		if failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}

// A multi is logged as a write whether it fails or not, and only the tree can tell which it did.
func TestNewcomersThatHaveOnlyRefusedAMultiYield(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		full, newcomers := w.growStandalone(true)
		w.join(newcomers[0]).roundTrip(multi(create("/no/parent", "", proto.Persistent)))
		w.run(tick)
		w.serve(w.servers...)
		w.require(w.join(full).sees("/full"), "the full history is not served")
	})
}

func TestAPowerCutWhileANewcomerYieldsLosesNothing(t *testing.T) {
	atEveryFileCall(t, plainSetup(3), "rename snapshot", func(w *world, cut *powerCut) {
		full, newcomers := w.growStandalone(true)
		w.join(newcomers[0])
		w.run(tick)
		cut.arm(newcomers[0])
		full.start()
		w.await("the newcomer to yield", func() bool { return cut.happened || newcomers[0].serves() && newcomers[0].status().Epoch > 1 })
		newcomers[0].onFileCall = nil
		w.serve(w.servers...)
		w.require(w.join(newcomers[0]).sees("/full"), "the full history is lost")
	})
}

func TestAFullServerStaysOutOfAnEnsembleThatHasTakenWrites(t *testing.T) {
	for _, withIdentity := range []bool{true, false} {
		playSeeds(t, plainSetup(3), func(w *world) {
			full, newcomers := w.growStandalone(withIdentity)
			w.join(newcomers[0]).create("/new")
			full.start()
			w.requireStayingOut(full, newcomers...)

			w.acceptLoss(full)
			w.serve(w.servers...)
			c := w.join(full)
			w.require(c.sees("/new") && !c.sees("/full") && full.quarantines() == 1, "the full server has not quarantined its files and joined")
		})
	}
}

// wipeTwo writes in three epochs and stops all servers. It then wipes servers 2 and 3, which begin
// a new history. Server 1, returned as third, stays down with the old history.
func (w *world) wipeTwo() (third *server, wiped []*server) {
	w.disableLedger()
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
		playSeeds(t, plainSetup(3), func(w *world) {
			third, wiped := w.wipeTwo()
			if !withIdentity {
				third.forgetIdentity()
			}
			third.start()
			w.requireStayingOut(third, wiped...)
			// Force an election, which the old history would win by its later epoch.
			for _, s := range w.servers {
				w.restartIfRunning(s.process)
			}
			w.serve(wiped...)
			w.requireStayingOut(third, wiped...)
			w.require(w.join(wiped[1]).sees("/new3"), "the new history is lost")
		})
	}
}

func TestAMemberThatHasRunStandaloneStaysOut(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		w.disableLedger()
		alone, a, b := w.threeServing()
		w.join(a).create("/a")
		alone.kill()
		members := alone.active
		w.standalone, alone.active = true, quorum.Alone(alone.id)
		alone.start()
		w.await("the server to serve", alone.serves)
		w.join(alone).create("/alone")
		alone.kill()
		w.standalone, alone.active = false, members
		w.serve(a, b)
		alone.start()
		w.requireStayingOut(alone, a, b)
	})
}

func TestAQuorumThatHasLostTheIdentityTakesItFromTheAbsentMember(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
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
		w.require(w.server(1).process.replica.Node().Identity().Ensemble == identity, "the ensemble has a new identity")
	})
}

func TestAServerWithoutIdentityDoesNotOverwriteAHistoryThatHasOne(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		third, wiped := w.wipeTwo()
		third.forgetIdentity()
		for _, s := range wiped {
			s.kill()
		}
		third.start()
		w.serve(wiped...)
		w.requireStayingOut(third, wiped...)
		w.require(w.join(wiped[1]).sees("/new3"), "the new history is lost")
	})
}

func TestNewcomersThatHaveYieldedGoOnIfTheOperatorGivesUpTheFullServer(t *testing.T) {
	playSeeds(t, plainSetup(5), func(w *world) {
		full, newcomers := w.growStandalone(true)
		newcomers[3].kill()
		w.serve(newcomers[:3]...)
		full.start()
		w.await("the newcomers to yield", func() bool { return !slices.ContainsFunc(newcomers, (*server).serves) })
		w.requireWaiting(newcomers[0], "waiting for servers [5]")
		full.kill()
		w.run(initTime)
		w.acceptLoss(newcomers[0])
		w.serve(newcomers[:3]...)
	})
}

func TestWithoutIdentitiesAllServingMembersHaveTheSameTree(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		third, wiped := w.wipeTwo()
		for _, s := range w.servers {
			s.kill()
			s.forgetIdentity()
		}
		w.serve(w.servers...)
		for _, s := range w.servers {
			c := w.join(s)
			w.require(c.sees("/old3") && !c.sees("/new1"), s.String()+" has another tree")
		}
		w.require(third.quarantines() == 0 && wiped[0].quarantines() == 1 && wiped[1].quarantines() == 1, "the other history was not quarantined")
	})
}
