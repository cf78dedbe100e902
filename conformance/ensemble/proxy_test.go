package ensemble

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/proxy"
)

// forward starts a proxy to target and returns its port. What target sends passes through v.
func forward(t *testing.T, target int, v *proxy.Valve) int {
	t.Helper()
	own := harness.FreePort(t).Number
	proxy.Serve(t, loopback(own), loopback(target), proxy.Way{Valve: proxy.NewValve()}, proxy.Way{Valve: v})
	return own
}

// configureBehindProxies gives each member its own proxies to the other members. It returns, for
// each member, the valve on what that member receives from its leader.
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
