package sim

import "testing"

// The leader and one follower hear each other and nobody else, while all hear them. They have the longest logs and the
// highest ids, so the other three would elect either one if it stood, and would wait for it until their holds ended.
func TestAMinorityThatCanSendAndNotReceiveMakesWay(t *testing.T) {
	for _, leader := range []int{3, 4} {
		playSeeds(t, quickSetup(5, 0), func(w *world) {
			w.serveUnder(w.servers[leader])
			majority, minority := w.servers[:3], w.servers[3:]
			finish := w.joinPinging(majority[0]).keepWriting()
			for _, from := range majority {
				for _, to := range minority {
					w.block(from.id, to.id)
				}
			}
			w.awaitSettled(majority[0])
			w.require(finish() < 3*silenceLimit, "the majority has waited for the minority")
		})
	}
}
