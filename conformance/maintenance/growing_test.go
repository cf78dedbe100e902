//go:build conformance

package maintenance

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// These are the two ways of "Growing an ensemble" in docs/operate/operating.md, from three members to five.

// threeOfFive prepares five servers and starts the first three. The fourth and the fifth know only the servers before
// them. It also returns the server lines of all five.
func threeOfFive(t *testing.T, settings ...string) (e harness.Ensemble, lines []string) {
	e = harness.PrepareEnsemble(t, 5, harness.Config{Settings: append(settings, "preAllocSize=64")})
	for i, s := range e {
		text, err := os.ReadFile(s.ConfigFile)
		harness.Check(t, err)
		lines = regexp.MustCompile(`(?m)^server\..*`).FindAllString(string(text), -1)
		known := string(text)
		for _, line := range lines[max(3, i+1):] {
			known = strings.Replace(known, line, "", 1)
		}
		harness.Check(t, os.WriteFile(s.ConfigFile, []byte(known), 0o644))
	}
	harness.Check(t, e.Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
	conn := connect(t, e[0])
	create(t, conn, "/app", "", 0)
	churn(t, conn, 5)
	return e, lines
}

func awaitVoters(t *testing.T, e harness.Ensemble) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		out, _ := harness.Command("", "status", e.ConnectString())
		if !strings.Contains(out, fmt.Sprintf("%d of %[1]d voters are seen to serve. Any one", len(e))) {
			return fmt.Errorf("status says\n%s", out)
		}
		return nil
	}))
}

// expectFiveVoters takes down two of the first three members, so that a quorum needs both new members.
func expectFiveVoters(t *testing.T, e harness.Ensemble, tree string) {
	t.Helper()
	stopAll(e[:2])
	_, err := e.Leader()
	harness.Check(t, err)
	create(t, connect(t, e[4]), "/next", "", 0)
	for _, s := range e[2:] {
		harness.Equal(t, "the tree", served(t, s), tree)
	}
}

func TestGrowingByRestarts(t *testing.T) {
	t.Parallel()
	e, lines := threeOfFive(t)
	tree := served(t, e[0])
	for n := 3; n < 5; n++ {
		old := e[:n]
		leader, err := old.Leader()
		harness.Check(t, err)
		harness.Check(t, e[n].Start(harness.ZabKeeper))
		i := slices.Index(old, leader)
		for _, s := range slices.Concat(old[i+1:], old[:i+1]) {
			harness.Check(t, s.Configure(lines[n]))
			_, err := s.Stop()
			harness.Check(t, err)
			harness.Check(t, s.Start(harness.ZabKeeper))
		}
		awaitVoters(t, e[:n+1])
	}
	expectFiveVoters(t, e, tree)
}

func TestGrowingByReconfig(t *testing.T) {
	t.Parallel()
	e, lines := threeOfFive(t, "reconfigEnabled=true", harness.Administrator)
	tree := served(t, e[0])
	for n := 3; n < 5; n++ {
		harness.Check(t, e[n].Start(harness.ZabKeeper))
		_, err := harness.Command(harness.AdministratorAuth, "member", "add", lines[n], "--server", e[0].Addr, "--auth-file", "-")
		harness.Check(t, err)
		awaitVoters(t, e[:n+1])
	}
	expectFiveVoters(t, e, tree)
}
