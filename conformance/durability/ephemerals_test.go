//go:build conformance

package durability

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// The paths of the ephemerals add up to several times the size limit of a log record.
func TestClosingASessionWith100000Ephemerals(t *testing.T) {
	t.Parallel()
	const count, parent = 100_000, "/services/discovery/instances"
	kind := subject()
	// No snapshot is taken, so each start reads the close from the log.
	e := harness.ServeEnsemble(t, harness.Config{Settings: []string{wiretest.LongSessions, "snapCount=1000000"}}, kind, kind, kind)
	owner, other := wiretest.Open(t, e[0].Addr), wiretest.Open(t, e[1].Addr)
	for _, p := range []string{"/services", "/services/discovery", parent} {
		owner.Do(t, wire.Create(p, nil, wire.Persistent))
	}
	other.Do(t, wire.Create(parent+"/other", nil, wire.Ephemeral))
	creates := make([]wire.Request, count)
	for i := range creates {
		creates[i] = wire.Create(fmt.Sprint(parent, "/instance-", i), nil, wire.Ephemeral)
	}
	for batch := range slices.Chunk(creates, 1000) {
		owner.Do(t, wire.Multi(batch...))
	}
	owner.Do(t, wire.Req(wire.OpCloseSession))
	want := other.Tree(t, "/services")
	if n := want[parent]; n.NumChildren != 1 || n.Cversion != 2*count+1 {
		t.Fatalf("after the close %s is %v", parent, n)
	}
	for _, s := range e {
		wiretest.WantTree(t, "before the restart", wiretest.Open(t, s.Addr).Tree(t, "/services"), want)
	}

	for _, s := range e {
		s.Kill()
	}
	harness.Check(t, e.Start(kind, kind, harness.Apache39))
	for _, s := range e {
		wiretest.WantTree(t, "after the restart", wiretest.Open(t, s.Addr).Tree(t, "/services"), want)
		harness.WantNoDigestMismatch(t, s)
	}
}
