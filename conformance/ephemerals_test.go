//go:build conformance

package conformance

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// Their paths take several times what one record may hold.
func TestClosingASessionWith100000Ephemerals(t *testing.T) {
	t.Parallel()
	const count, parent = 100_000, "/services/discovery/instances"
	kind := subject()
	// No snapshot is taken, so each start reads the close from the log.
	e := harness.ServeEnsemble(t, harness.Config{Settings: []string{longSessions, "snapCount=1000000"}}, kind, kind, kind)
	owner, other := open(t, e[0].Addr), open(t, e[1].Addr)
	for _, p := range []string{"/services", "/services/discovery", parent} {
		owner.do(t, wire.Create(p, nil, wire.Persistent))
	}
	other.do(t, wire.Create(parent+"/other", nil, wire.Ephemeral))
	creates := make([]wire.Request, count)
	for i := range creates {
		creates[i] = wire.Create(fmt.Sprint(parent, "/instance-", i), nil, wire.Ephemeral)
	}
	for batch := range slices.Chunk(creates, 1000) {
		owner.do(t, wire.Multi(batch...))
	}
	owner.do(t, wire.Req(wire.OpCloseSession))
	want := other.tree(t, "/services")
	if n := want[parent]; n.NumChildren != 1 || n.Cversion != 2*count+1 {
		t.Fatalf("after the close %s is %v", parent, n)
	}
	for _, s := range e {
		expectTree(t, "before the restart", open(t, s.Addr).tree(t, "/services"), want)
	}

	for _, s := range e {
		s.Kill()
	}
	harness.Check(t, e.Start(kind, kind, harness.Apache39))
	for _, s := range e {
		expectTree(t, "after the restart", open(t, s.Addr).tree(t, "/services"), want)
		if got, err := s.Monitor("digest_mismatches_count"); got != 0 || err != nil {
			t.Errorf("digest_mismatches_count is %v (%v)", got, err)
		}
	}
}
