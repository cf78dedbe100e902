//go:build conformance

package maintenance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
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
			status, err := harness.Command("", "status", e[0].Addr)
			harness.Check(t, err)
			what := map[harness.Kind]string{harness.Apache39: "Apache", harness.Release: "an older ZabKeeper"}[kind]
			harness.WantIn(t, status, "Elections are not hidden from clients: server 2 is "+what+".\n", "The last election was ")
			for _, id := range []int{1, 3} {
				harness.Check(t, e.Transfer(id))
				harness.Equal(t, "the leader", leaderID(t, e), id)
			}
		})
	}
}

// withHungFollower returns an ensemble that server 2 leads, and in which the disk of server 1 has just begun to hang.
func withHungFollower(t *testing.T, settings ...string) harness.Ensemble {
	const kind = harness.ZabKeeper
	cfg := harness.Config{Admin: true, Disk: true, Settings: append(settings, harness.Administrator)}
	e := harness.ServeEnsemble(t, cfg, kind, kind, kind)
	harness.Check(t, e.Transfer(2))
	leaderID(t, e)
	e[0].Disk.Hang()
	t.Cleanup(e[0].Disk.Resume)
	return e
}

func TestATransferFailsIfTheSuccessorDiesBeforeItLeads(t *testing.T) {
	t.Parallel()
	e := withHungFollower(t)
	outcome := make(chan error, 1)
	go func() { outcome <- e.Without(e[0]).Transfer(1) }() // The member that is asked must live to tell the outcome.
	harness.AwaitMode(t, e[1], "")                         // Server 1 has every txn, so it is named, but it cannot store the new epoch.
	e[0].Kill()
	text := fmt.Sprint(<-outcome)
	harness.WantIn(t, text, "exit status 1", fmt.Sprintf("server 1 did not take over, and server %d has been elected instead", leaderID(t, e)))
}

func TestTheLeaderStaysIfTheSuccessorLags(t *testing.T) {
	t.Parallel()
	e := withHungFollower(t, "tickTime=500", "syncLimit=6")
	wiretest.Open(t, e[1].Addr)
	// The leader drops a member that lags for syncLimit, which on a busy machine may come first.
	if err := fmt.Sprint(e.Transfer(1)); !strings.Contains(err, "server 1 does not follow") {
		harness.WantIn(t, err, "exit status 1", "server 1 has not caught up within syncLimit, so server 2 still leads")
	}
	harness.AwaitMode(t, e[1], "leader")
}
