package sim

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds to run")
	firstSeed = flag.Uint64("first", 1, "the first seed")
	traced    = flag.Bool("trace", false, "print every event")
)

// play runs a schedule in a new world. failure describes the violation or panic that ended the run,
// and is empty if there was none.
func play(seed uint64, s setup, trace io.Writer, schedule func(*world)) (w *world, failure string) {
	w = newWorld(seed, s, trace)
	defer w.close()
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case violation:
			failure = string(thrown)
		default:
			failure = fmt.Sprintf("at %v: panic: %v\n%s", w.now, thrown, debug.Stack())
		}
	}()
	schedule(w)
	return w, ""
}

func traceOutput() io.Writer {
	if *traced {
		return os.Stdout
	}
	return nil
}

var rareBranches = []string{
	"SNAP", "TRUNC", "TRUNC of applied txns", "reconfig activated", "interrupted reconfig finished", "session expired",
	"healed", "wipe", "failed sync",

	"connection held and settled", "connection let go", "held write answered from its epoch", "held write sent again",
	"held sync answered", "held connection closed by a move", "handshake held", "ping ahead of its turn",
	"lasting watch fired while held", "settled with the same leader", "settled after a reroute",
	"wait for the lease", "expiry after its client's doubt",
	"hand-over for transfer", "hand-over for leader_stopped", "hand-over for slow_disk", "write too late for a leaving server",

	"DIFF from the log", "TRUNC from the log", "SNAP in place of the log", "synchronized again", "batch after NEWLEADER",
	"batch before the epoch is established", "batch for a member that holds", "batch from an observer master",
	"log without the end of an epoch", "tree reloaded to lead", "tree reloaded without a leader",

	"subtree removed", "Keeper's write sent again", "Keeper's write held and answered", "Keeper's writes not offered", "large multiRead",
}

// TestSeeds plays one random run for each seed. It also fails if a large enough set of seeds misses
// one of the rare branches, because the runs would then prove less than they seem to.
func TestSeeds(t *testing.T) {
	const maxFailures = 10
	// A run keeps little memory and makes much garbage, so collecting less often saves time.
	defer debug.SetGCPercent(debug.SetGCPercent(1600))
	var (
		mu             sync.Mutex
		total, runs    = map[string]int{}, map[string]int{}
		next, failures atomic.Uint64
		workers        sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < *seeds && failures.Load() < maxFailures; i = next.Add(1) - 1 {
				seed := *firstSeed + i
				w, failure := play(seed, randomSetup(seed), traceOutput(), (*world).chaos)
				if failure != "" {
					failures.Add(1)
					t.Errorf("seed %d %s\n\treplay: make sim FIRST=%d SEEDS=1 SIMFLAGS=-trace", seed, failure, seed)
				}
				mu.Lock()
				for what, n := range w.reached {
					total[what] += n
					runs[what]++
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	for _, what := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%-30s %9d times, in %6d of %d seeds", what, total[what], runs[what], *seeds)
	}
	for _, rare := range rareBranches {
		if *seeds >= 300 && runs[rare] == 0 {
			t.Errorf("no seed reached: %s", rare)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for _, seed := range []uint64{0, 1, 2, 3, 4, 5, 15, 85} { // The last two depend on the order in which watchers are woken.
		var traces [2]strings.Builder
		for i := range traces {
			play(seed, randomSetup(seed), &traces[i], (*world).chaos)
		}
		if traces[0].Len() == 0 || traces[0].String() != traces[1].String() {
			t.Errorf("seed %d gave two different runs, or none", seed)
		}
	}
}
