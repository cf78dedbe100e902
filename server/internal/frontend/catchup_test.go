package frontend

import (
	"strings"
	"testing"
)

func TestACatchUpOutlastsAHoldAndEndsWithTheConnections(t *testing.T) {
	g, outcomes := newRig(t), make(chan bool, 3)
	want := func(asked string, answered ...bool) {
		t.Helper()
		if got := strings.Join(g.asked, " "); got != asked || len(outcomes) != len(answered) {
			t.Fatalf("want %q and %d outcomes, got %q and %d", asked, len(answered), got, len(outcomes))
		}
		for _, outcome := range answered {
			if <-outcomes != outcome {
				t.Fatalf("want the outcome %v", outcome)
			}
		}
		g.asked = nil
	}
	g.CatchUp(outcomes)
	want("sync")
	g.Hold()
	g.CatchUp(outcomes)
	want("")
	g.Settle(false)
	g.Synced()
	want("claim sync sync sync")
	g.Synced()
	want("", true)
	g.LetGo()
	want("", false)
}
