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

// Each test here replays, on a whole ensemble, a schedule that has cost Apache
// ZooKeeper data. Those that need a peer to behave as Apache does are scripts,
// in the apache_*_test.go files.

// ZOOKEEPER-3911, 3023 and 4646.
func TestWhatANewLeaderServesIsOnItsFollowersDisk(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		leader, follower, absent := w.threeServing()
		c := w.join(leader)
		w.strand(c, "/seen")
		c.disconnect()

		follower.start()
		w.awaitPacket(leader, peer.Diff)
		follower.diskStalled = true
		w.run(tick)
		w.demand(!leader.serves(), "the leader serves a DIFF that its follower has not synced")
		follower.diskStalled = false
		w.awaitPacket(follower, peer.Ack)
		follower.cutPower()

		w.await("the leader to serve", leader.serves)
		c.rejoin(leader)
		w.demand(c.sees("/seen"), "the leader has dropped its own tail")
		leader.cutPower()

		w.serve(follower, absent)
		w.demand(w.join(absent).sees("/seen"), "what a client saw has vanished")
		w.restartAndConverge()
	})
}

// ZOOKEEPER-4643 and 4785: with the epoch stored first, the follower would win
// the next election and truncate the witness.
func TestACrashInADiffNeverLeavesTheEpochWithoutItsHistory(t *testing.T) {
	atEveryFileCall(t, plain(3), "rename currentEpoch", func(w *world, cut *powerCut) {
		leader, follower, witness := w.threeServing()
		follower.kill()
		w.join(leader).create("/committed")
		witness.kill()

		w.catchUp(follower, "DIFF", cut)
		leader.cutPower()
		w.serve(follower, witness)
		w.demand(w.join(follower).sees("/committed"), "a committed write is lost")
	})
}

// ZOOKEEPER-3642 and 3104, for a leader of our own kind.
func TestACrashInASnapNeverLeavesTheEpochWithoutItsHistory(t *testing.T) {
	s := plain(3)
	s.historyBytes = 0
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
		w.demand(w.join(follower).sees("/committed"), "a committed write is lost")
	})
}

// ZOOKEEPER-5094 and 4837, for a leader of our own kind.
func TestACrashInATruncNeverRevivesTheDeadTail(t *testing.T) {
	s := plain(3)
	s.snapCount = 4 // The tail makes a snapshot due, and the session before it does not.
	atEveryFileCall(t, s, "truncate log", func(w *world, cut *powerCut) {
		deposed, a, b := w.threeServing()
		w.strand(w.join(deposed), "/dead", "/dead2", "/dead3")
		deposed.kill()
		w.serve(a, b)

		w.catchUp(deposed, "TRUNC of applied txns", cut)
		a.cutPower()
		b.cutPower()
		w.serve(deposed, a)
		w.demand(!w.join(deposed).sees("/dead"), "a txn that an epoch began without is back")
	})
}

// ZOOKEEPER-2354.
func TestAFollowerStartsWithTxnsOfAnEpochThatItHasNotStored(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		follower, a, b := w.threeServing()
		old := follower.status().Epoch
		follower.kill()
		w.serve(a, b)
		c := w.join(a)
		c.create("/new")

		follower.start()
		w.awaitPacket(follower, peer.AckEpoch)
		w.awaitFileCall(follower, "create currentEpoch")
		follower.cutPower()
		w.demand(follower.fileText("currentEpoch") == fmt.Sprint(old), "the epoch is stored already")
		w.demand(w.checkPowerCut(follower).Zxid == c.seen, "the txns are not stored yet")
		w.restartAndConverge()
	})
}

// ZOOKEEPER-4712 and 4541.
func TestAFollowerVotesOnlyOnceItsLogIsDrained(t *testing.T) {
	tell(t, plain(3), func(w *world) {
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
		w.demand(slow.status().Role == zab.Looking && slow.stored.last < last, "its writes are not queued any more")
		for _, vote := range slow.process.sockets.lastVote {
			w.demand(vote.State != peer.Looking, "it votes while writes are queued")
		}
		slow.diskStalled = false
		w.serve(slow, other)
		w.demand(w.leader() == slow && w.ledger.committed == last, "it has reported less than it logged")
		w.restartAndConverge()
	})
}

// ZOOKEEPER-4925.
func TestWhatAFollowerCaughtUpOnIsInTheDiffsThatItSendsLater(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		leader, follower, absent := w.threeServing()
		w.strand(w.join(leader), "/by-diff")
		w.serve(leader, follower)
		w.join(follower).create("/live")
		leader.kill()

		diffs := follower.status().Diffs
		w.serve(follower, absent)
		w.demand(follower.status().Diffs > diffs && w.reached["SNAP"] == 0, "the follower has sent no DIFF")
		c := w.join(absent)
		w.demand(c.sees("/by-diff") && c.sees("/live"), "the DIFF had a hole")
		w.restartAndConverge()
	})
}

// ZOOKEEPER-2846.
func TestATailThatASnapReplacedDoesNotSpread(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		deposed, a, b := w.threeServing()
		w.strand(w.join(deposed), "/dead")
		deposed.kill()
		w.serve(a, b)
		w.join(a).create("/missed")
		b.kill()
		w.serve(deposed, a)
		w.demand(w.reached["SNAP"] == 1, "the deposed leader got no SNAP")
		w.join(deposed).create("/later")

		a.kill()
		deposed.cutPower()
		w.serve(deposed, b)
		c := w.join(b)
		w.demand(w.leader() == deposed && deposed.status().Diffs > 0, "it has sent no DIFF from its files")
		w.demand(!c.sees("/dead") && c.sees("/missed") && c.sees("/later"), "the DIFF was not of the new history")
		w.restartAndConverge()
	})
}

// The first three faults that Apache's TLA+ specification found in its own model.
func TestALearnerJoinsWhileTheLeaderCommits(t *testing.T) {
	for how, historyBytes := range map[string]int{"DIFF": 1 << 20, "SNAP": 0} {
		s := plain(3)
		s.historyBytes = historyBytes
		tell(t, s, func(w *world) {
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
				w.demand(!follower.serves(), "the follower has joined too early")
				w.heal()
			}
			w.converge()
			w.demand(w.reached[how] == before+1 && follower.status().Elections == 1, "it took more than one "+how)
		})
	}
}

// ZOOKEEPER-4306.
func TestASessionWhoseEphemeralsExceedTheTxnLimitCanClose(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		leader, a, b := w.threeServing()
		c := w.join(a)
		var names []string
		for i := range 3 {
			names = append(names, fmt.Sprint("/", i, strings.Repeat("x", maxRecord/3)))
			c.must(create(names[i], "", proto.Ephemeral))
		}
		closed := c.must(&call{op: proto.OpCloseSession})
		w.demand(len(w.ledger.txns[closed.zxid]) <= maxRecord, "no server could read that txn")
		w.demand(slices.ContainsFunc(names, func(name string) bool { return w.ledger.model.at(name, closed.zxid).exists }),
			"the txn lists every path")

		for _, s := range w.servers {
			s.cutPower()
		}
		w.serve(leader, a, b)
		w.awaitQuiet(leader, a, b)
		for _, s := range w.servers {
			w.demand(s.process.replica.Status().Counts.Ephemerals == 0, "an ephemeral has outlived its session")
		}
	})
}

// ZOOKEEPER-3829.
func TestAServerIsAddedByRollingRestartWhileReconfigIsOff(t *testing.T) {
	s := plain(3)
	s.spares = 1
	tell(t, s, func(w *world) {
		w.serve(w.servers[:3]...)
		added := w.server(4)
		w.serve(added)
		// The leader goes last. The new server may succeed it, and then all must know its address.
		leader := w.leader()
		for _, s := range []*server{w.server(leader.id%3 + 1), w.server((leader.id+1)%3 + 1), leader} {
			s.kill()
			s.active = added.active
			w.serve(w.servers...)
			w.join(s).create("/" + s.String())
		}
		for _, s := range w.servers {
			w.demand(s.status().Voters == 4, "a server has taken another's membership")
		}
		w.converge()
	})
}

// The client checks the order of all that it receives.
func TestAWatchFiresBeforeTheReplyToTheWriteThatFiredIt(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		w.serve(w.servers...)
		for _, s := range w.servers {
			c, path := w.join(s), "/"+s.String()
			c.create(path)
			c.must(getData(path, true))
			c.do(setData(path, "changed"))
			c.must(getData(path, false))
		}
		w.demand(w.reached["watch event"] == 3, "a watch has not fired")
	})
}

// A restart replays the whole log, and with it what may never commit.
func TestARestartedFollowerWaitsForItsTailToCommit(t *testing.T) {
	tell(t, plain(5), func(w *world) {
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
		w.await("it to rejoin", func() bool { return w.reached["TRUNC"] == 1 && leader.status().SyncedFollowers == 4 })
		w.run(tick)
		w.demand(follower.status().Applied == tail && !write.done, "its tree is not ahead of the commits")
		w.demand(!follower.serves(), "it serves an uncommitted txn")
		w.calm()
		w.converge()
		w.demand(w.ledger.committed == tail, "the tail has not committed")
	})
}
