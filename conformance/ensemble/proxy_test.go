package ensemble

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/proxy"
)

// forward returns a port that leads to target. What target sends passes through v.
func forward(t *testing.T, target int, v *proxy.Valve) int {
	t.Helper()
	own := harness.FreePort(t).Number
	proxy.Serve(t, loopback(own), loopback(target), proxy.Way{Valve: proxy.NewValve()}, proxy.Way{Valve: v})
	return own
}

// configureBehindProxies has each member know the others only by proxies of its
// own. It returns the valves on what each receives from its leader.
func (e ensemble) configureBehindProxies(settings ...string) map[*member]*proxy.Valve {
	valves := map[*member]*proxy.Valve{}
	for _, m := range e {
		valves[m] = proxy.NewValve()
		lines := []string{m.line()}
		for _, other := range e.without(m) {
			quorum, election := forward(m.t, other.quorum, valves[m]), forward(m.t, other.election, proxy.NewValve())
			lines = append(lines, other.lineAt(fmt.Sprintf("127.0.0.1:%d:%d", quorum, election)))
		}
		m.configure(lines, settings)
	}
	return valves
}
