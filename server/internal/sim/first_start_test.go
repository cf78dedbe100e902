package sim

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
)

// These tests are about telling the first start of an ensemble from a loss of data.

// The wiped member accepts the epoch of its leader, which dies before it has sent its history. An
// interrupted first start leaves the same epochs behind, but no member that has ever served.
func TestAPromiseMadeAfterAWipeDoesNotPassForAFirstStart(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		keeper, wiped, stale := w.threeServing()
		w.awaitQuiet(w.servers...)
		stale.kill()
		w.join(keeper).create("/acknowledged")
		keeper.kill()
		w.wipe(wiped)
		keeper.start()
		stale.start()
		wiped.start()
		promised := false
		w.net.onSend = func(r route, p peer.Packet) {
			if r.from == keeper.id && p.Type == peer.LeaderInfo && r.to == stale.id {
				w.block(stale.id, keeper.id) // Discovery cannot end.
			}
			promised = promised || r.from == wiped.id && p.Type == peer.AckEpoch
		}
		w.await("the wiped member's promise", func() bool { return promised })
		w.require(keeper.stored.current == 1, "discovery has ended")
		keeper.kill()
		w.net.onSend = nil
		w.heal()
		w.requireWaiting(wiped, "waiting for servers")
		w.serve(w.servers...)
		w.require(w.join(wiped).sees("/acknowledged"), "the write is lost")
	})
}
