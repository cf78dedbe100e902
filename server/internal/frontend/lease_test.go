package frontend

import (
	"io"
	"testing"
	"time"
)

func TestAFrameJustBeforeAPingLeavesTheClientTimeToDoubt(t *testing.T) {
	const timeout = 4 * time.Second
	for written, want := range map[time.Duration]time.Duration{0: 0, timeout / 4: 0, timeout / 3: timeout / 12, timeout: timeout / 12} {
		g := newRig(t)
		c := g.join()
		g.send(c, get(1))
		c.Outbox.Claim()
		c.Drain(io.Discard, written)
		if got := c.lastHeard(); got != want {
			t.Errorf("after a request at 0 and a frame at %v, the timeout runs from %v, want %v", written, got, want)
		}
	}
}
