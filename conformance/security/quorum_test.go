//go:build conformance

package security

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func quorumTLS(t *testing.T, keyStore, trustStore string) []string {
	return append(stores(t, "ssl.quorum.", keyStore, trustStore), "sslQuorum=true")
}

// wantReplication writes through each of the members, and reads through the next.
func wantReplication(t *testing.T, members ...*harness.Server) {
	t.Helper()
	for i, s := range members {
		path := connect(t, s.Addr).ok(wire.Create("/n", nil, wire.Sequential)).Path
		connect(t, members[(i+1)%len(members)].Addr).ok(wire.Req(wire.OpSync, "/"), wire.Exists(path, false))
	}
}

// With equal histories the server with the higher id leads. It also dials the election connection that is kept.
func TestSecuredEnsemblesMixWithApache(t *testing.T) {
	t.Parallel()
	for name, configure := range map[string]func(*testing.T) harness.Config{
		"TLS and DIGEST-MD5": func(t *testing.T) harness.Config {
			return harness.Config{Settings: append(quorumTLS(t, "server.jks", "trust.jks"), mustAuthenticate...), Flags: quorumDigest(t)}
		},
		"TLS as in Apache's guide": func(t *testing.T) harness.Config {
			return harness.Config{Settings: append(quorumTLS(t, "guide.jks", "guide.pem"), "fips-mode=false")}
		},
		"Kerberos": func(t *testing.T) harness.Config {
			const peer = "zkquorum/127.0.0.1"
			k := startKDC(t, peer)
			return harness.Config{
				Settings: append(slices.Clone(mustAuthenticate), "quorum.auth.kerberos.servicePrincipal=zkquorum/_HOST"),
				Flags:    k.flags(k.section("QuorumServer", peer), k.section("QuorumLearner", peer)),
			}
		},
	} {
		pairs := [][]harness.Kind{{harness.ZabKeeper, harness.Apache39}, {harness.Apache39, harness.ZabKeeper}}
		if name == "TLS and DIGEST-MD5" {
			pairs = append(pairs, []harness.Kind{harness.ZabKeeper, harness.Apache38}, []harness.Kind{harness.Apache38, harness.ZabKeeper})
		}
		for _, kinds := range pairs {
			t.Run(fmt.Sprintf("%s/%s leads %s", name, kinds[1], kinds[0]), func(t *testing.T) {
				t.Parallel()
				e := harness.PrepareEnsemble(t, 3, configure(t))
				harness.Check(t, e.Start(kinds...))
				if leader, err := e.Leader(); leader != e[1] {
					t.Fatalf("the second member does not lead (%v)", err)
				}
				harness.Check(t, e[2].Start(harness.ZabKeeper))
				wantReplication(t, e...)
			})
		}
	}
}

func TestKerberosFilesAsSitesHaveThem(t *testing.T) {
	t.Parallel()
	const server, learner = "zkquorum/127.0.0.1", "learner/127.0.0.1"
	k := startKDC(t, server, learner)
	edit := func(principal string, change func(*keytab.Keytab)) {
		keys, err := keytab.Load(k.keyTab(principal))
		harness.Check(t, err)
		change(keys)
		data, err := keys.Marshal()
		harness.Check(t, errors.Join(err, os.WriteFile(k.keyTab(principal), data, 0o600)))
	}
	edit(server, func(keys *keytab.Keytab) { // ktutil makes such a keytab, because it does not know the KDC's key version.
		for i := range keys.Entries {
			keys.Entries[i].KVNO, keys.Entries[i].KVNO8 = 1, 1
		}
	})
	edit(learner, func(keys *keytab.Keytab) { // This keytab lacks the KDC's best encryption type, and has the name in capitals.
		keys.Entries = keys.Entries[1:]
		for _, e := range keys.Entries {
			e.Principal.Components[0] = "LEARNER"
		}
	})
	k.conf = write(t, "krb5.conf", "include "+k.conf+"\n[libdefaults]\n  dns_canonicalize_hostname = fallback\n")
	wantReplication(t, harness.ServeEnsemble(t, harness.Config{
		Settings: append(slices.Clone(mustAuthenticate), "quorum.auth.kerberos.servicePrincipal=zkquorum/_HOST"),
		Flags:    k.flags(k.section("QuorumServer", server), k.section("QuorumLearner", learner)),
	}, harness.ZabKeeper, harness.ZabKeeper)...)
}

func TestALiveEnsembleMovesToTLSAndSASL(t *testing.T) {
	t.Parallel()
	kinds := []harness.Kind{harness.ZabKeeper, harness.Apache39, harness.ZabKeeper}
	e := harness.ServeEnsemble(t, harness.Config{Settings: stores(t, "ssl.quorum.", "server.jks", "trust.jks"), Flags: quorumDigest(t)}, kinds...)
	for step, tls := range []string{"portUnification=true", "sslQuorum=true", "portUnification=false"} {
		for i, s := range e {
			_, err := s.Stop()
			harness.Check(t, err)
			harness.Check(t, s.Configure(tls, mustAuthenticate[step]))
			harness.Check(t, s.Start(kinds[i]))
			_, err = e.Leader()
			harness.Check(t, err)
			wantReplication(t, e...)
		}
	}
}

func TestAPeerThatDoesNotAuthenticateGetsNoVoteAndNoData(t *testing.T) {
	t.Parallel()
	const peer, stranger = "zkquorum/127.0.0.1", "zkquorum/elsewhere.invalid"
	k := startKDC(t, peer, stranger)
	tls := harness.Config{Settings: quorumTLS(t, "server.jks", "trust.jks")}
	digest := harness.Config{Settings: mustAuthenticate, Flags: quorumDigest(t)}
	kerberos := harness.Config{
		Settings: append(slices.Clone(mustAuthenticate), "quorum.auth.kerberos.servicePrincipal="+peer),
		Flags:    k.flags(k.section("QuorumServer", peer), k.section("QuorumLearner", peer), k.section("Impostor", stranger)),
	}
	impostor := []string{"quorum.auth.learner.saslLoginContext=Impostor"}
	for name, c := range map[string]struct {
		harness.Config
		outsider []string
		logged   string
	}{
		"no TLS":           {tls, []string{"sslQuorum=false"}, "does not look like a TLS handshake"},
		"another CA":       {tls, quorumTLS(t, "rogue.plain.pem", "ca.pem"), "unknown authority"},
		"expired":          {tls, quorumTLS(t, "expired.plain.pem", "ca.pem"), "certificate has expired"},
		"another host":     {tls, quorumTLS(t, "elsewhere.plain.pem", "ca.pem"), "is not for 127.0.0.1"},
		"no SASL":          {digest, []string{"quorum.auth.learnerRequireSasl=false", "quorum.auth.serverRequireSasl=false"}, "does not use SASL"},
		"a wrong password": {digest, impostor, `the password of \"peer\" is wrong`},
		"another ticket":   {kerberos, impostor, "is in no server line"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.PrepareEnsemble(t, 3, c.Config)
			harness.Check(t, e.Start(harness.ZabKeeper, harness.ZabKeeper))
			wantReplication(t, e[0], e[1])
			outsider := e[2]
			harness.Check(t, outsider.Configure(c.outsider...))
			harness.Check(t, outsider.Launch(harness.ZabKeeper))
			awaitLogged(t, e[1], c.logged)
			e[0].Kill()
			for _, s := range e[1:] {
				awaitLogged(t, s, "no leader yet") // The member and the outsider together would be a quorum.
			}
			harness.WantNotIn(t, outsider.Log(), `"serving"`)
		})
	}
}
