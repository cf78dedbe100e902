package shell

import (
	"testing"
	"testing/synctest"
	"time"
)

// A change of role leaves the sessions' timer due at 0.
func TestAStepThatIsDueAtZeroRunsWithoutAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, stop, start, steps := &inbox{bell: newBell()}, make(chan struct{}), time.Now(), 0
		defer close(stop)
		go in.run(stop, func() time.Duration { return time.Since(start) }, func(...func()) time.Duration {
			if steps++; steps < 3 {
				return 0
			}
			return time.Hour
		})
		if synctest.Wait(); steps != 3 {
			t.Errorf("it has made %d steps, want 3", steps)
		}
	})
}
