//go:build conformance

package maintenance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

var administered = harness.Config{Admin: true, Settings: []string{harness.Administrator}}

func leaderID(t *testing.T, e harness.Ensemble) int {
	t.Helper()
	leader, err := e.Leader()
	harness.Check(t, err)
	return slices.Index(e, leader) + 1
}

func TestEveryVoterCanBeMadeTheLeader(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	for _, id := range []int{1, 2, 3, 1} {
		harness.Check(t, e.Transfer(id))
		harness.Equal(t, "the leader", leaderID(t, e), id)
	}
}

func TestOnlyAMemberWithContinuityHandsOverOrTakesOver(t *testing.T) {
	for _, kind := range []harness.Kind{harness.Apache39, harness.Release} {
		t.Run(string(kind), func(t *testing.T) {
			// Of two members with the same history the higher id leads, and one that comes later follows.
			e := harness.PrepareEnsemble(t, 3, administered)
			harness.Check(t, e.Start(harness.ZabKeeper, kind))
			harness.Check(t, e[2].Start(harness.ZabKeeper))
			harness.Equal(t, "the leader", leaderID(t, e), 2)
			harness.WantIn(t, fmt.Sprint(e.Transfer(1)), "exit status 1", "is Apache or an older ZabKeeper, and cannot hand over")
			_, err := harness.Command(harness.AdministratorAuth, "leader", "transfer", "--to", "1", "--auth-file", "-", "--admin", e[1].AdminAddr)
			harness.WantIn(t, fmt.Sprint(err), "exit status 1", "has no command to move the leadership")

			e[1].Kill()
			leaderID(t, e)
			harness.Check(t, e[1].Start(kind))
			harness.WantIn(t, fmt.Sprint(e.Transfer(2)), "exit status 1", "server 2 is Apache or an older ZabKeeper")
			for _, id := range []int{1, 3} {
				harness.Check(t, e.Transfer(id))
				harness.Equal(t, "the leader", leaderID(t, e), id)
			}
		})
	}
}
