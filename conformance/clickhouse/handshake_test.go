//go:build apps

package clickhouse

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const (
	useLongXids    = "<use_xid_64>true</use_xid_64>"
	useCompression = "<use_compression>true</use_compression>"
)

// The identity adds an auth request, whose xid is special, and ACLs that each extension has to pass.
func TestLongXids(t *testing.T) {
	p := startPair(t, settings{client: useLongXids + "<identity>clickhouse:secret</identity>"})
	p.replicate(t)
	harness.Equal(t, "the handshakes' versions", p.handshakes(), []int{longXids, longXids})
}

func TestCompressionFallsBack(t *testing.T) {
	for name, c := range map[string]struct {
		client   string
		versions []int
	}{
		"alone":          {useCompression, []int{compressed, plain}},
		"with long xids": {useCompression + useLongXids, []int{longXids}},
	} {
		t.Run(name, func(t *testing.T) {
			s := harness.Serve(t, harness.ZabKeeper, harness.Config{})
			r := record(t, s)
			a := startEngine(t, "a", settings{client: c.client}, r.addrs...)
			a.run(t, createMap, "INSERT INTO m VALUES (1, 2)")
			a.want(t, "SELECT * FROM m", "1\t2")
			harness.Equal(t, "the extensions", a.features(), allFeatures)
			harness.WantIn(t, s.Log(), "use_compression")
			versions := r.handshakes()
			if len(versions) < 2 || !slices.Equal(slices.Compact(slices.Clone(versions)), c.versions) {
				t.Errorf("the handshakes had the versions %v, want several of %v", versions, c.versions)
			}
		})
	}
}

// The client has no fallback for this option, so the manual tells operators to leave it off.
func TestTracingContextIsRefused(t *testing.T) {
	r := record(t, harness.Serve(t, harness.ZabKeeper, harness.Config{}))
	a := startEngine(t, "a", settings{client: "<pass_opentelemetry_tracing_context>true</pass_opentelemetry_tracing_context>"}, r.addrs...)
	harness.WantIn(t, a.refuses(t, "SELECT generateSerialID('s')"), "All connection tries failed")
	harness.Equal(t, "the handshakes' versions", slices.Compact(r.handshakes()), []int{traced})
}
