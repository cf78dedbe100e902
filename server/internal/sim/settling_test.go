package sim

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// These tests are about the requests that are in flight when a leader is lost. There is one for each trap
// under "Settling" in docs/internals/continuity.md. The ledger checks that no write happens twice or out of turn.

// rideThrough has a client of each server but the leader keep its connection, its writes and its recursive watch
// while the leader is lost.
func (w *world) rideThrough(lose func(leader *server)) {
	w.serve(w.servers...)
	leader := w.leader()
	var clients []*client
	for _, s := range w.servers {
		if s != leader {
			c := w.joinPinging(s)
			c.create("/" + c.name)
			clients = append(clients, c)
		}
	}
	for _, c := range clients {
		c.must(addWatch("/", true))
	}
	var early, late []*call
	send := func(calls *[]*call, data string) func() {
		return func() {
			for _, c := range clients {
				path := "/" + c.name
				*calls = append(*calls, c.doAll(setData(path, data), getData(path, true), persistent(path+"/"+data))...)
			}
		}
	}
	w.strand(send(&early, "early"), send(&late, "late"))
	lose(leader)
	w.awaitReplies(slices.Concat(early, late)...)
	for i := range early {
		w.require(early[i].code == proto.OK && early[i].zxid.Epoch() == 1, "a write in the next leader's log was not answered from there")
		w.require(late[i].code == proto.OK && late[i].zxid.Epoch() == 2, "a write that no leader had was not sent again")
	}
	for _, c := range clients {
		c.must(syncCall())
		w.require(c.lasting.got == 4*len(clients), c.name+" has not had an event for each write")
	}
}

func TestClientsRideThroughEachLossOfTheLeader(t *testing.T) {
	for name, lose := range map[string]func(*server){
		"killed":  (*server).kill,
		"frozen":  func(s *server) { s.process.pause(true) },
		"cut off": func(s *server) { s.world.separate(s) },
	} {
		t.Run(name, func(t *testing.T) { playSeeds(t, quickSetup(3, 0), func(w *world) { w.rideThrough(lose) }) })
	}
}

func TestObserversRideThroughAsFollowersDo(t *testing.T) {
	for _, masters := range []bool{false, true} {
		s := quickSetup(3, 1)
		s.observerMasters = masters
		playSeeds(t, s, func(w *world) { w.rideThrough((*server).cutPower) })
	}
}

// The next leader knows no owner of the session, so only the txn of the move keeps the old server from sending
// the write again.
func TestAWriteIsNotSentAgainAfterItsSessionHasMoved(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		_, a, b := w.threeServing()
		c, bystander := w.joinPinging(a), w.joinPinging(a)
		c.freezeWithLostWrite(persistent("/never"))
		c.leaveSilently()
		c.rejoin(b)
		w.require(!c.sees("/never"), "the write has arrived")
		w.transfer(b)
		w.awaitSettled(b)

		a.process.pause(false)
		w.awaitSettled(a)
		bystander.create("/later")
		c.must(syncCall())
		w.require(!c.sees("/never"), "the write has been sent again")
	})
}

func TestAMemberLetsGoIfALeaderInBetweenRecordedNoMoves(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		a, first, between := w.server(1), w.server(2), w.server(3)
		w.serveUnder(first)
		c, bystander := w.joinPinging(a), w.joinPinging(a)
		w.awaitQuiet(w.servers...)
		c.freezeWithLostWrite(persistent("/never"))
		between.kill()
		between.withoutHeartbeats = true
		w.await("the leader to step down", func() bool { return !first.serves() })
		w.serve(first, between)
		w.require(w.leader() == between, "the member without heartbeats does not lead")
		c.leaveSilently()
		c.rejoin(first)
		w.require(!c.sees("/never") && w.ledger.model.moved[c.session] == 0, "the write has arrived, or the move is recorded")

		between.kill()
		a.process.pause(false)
		w.await("the hold", a.holds)
		w.serve(first, a)
		w.run(moment)
		w.require(!bystander.joined && a.status().LastOutage.Took < silenceLimit, "the member has not let go on joining")
		w.require(!w.join(first).sees("/never"), "the write has been sent again")
	})
}

func TestAWriteThatTheSameLeaderHasPendingIsNotSentAgain(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, b := w.threeServing()
		c := w.joinPinging(a)
		w.awaitQuiet(w.servers...)
		leader.diskStalled, b.diskStalled = true, true
		pending := c.do(persistent("/pending"))
		w.run(moment)
		a.resetLinks()
		w.awaitPacket(a, peer.Claim)
		later := c.do(persistent("/pending/later"))
		w.run(moment)
		w.require(a.status().LastOutage.Rejoined && !pending.done, "the member has not come back before the commit")

		w.stallDisks(false)
		w.awaitReplies(pending, later)
		w.require(pending.code == proto.OK && later.code == proto.OK && later.zxid == pending.zxid+1, "the writes have not had one txn each")
	})
}

func mastersSetup(observers int) setup {
	s := quickSetup(3, observers)
	s.observerMasters = true
	return s
}

// reroute has an observer go to another master, while the old one still has a write of the client on its way to the
// leader. That write arrives when the network heals.
func (c *client) reroute(k *call) *call {
	w, observer := c.world, c.conn.process.server
	old := w.server(observer.status().Master)
	w.block(old.id, w.leader().id)
	c.do(k)
	w.awaitPacket(old, peer.Request)
	old.process.ServeObservers(false)
	observer.resetLinks()
	w.awaitSettled(observer)
	w.require(observer.status().LastOutage.Rejoined && observer.status().Master != old.id, "the observer has not been rerouted")
	return k
}

func TestTheLeaderRefusesAWriteThatAnObserversOldMasterStillHas(t *testing.T) {
	playSeeds(t, mastersSetup(1), func(w *world) {
		w.serve(w.servers...)
		c := w.joinPinging(w.server(4))
		k := c.reroute(create("/s", "", proto.PersistentSequential))
		w.awaitReplies(k)
		w.heal()
		w.await("the old copy to be refused", func() bool { return w.ledger.model.moved[c.session] > k.zxid })
		c.create("/later")
	})
}

// The leader does not know a local session, so nothing stops the old copy of its write. The session must end too,
// or its client could resume it, and write what that copy then overwrites.
func TestALocalSessionWithAWriteInFlightEndsWhenItsObserverIsRerouted(t *testing.T) {
	s := mastersSetup(1)
	s.localSessions = true
	playSeeds(t, s, func(w *world) {
		w.serve(w.servers...)
		c, idle := w.joinPinging(w.server(4)), w.joinPinging(w.server(4))
		c.create("/a")
		k := c.reroute(setData("/a", "old"))
		w.await("the outcome", func() bool { return k.lost || k.done })
		if k.lost {
			c.connect(w.server(4))
			w.await("the answer", func() bool { return c.joined || c.conn == nil })
		}
		if c.joined {
			c.must(setData("/a", "new"))
		}
		w.heal()
		w.run(moment)
		w.require(k.lost && c.session == 0 && idle.joined, "not just the session with the write has ended")
	})
}

func TestACloseSessionIsNotSentAgainWhenItsObserverIsRerouted(t *testing.T) {
	playSeeds(t, mastersSetup(1), func(w *world) {
		w.serve(w.servers...)
		c := w.joinPinging(w.server(4))
		session := c.session
		k := c.reroute(closeSession())
		w.run(moment)
		w.heal()
		w.run(moment)
		w.require(k.lost && w.ledger.model.closed[session], "the old copy has not closed the session")
	})
}

// delayClaim has a learner join again, and holds up its CLAIM until the network heals.
func (w *world) delayClaim(s *server) {
	s.resetLinks()
	w.awaitPacket(s, peer.Claim)
	w.block(s.id, s.status().Master)
}

func TestAClaimThatComesAfterAMoveIsIgnored(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		_, a, b := w.threeServing()
		c := w.joinPinging(a)
		w.delayClaim(a)
		c.leaveSilently()
		c.rejoin(b)
		w.heal()
		w.awaitSettled(a)
		c.create("/a")
	})
}

// The leader sees both observers as one owner, so it is their master that must ignore the claim. Otherwise it would
// hang up on the observer that has the session, and would not vouch for that one's lease.
func TestAClaimThatComesAfterAMoveBehindTheSameMasterIsIgnored(t *testing.T) {
	playSeeds(t, mastersSetup(2), func(w *world) {
		w.serve(w.servers[:3]...)
		w.server(w.leader().id%3 + 1).process.ServeObservers(false)
		w.serve(w.servers...)
		from, to := w.server(4), w.server(5)
		c, elections := w.joinPinging(from), to.status().Elections
		w.delayClaim(from)
		c.leaveSilently()
		c.rejoin(to)
		w.heal()
		w.awaitSettled(from)
		c.create("/a")
		w.require(to.status().Elections == elections, "the master has hung up on the session's observer")
	})
}

func TestAMemberThatTakesASnapLetsGo(t *testing.T) {
	s := quickSetup(3, 0)
	s.historyBytes, s.catchUpBytes = 0, 0
	playSeeds(t, s, func(w *world) {
		leader, a, _ := w.threeServing()
		c := w.joinPinging(a)
		w.block(leader.id, a.id)
		k := c.do(create("/s", "", proto.PersistentSequential))
		w.await("the others to commit the write", func() bool { return k.txn != 0 })
		w.join(leader).create("/more")
		a.resetLinks()
		w.heal()
		w.await("the outcome", func() bool { return k.lost || k.done })
		w.require(k.lost && w.reached["SNAP"] == 1, "a connection has been held through a SNAP")
	})
}

func TestADeposedLeaderKeepsItsClientsThroughATrunc(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		deposed, a, b := w.threeServing()
		c := w.joinPinging(deposed)
		w.awaitQuiet(w.servers...)
		k := c.do(persistent("/a"))
		w.awaitPacket(deposed, peer.Proposal)
		w.separate(deposed)
		deposed.resetLinks()
		w.await("the next leader", func() bool { return a.serves() && b.serves() && a.status().Epoch == 2 })
		w.join(a).create("/meanwhile")
		w.heal()
		w.awaitReplies(k)
		w.require(k.code == proto.OK && k.zxid.Epoch() == 2 && w.reached["TRUNC"] == 1, "the write was not truncated and sent again")
	})
}

func TestNoClientSeesANewLeadersTailBeforeAQuorumHasIt(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, follower, _ := w.threeServing()
		writer, reader := w.joinPinging(leader), w.joinPinging(leader)
		reader.must(addWatch("/", true))
		w.logOnLeaderOnly(writer, "/tail")
		write := writer.sent[0]
		follower.start()
		w.awaitPacket(leader, peer.NewLeader)
		follower.diskStalled = true
		w.run(moment)
		w.require(!reader.sees("/tail") && reader.lasting.got == 0 && !write.done, "the tail is shown")

		follower.diskStalled = false
		w.awaitReplies(write)
		w.require(reader.sees("/tail") && reader.lasting.got == 1, "the tail is not shown once a quorum has it")
	})
}

func TestAReadBehindALostSyncDoesNotSeeTheWriteAfterIt(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, _ := w.threeServing()
		c := w.joinPinging(a)
		first, read, last := persistent("/a"), getData("/a", false), setData("/a", "later")
		w.strand(func() { c.doAll(first, syncCall(), read, last) }, func() {})
		leader.kill()
		w.awaitReplies(last)
		w.require(read.zxid == first.zxid && last.zxid == first.zxid+1, "the read is not between the writes")
	})
}

func TestAHeldWriteStarvesNoPing(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, _ := w.threeServing()
		c := w.join(a)
		write, before := persistent("/a"), ping()
		w.strand(func() {}, func() { c.doAll(write, before) })
		w.stallDisks(true) // No epoch can begin.
		leader.kill()
		w.awaitReplies(before)
		c.must(ping())
		w.stallDisks(false)
		w.awaitReplies(write)
	})
}

// eachWay plays a schedule twice: with its requests in the next leader's log, and with none of them there. The schedule
// passes what sends them to lose, which ends the leader.
func eachWay(t *testing.T, s setup, schedule func(w *world, a, b *server, lose func(send func()))) {
	t.Helper()
	for _, logged := range []bool{true, false} {
		playSeeds(t, s, func(w *world) {
			leader, a, b := w.threeServing()
			schedule(w, a, b, func(send func()) {
				if logged {
					w.strand(send, func() {})
				} else {
					w.strand(func() {}, send)
				}
				leader.kill()
			})
		})
	}
}

func TestRefusedWritesAndMultisGetTheirTrueResults(t *testing.T) {
	eachWay(t, quickSetup(3, 0), func(w *world, a, _ *server, lose func(func())) {
		c := w.joinPinging(a)
		refused, refusedMulti := setData("/a", "refused"), multi(persistent("/b"), setData("/a", "refused"))
		taken := multi(create("/a", "taken", proto.Persistent), persistent("/a/c"))
		lose(func() { c.doAll(refused, refusedMulti, taken) })
		w.awaitReplies(taken)
		w.require(refused.code == proto.NoNode && !c.sees("/b") && c.sees("/a/c"), "the results are not those of the first try")
	})
}

func TestSessionsOpenAndCloseThroughAnElection(t *testing.T) {
	eachWay(t, quickSetup(3, 0), func(w *world, a, b *server, lose func(func())) {
		closing, opening, bye := w.joinPinging(a), w.newClient(), closeSession()
		closing.must(create("/lock", "", proto.Ephemeral))
		lose(func() {
			closing.do(bye)
			opening.connect(b)
		})
		w.awaitReplies(bye)
		w.await("the handshake", func() bool { return opening.joined || opening.conn == nil })
		w.require(opening.joined && w.ledger.model.open == 1, "not just the new session is open")
		opening.create("/lock")
	})
}

func TestAReconfigIsAnsweredThroughAnElection(t *testing.T) {
	s := quickSetup(3, 1)
	s.reconfig = true
	eachWay(t, s, func(w *world, a, _ *server, lose func(func())) {
		c, k := w.joinPinging(a), reconfig(nil, []byte("4"), nil)
		lose(func() { c.do(k) })
		w.awaitReplies(k)
		w.require(k.code == proto.OK && w.ledger.membership.Version() == k.zxid, "the reply is not that of the active membership")
	})
}

func localSetup() setup {
	s := quickSetup(3, 0)
	s.localSessions = true
	return s
}

// One of the two followers is the next leader. It must take its own clients' writes, although a later request has
// already closed or upgraded their local session.
func TestLocalSessionsWriteCloseAndUpgradeThroughAnElection(t *testing.T) {
	eachWay(t, localSetup(), func(w *world, a, b *server, lose func(func())) {
		clients := []*client{w.joinPinging(a), w.joinPinging(a), w.joinPinging(b), w.joinPinging(b)}
		var calls []*call
		lose(func() {
			for i, c := range clients {
				last := []*call{closeSession(), create("/"+c.name+"/e", "", proto.Ephemeral)}[i%2]
				calls = append(calls, c.doAll(persistent("/"+c.name), last)...)
			}
		})
		w.awaitReplies(calls...)
		w.require(!slices.ContainsFunc(calls, func(k *call) bool { return k.code != proto.OK }), "a request has failed")
		w.require(w.ledger.model.open == 2, "not just two sessions are upgraded")
	})
}

func TestAnUpgradeThatTookEffectWithoutItsWriteIsNotSentAgain(t *testing.T) {
	s := localSetup()
	s.windowBytes = 1 // The upgrade fills the window, so the write is not proposed.
	playSeeds(t, s, func(w *world) {
		leader, a, _ := w.threeServing()
		c, k := w.joinPinging(a), create("/lock", "", proto.Ephemeral)
		w.strand(func() { c.do(k) }, func() {})
		leader.kill()
		w.awaitReplies(k)
		w.require(k.code == proto.OK && k.zxid == proto.NewZxid(2, 1), "the write is not the new epoch's first txn")
	})
}

func TestANewConnectionWaitsForTheNextLeader(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, b := w.threeServing()
		resuming, opening := w.joinPinging(leader), w.newClient()
		w.awaitQuiet(w.servers...)
		w.stallDisks(true)
		leader.kill()
		w.run(moment)
		resuming.connect(a)
		opening.connect(b)
		w.run(silenceLimit)
		w.require(resuming.conn != nil && opening.conn != nil && !resuming.joined && !opening.joined, "a handshake has not waited")
		w.stallDisks(false)
		w.await("both sessions", func() bool { return resuming.joined && opening.joined })
	})
}

func TestANewLeaderThatServesNoClientsAnswersItsOwnAndDismissesThem(t *testing.T) {
	s := quickSetup(3, 0)
	s.leaderDeclines = true
	eachWay(t, s, func(w *world, a, b *server, lose func(func())) {
		clients := map[*server]*client{a: w.joinPinging(a), b: w.joinPinging(b)}
		var calls []*call
		lose(func() { calls = []*call{clients[a].do(persistent("/a")), clients[b].do(persistent("/b"))} })
		w.awaitReplies(calls...)
		w.run(moment)
		for s, c := range clients {
			w.require(c.joined == (s.status().Role == zab.Following), "not just the leader's client is dismissed")
		}
	})
}
