//go:build conformance

package maintenance

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func TestADumpShowsThatASessionWasResumed(t *testing.T) {
	t.Parallel()
	const kind = harness.ZabKeeper
	e := harness.ServeEnsemble(t, harness.Config{Settings: []string{wiretest.LongSessions}}, kind, kind, kind)
	harness.Equal(t, "the session is alive", wiretest.Open(t, e[0].Addr).Resume(t, e[1].Addr), true)
	_, err := e[1].Stop() // It may have answered before its own sync.
	harness.Check(t, err)
	dump, err := harness.Command("", "data", "dump", e[1].DataDir)
	harness.Check(t, err)
	harness.WantIn(t, dump, " resumeSession\n")
	harness.WantNotIn(t, dump, "error")
}
