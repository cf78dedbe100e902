package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// Most tests here replay, on a whole ensemble, a schedule that has caused a bug in Apache
// ZooKeeper. The known bugs that need a peer to behave as Apache does are scripts, in the
// apache_*_test.go files.

// ZOOKEEPER-3911, 3023 and 4646: a follower acknowledges NEWLEADER before its DIFF is on disk, and
// the leader serves those txns. Both lose power and the leader stays down, so txns that a client
// has seen vanish.
func TestWhatANewLeaderServesIsOnItsFollowersDisk(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, follower, absent := w.threeServing()
		c := w.join(leader)
		w.logOnLeaderOnly(c, "/seen")
		write := c.sent[0] // The leader holds the connection.

		follower.start()
		w.awaitPacket(leader, peer.Diff)
		follower.diskStalled = true
		w.run(tick)
		w.require(!leader.serves() && !write.done, "the leader serves a DIFF that its follower has not synced")
		follower.diskStalled = false
		w.awaitPacket(follower, peer.Ack)
		follower.cutPower()

		w.await("the leader to serve", leader.serves)
		w.require(c.sees("/seen"), "the leader has dropped its own tail")
		leader.cutPower()

		w.serve(follower, absent)
		w.require(w.join(absent).sees("/seen"), "what a client saw has vanished")
		w.restartAndConverge()
	})
}

// ZOOKEEPER-4643 and 4785: a follower stores currentEpoch before the txns of its DIFF, and crashes
// in between. It wins the next election by its epoch, and truncates committed txns on the third
// server, here called the witness.
func TestACrashInADiffNeverLeavesTheEpochWithoutItsHistory(t *testing.T) {
	atEveryFileCall(t, plainSetup(3), "rename currentEpoch", func(w *world, cut *powerCut) {
		leader, follower, witness := w.threeServing()
		follower.kill()
		w.join(leader).create("/committed")
		witness.kill()

		w.catchUp(follower, "DIFF", cut)
		leader.cutPower()
		w.serve(follower, witness)
		w.require(w.join(follower).sees("/committed"), "a committed write is lost")
	})
}

// This is the same danger as in the test above, with a SNAP in place of the DIFF (see
// ZOOKEEPER-3642 and 3104). The leader here is ZabKeeper; apache_leader_catchup_test.go has the
// scripts with Apache as leader.
func TestACrashInASnapNeverLeavesTheEpochWithoutItsHistory(t *testing.T) {
	s := plainSetup(3)
	s.historyBytes, s.catchUpBytes = 0, 0
	atEveryFileCall(t, s, "remove log", func(w *world, cut *powerCut) {
		leader, follower, witness := w.threeServing()
		c := w.join(follower)
		follower.kill()
		c.rejoin(leader)
		c.create("/committed")
		witness.kill()

		w.catchUp(follower, "SNAP", cut)
		leader.cutPower()
		w.serve(follower, witness)
		w.require(w.join(follower).sees("/committed"), "a committed write is lost")
	})
}

// A deposed leader has logged txns that were never committed, and crashes while it truncates them.
// They must not come back, from the log or from a snapshot (see ZOOKEEPER-5094 and 4837). The new
// leader here is ZabKeeper; apache_leader_catchup_test.go has the scripts with Apache as leader.
func TestACrashInATruncNeverRevivesTheDeadTail(t *testing.T) {
	s := plainSetup(3)
	s.snapCount = 4 // The uncommitted txns make a snapshot due; the session before them does not.
	atEveryFileCall(t, s, "truncate log", func(w *world, cut *powerCut) {
		deposed, a, b := w.threeServing()
		w.logOnLeaderOnly(w.join(deposed), "/dead", "/dead2", "/dead3")
		deposed.kill()
		w.serve(a, b)

		w.catchUp(deposed, "TRUNC of applied txns", cut)
		a.cutPower()
		b.cutPower()
		w.serve(deposed, a)
		w.require(!w.join(deposed).sees("/dead"), "a truncated txn is back")
	})
}

// ZOOKEEPER-2354: a follower crashes after it has stored txns of a new epoch and before it has
// stored currentEpoch. Apache then refuses to start, unless it finds currentEpoch.tmp.
func TestAFollowerStartsWithTxnsOfAnEpochThatItHasNotStored(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		follower, a, b := w.threeServing()
		old := follower.status().Epoch
		follower.kill()
		w.serve(a, b)
		c := w.join(a)
		c.create("/new")

		follower.start()
		w.awaitPacket(follower, peer.AckEpoch)
		w.awaitFileCall(follower, "rename currentEpoch")
		follower.cutPower()
		w.require(follower.fileText("currentEpoch") == fmt.Sprint(old), "the epoch is stored already")
		w.require(follower.fileText("currentEpoch.tmp") == fmt.Sprint(c.seen.Epoch()), "there is no epoch for Apache to adopt")
		w.require(w.checkPowerCut(follower).Zxid == proto.NewZxid(c.seen.Epoch(), 1), "the epoch's first txn is not stored yet")
		w.restartAndConverge()
	})
}

// ZOOKEEPER-4712 and 4541: a follower loses its leader while writes to its log are still queued,
// and votes with an earlier zxid than its log ends up with.
func TestAFollowerVotesOnlyOnceItsLogIsDrained(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, slow, other := w.threeServing()
		c := w.join(leader)
		other.kill()
		w.awaitQuiet(leader, slow)
		slow.diskStalled = true
		c.do(create("/queued", "", proto.Persistent))
		c.do(create("/queued", "", proto.PersistentSequential))
		last := w.ledger.committed + 2
		w.await("the proposals to be queued", func() bool { return slow.status().Logged == last })
		leader.kill()
		other.start()

		clear(slow.process.sockets.lastVote)
		w.run(tick)
		w.require(slow.status().Role == zab.Looking && slow.stored.last < last, "the follower is not in an election with writes still queued")
		for _, vote := range slow.process.sockets.lastVote {
			w.require(vote.State != peer.Looking, "the follower votes while writes are queued")
		}
		slow.diskStalled = false
		w.serve(slow, other)
		w.require(w.leader() == slow && w.ledger.committed == last, "the follower has reported less than it logged")
		w.restartAndConverge()
	})
}

// ZOOKEEPER-4925: a follower does not add the txns of a DIFF to its recent history. When it leads
// later, the DIFFs that it sends have a gap.
func TestWhatAFollowerCaughtUpOnIsInTheDiffsThatItSendsLater(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, follower, absent := w.threeServing()
		w.logOnLeaderOnly(w.join(leader), "/by-diff")
		w.serve(leader, follower)
		w.join(follower).create("/live")
		leader.kill()

		diffs := follower.status().Diffs
		w.serve(follower, absent)
		w.require(follower.status().Diffs > diffs && w.reached["SNAP"] == 0, "the follower has sent no DIFF")
		c := w.join(absent)
		w.require(c.sees("/by-diff") && c.sees("/live"), "the DIFF had a hole")
		w.restartAndConverge()
	})
}

// ZOOKEEPER-2846: a SNAP replaces a server's state, but its old log, which ends in uncommitted
// txns, stays on disk. When that server leads later, it sends a DIFF from the old log.
func TestATailThatASnapReplacedDoesNotSpread(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		deposed, a, b := w.threeServing()
		w.logOnLeaderOnly(w.join(deposed), "/dead")
		deposed.kill()
		deposed.withoutHeartbeats = true // With them it would get a TRUNC.
		w.serve(a, b)
		w.join(a).create("/missed")
		b.kill()
		w.serve(deposed, a)
		w.require(w.reached["SNAP"] == 1, "the deposed leader got no SNAP")
		w.join(deposed).create("/later")

		a.kill()
		deposed.cutPower()
		w.serve(deposed, b)
		c := w.join(b)
		w.require(w.leader() == deposed && deposed.status().Diffs > 0, "the deposed leader has not led again and sent a DIFF from its files")
		w.require(!c.sees("/dead") && c.sees("/missed") && c.sees("/later"), "the DIFF was not of the new history")
		w.restartAndConverge()
	})
}

// The leader proposes and commits at each stage of a learner's synchronization. In the first three
// faults that Apache's TLA+ specification found in its own model, the learner then got a COMMIT
// without its proposal, a proposal twice, or no COMMIT.
func TestALearnerJoinsWhileTheLeaderCommits(t *testing.T) {
	for how, historyBytes := range map[string]int{"DIFF": 1 << 20, "DIFF from the log": 0, "SNAP": 0} {
		s := plainSetup(3)
		s.historyBytes = historyBytes
		if how == "SNAP" {
			s.catchUpBytes = 0
		}
		playSeeds(t, s, func(w *world) {
			leader, follower, _ := w.threeServing()
			c := w.join(leader)
			follower.kill()
			c.create("/a")
			before := w.reached[how]
			follower.start()
			for _, step := range []peer.Type{peer.FollowerInfo, peer.AckEpoch, peer.Ack} {
				w.awaitPacket(follower, step)
				w.block(follower.id, leader.id)
				c.create(fmt.Sprint("/committed", step))
				c.do(setData("/a", "outstanding"))
				w.require(!follower.serves(), "the follower has joined too early")
				w.heal()
			}
			w.converge()
			w.require(w.reached[how] == before+1 && follower.status().Elections == 1, "the follower needed a second election or a second "+how)
		})
	}
}

// ZOOKEEPER-4306: the txn that closes a session lists all of the session's ephemerals. If that
// makes it larger than jute.maxbuffer, no Apache server can read it or restart.
func TestASessionWhoseEphemeralsExceedTheTxnLimitCanClose(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, a, b := w.threeServing()
		c := w.join(a)
		var names []string
		for i := range 3 {
			names = append(names, fmt.Sprint("/", i, strings.Repeat("x", maxRecord/3)))
			c.must(create(names[i], "", proto.Ephemeral))
		}
		closed := c.must(&call{op: proto.OpCloseSession})
		w.require(len(w.ledger.txns[closed.zxid]) <= maxRecord, "no server could read that txn")
		w.require(slices.ContainsFunc(names, func(name string) bool { return w.ledger.model.at(name, closed.zxid).exists }),
			"the txn lists every path")

		for _, s := range w.servers {
			s.cutPower()
		}
		w.serve(leader, a, b)
		w.awaitQuiet(leader, a, b)
		for _, s := range w.servers {
			w.require(s.process.replica.Status().Counts.Ephemerals == 0, "an ephemeral has outlived its session")
		}
	})
}

// ZOOKEEPER-3829: with reconfig off, servers adopt each other's memberships during a rolling
// restart, and the elected leader then commits nothing.
func TestAServerIsAddedByRollingRestartWhileReconfigIsOff(t *testing.T) {
	s := plainSetup(3)
	s.spares = 1
	playSeeds(t, s, func(w *world) {
		w.serve(w.servers[:3]...)
		added := w.server(4)
		w.serve(added)
		// The leader is restarted last, because the new server may succeed it, and all others must
		// know the new server's address by then.
		leader := w.leader()
		for _, s := range []*server{w.server(leader.id%3 + 1), w.server((leader.id+1)%3 + 1), leader} {
			s.kill()
			s.active = added.active
			w.serve(w.servers...)
			w.join(s).create("/" + s.String())
		}
		for _, s := range w.servers {
			w.require(s.status().Voters == 4, "a server has taken another's membership")
		}
		w.converge()
	})
}

// The order itself is checked in client.reply, which fails the run if a reply overtakes a watch
// event.
func TestAWatchFiresBeforeTheReplyToTheWriteThatFiredIt(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		w.serve(w.servers...)
		for _, s := range w.servers {
			c, path := w.join(s), "/"+s.String()
			c.create(path)
			c.must(getData(path, true))
			c.do(setData(path, "changed"))
			c.must(getData(path, false))
		}
		w.require(w.reached["watch event"] == 3, "a watch has not fired")
	})
}

// A restart applies the whole log, including txns at its end that may never be committed. The
// follower must not serve that tree until the leader has committed them.
func TestARestartedFollowerWaitsForItsTailToCommit(t *testing.T) {
	playSeeds(t, plainSetup(5), func(w *world) {
		w.serve(w.servers...)
		leader := w.leader()
		follower := w.server(leader.id%5 + 1)
		c := w.join(leader)
		w.awaitQuiet(w.servers...)
		for _, s := range w.servers {
			s.diskStalled = s != leader && s != follower
		}
		write, tail := c.do(create("/tail", "", proto.Persistent)), w.ledger.committed+1
		w.await("the follower to log", func() bool { return follower.stored.last == tail })
		follower.kill()
		follower.start()
		w.await("the follower to rejoin", func() bool { return w.reached["TRUNC"] == 1 && leader.status().SyncedFollowers == 4 })
		w.run(tick)
		w.require(follower.status().Applied == tail && !write.done, "the follower's tree is not ahead of the commits")
		w.require(!follower.serves(), "the follower serves an uncommitted txn")
		w.stopFaults()
		w.converge()
		w.require(w.ledger.committed == tail, "the tail has not committed")
	})
}
