package transport

import (
	"testing"
	"time"
)

func TestHeartbeatsAreSentForABusyNodeAndNotForOneThatIsStuck(t *testing.T) {
	tr := &Transport{options: Options{Heartbeat: longestBatch / 4}}
	var s standIn
	sent := func(ticks int) (count int) {
		for range ticks {
			if s.tick(tr) {
				count++
			}
		}
		return count
	}
	for range 2 {
		tr.Flush()
		if n := sent(1); n != 0 {
			t.Errorf("%d heartbeats were sent for a Node that runs", n)
		}
		if n := sent(20); time.Duration(n)*tr.options.Heartbeat != longestBatch {
			t.Errorf("%d heartbeats were sent during one endless batch, want 4", n)
		}
	}
}
