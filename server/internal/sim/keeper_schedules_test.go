package sim

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// These tests are about which leader gets ClickHouse Keeper's writes. The ledger checks each txn and each reply.

func (w *world) joinDiscovering(s *server) *client {
	c := w.joinPinging(s)
	c.must(discover())
	return c
}

func TestKeepersWritesRideThroughAnElection(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, _ := w.threeServing()
		c := w.joinDiscovering(a)
		var early, late []*call
		send := func(calls *[]*call) func() {
			return func() {
				ensure := func(path string) *call { return createIfNotExists(path, "", proto.Persistent) }
				*calls = c.doAll(ensure("/a"), ensure("/a"), multi(ensure("/a/c"), removeRecursive("/a", 2), removeRecursive("/a", 2), ensure("/a")),
					ensure("/a/d"), multi(removeRecursive("/a", 2), remove("/a")), removeRecursive("/a", 2), withNumber(proto.OpTryRemove, "/a", -1))
			}
		}
		w.strand(send(&early), send(&late))
		leader.kill()
		w.awaitReplies(slices.Concat(early, late)...)
		for i := range early {
			w.require(early[i].code == proto.OK && early[i].zxid.Epoch() == 1, "a write in the next leader's log was not answered from there")
			w.require(late[i].code == proto.OK && late[i].zxid.Epoch() == 2, "a write that no leader had was not sent again")
		}
	})
}

func TestKeepersWritesNeverReachALeaderThatLacksThem(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		a, first, next := w.server(1), w.server(2), w.server(3)
		next.withoutKeeperWrites = true
		w.serveUnder(first)
		c, bystander := w.joinDiscovering(a), w.joinPinging(a)
		w.require(c.conn.keeperWrites, "the writes are not offered")
		w.awaitQuiet(w.servers...)
		k := c.freezeWithLostWrite(createIfNotExists("/a", "", proto.Persistent))
		w.transfer(next)
		w.await("the hand-over", func() bool { return w.leader() == next })
		a.process.pause(false)
		w.awaitSettled(a)
		bystander.create("/b")
		w.require(k.lost && !k.mayHaveTxn, "the write has been sent again")
		w.require(!w.joinDiscovering(a).conn.keeperWrites, "the writes are still offered")
	})
}

func TestAnObserverOffersKeepersWritesOnlyIfItsMasterAndTheLeaderHaveThem(t *testing.T) {
	s := quickSetup(3, 1)
	s.observerMasters = true
	for _, lacking := range [][]bool{{false, false, false}, {true, false, false}, {false, true, true}} {
		playSeeds(t, s, func(w *world) {
			for i, lacks := range lacking {
				w.servers[i].withoutKeeperWrites = lacks
			}
			w.serveUnder(w.servers[0])
			c := w.joinDiscovering(w.servers[3])
			w.require(c.conn.keeperWrites == !slices.Contains(lacking, true), "the observer offers the wrong features")
		})
	}
}
