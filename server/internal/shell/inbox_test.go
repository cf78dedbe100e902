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

func TestAnIdleReplicaIsRunByThePosterAndABusyOrStoppedOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, stop, ran := &inbox{bell: newBell()}, make(chan struct{}), ""
		event := func(name string) func() { return func() { ran += name } }
		expect := func(want string) {
			t.Helper()
			if ran != want {
				t.Fatalf("the events %q have run, want %q", ran, want)
			}
		}
		in.postAndRun(event("a"))
		expect("")
		go in.run(stop, func() time.Duration { return 0 }, func(events ...func()) time.Duration {
			for _, event := range events {
				event()
			}
			return time.Hour
		})
		synctest.Wait()
		in.postAndRun(func() {
			in.postAndRun(event("c"))
			ran += "b"
			expect("ab")
		})
		synctest.Wait()
		in.postAndRun(event("d"))
		expect("abcd")
		close(stop)
		synctest.Wait()
		in.postAndRun(event("e"))
		expect("abcd")
	})
}
