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
	journalWrites  = "writes to the journal"

	heldPipelines   = "pipelines that went on into a new epoch"
	replacedClients = "clients replaced"
	unknownWrites   = "writes left in doubt"
	leaderChanges   = "changes of leader"
)

type counts = map[string]int

// A quota is the lowest counts at which a run shows anything.
type quota struct {
	beforeFault counts // These show that the clients are at work.
	round       counts // These make a round's histories worth checking. A round goes on until it has reached them.
	run         counts // These show that the faults had an effect.
}

func ordinaryQuota() quota {
	return quota{
		beforeFault: counts{setAdds: 10, registerWrites: 5},
		round: counts{
			registerWrites: 100, syncedReads: 50, plainReads: 50, setAdds: 100, namesTaken: 50, lockHolds: 5, fencedWrites: 1,
			watchEvents: 50, catchUpEvents: 2, closedOwners: 1, silentOwners: 1, listings: 20,
		},
		run: counts{leaderChanges: 2, unknownWrites: 1},
	}
}

type tally struct {
	mu     sync.Mutex
	counts counts
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = counts{}
	}
	t.counts[what] += n
}

func (t *tally) count(what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[what]
}

func (t *tally) reaches(wanted counts) error {
	for what, least := range wanted {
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
	for what, least := range ordinaryQuota().round {
		done.add(what, least)
	}
	wantVerdict(t, "enough", done.reaches(ordinaryQuota().round), "")
	done.add(setAdds, -1)
	wantVerdict(t, "one short", done.reaches(ordinaryQuota().round), "too few "+setAdds)
}
