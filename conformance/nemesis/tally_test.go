//go:build conformance

package nemesis

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
)

// These are the operations that clients count. Each is counted when it is acknowledged.
const (
	registerWrites = "register writes"
	syncedReads    = "reads after sync"
	plainReads     = "plain reads"
	setAdds        = "adds to the set"
	namesTaken     = "sequential names"
	lockHolds      = "holds of the lock"
	fencedWrites   = "fenced writes"
	watchEvents    = "watch events"
	catchUpEvents  = "catch-up events"
	closedOwners   = "closed owners"
	silentOwners   = "silent owners"
	listings       = "listings of ephemerals"

	unknownWrites = "writes left in doubt"
	leaderChanges = "changes of leader"
)

// roundQuota returns the lowest counts at which a round's histories are worth checking. A round goes on until it has
// reached them.
func roundQuota() map[string]int {
	return map[string]int{
		registerWrites: 100, syncedReads: 50, plainReads: 50, setAdds: 100, namesTaken: 50, lockHolds: 5, fencedWrites: 1,
		watchEvents: 50, catchUpEvents: 2, closedOwners: 1, silentOwners: 1, listings: 20,
	}
}

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += n
}

func (t *tally) count(what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[what]
}

func (t *tally) reaches(quota map[string]int) error {
	for what, least := range quota {
		if n := t.count(what); n < least {
			return fmt.Errorf("too few %s: %d of %d", what, n, least)
		}
	}
	return nil
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		parts = append(parts, fmt.Sprint(what, ": ", t.counts[what]))
	}
	return strings.Join(parts, "; ")
}

func TestTooLittleWorkFails(t *testing.T) {
	var done tally
	for what, least := range roundQuota() {
		done.add(what, least)
	}
	wantVerdict(t, "enough", done.reaches(roundQuota()), "")
	done.add(setAdds, -1)
	wantVerdict(t, "one short", done.reaches(roundQuota()), "too few "+setAdds)
}
