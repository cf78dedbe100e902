//go:build conformance

package security

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestMetricsNameOnlyTheZnodesThatTheScraperCouldList(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, harness.Config{Metrics: true})
	scrape := func(identity string) string {
		_, body := get(t, "http://"+s.MetricsAddr+"/metrics", nil, identity)
		harness.WantIn(t, body, "znode_count", "go_goroutines")
		return body
	}
	c := connect(t, s.Addr)
	c.ok(wire.Create("/hushed", nil, wire.Persistent))
	harness.Await(t, "the write to be counted", func() bool { return sample(t, s, `write_per_namespace_count\{key="hushed"\}`) == 1 })
	c.ok(wire.Req(wire.OpSetACL, "/", []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "digest", Name: wire.Digest("alice:" + password)}}}, -1))
	harness.WantNotIn(t, scrape(""), "hushed")
	harness.WantIn(t, scrape("digest alice:"+password), "hushed")
}

func TestACertificateIsAnIdentityOnTheAdminPortOnlyIfClientsCouldUseIt(t *testing.T) {
	t.Parallel()
	for clientsTrust, want := range map[string]int{"ca.pem": 200, "rogue-ca.crt": 401} {
		s := harness.Serve(t, harness.ZabKeeper, harness.Config{Admin: true, Settings: slices.Concat(
			stores(t, "ssl.quorum.", "server.jks", "trust.jks"), stores(t, "ssl.", "server.jks", clientsTrust),
			[]string{"client.portUnification=true", "admin.forceHttps=true", "admin.needClientAuth=true"})})
		status, _ := get(t, "https://"+s.AdminAddr+"/commands/snapshot", as(t, "alice"), "x509")
		harness.Equal(t, "the status where clients need "+clientsTrust, status, want)
	}
}
