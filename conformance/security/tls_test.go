//go:build conformance

package security

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// serveTLS returns a server with a plain port, and the address of its secure one.
func serveTLS(t *testing.T, kind harness.Kind, keyStore, trustStore string, settings ...string) (*harness.Server, string) {
	t.Helper()
	port := harness.FreePort(t)
	s := harness.Serve(t, kind, harness.Config{
		Metrics: kind == harness.ZabKeeper, Flags: []string{"-Dfile.encoding=UTF-8"},
		Settings: slices.Concat([]string{
			fmt.Sprint("secureClientPort=", port.Number), "secureClientPortAddress=127.0.0.1",
			"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory", "ssl.enabledProtocols=TLSv1.2,TLSv1.3",
		}, stores(t, "ssl.", keyStore, trustStore), settings),
	})
	if kind != harness.ZabKeeper { // Apache opens this port after the plain one.
		harness.Await(t, "the secure port", func() bool {
			conn, err := net.Dial("tcp", port.Addr())
			return err == nil && conn.Close() == nil
		})
	}
	return s, port.Addr()
}

func lastOverTLS(t *testing.T, addr, name string, reqs ...wire.Request) wire.Reply {
	t.Helper()
	replies, _, err := overTLS(addr, as(t, name), reqs...)
	harness.Check(t, err)
	return replies[len(replies)-1]
}

func TestRealClientsOverTLS(t *testing.T) {
	t.Parallel()
	s, addr := serveTLS(t, harness.ZabKeeper, "server.jks", "trust.jks")
	java := func(addr, keyStore string, flags ...string) string {
		for _, setting := range append(stores(t, "ssl.", keyStore, "trust.p12"), "client.secure=true",
			"clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty") {
			flags = append(flags, "-Dzookeeper."+setting)
		}
		return javaWhoAmI(t, addr, flags...)
	}
	for _, version := range []string{"TLSv1.2", "TLSv1.3"} {
		harness.WantIn(t, java(addr, "alice.plain.pem", "-Dzookeeper.ssl.protocol="+version), "x509: CN=alice,O=Example\n")
	}
	harness.WantNotIn(t, java(addr, "expired.plain.pem"), "ip: ")
	harness.WantIn(t, s.Log(), "certificate has expired")
	_, elsewhere := serveTLS(t, harness.ZabKeeper, "elsewhere.plain.pem", "ca.pem")
	harness.WantIn(t, java(elsewhere, "alice.plain.pem"), "No subject alternative DNS name matching localhost")

	kazoo := fmt.Sprintf(`{"use_ssl": true, "ca": %q, "certfile": %q, "keyfile": %[2]q}`, pki(t, "ca.pem"), pki(t, "alice.plain.pem"))
	harness.WantIn(t, kazooOwner(t, addr, kazoo), "owner x509: CN=alice,O=Example\n")
}

func TestWhoGetsInOverTLS(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		s, addr := serveTLS(t, kind, "server.p12", "trust.p12", "X509AuthenticationProvider.superUser=CN=root")
		wantTurnedAway(t, addr, as(t, ""), "no certificate")
		wantTurnedAway(t, addr, as(t, "rogue"), "a certificate of another CA")
		wantTurnedAway(t, addr, as(t, "expired"), "an expired certificate")
		if conn, _, err := wire.Connect(addr, wire.Hello{Timeout: 10_000}); err == nil {
			t.Errorf("a plain client gets a session (%v)", conn.Close())
		}
		wantTurnedAway(t, s.Addr, as(t, "alice"), "TLS on the plain port")

		odd := `CN=\ odd\ ,1.2.840.113549.1.9.1=#16116a406578616d706c652e696e76616c6964,2.5.4.12=#0c024472,OU=x+UID=7,` +
			`O=Doe\, \"J\" \+ \<Sons\>\; a\=b\\,L=Köln,ST=\#1,C=DE,DC=example`
		if ids := lastOverTLS(t, addr, "odd", whoAmI).IDs; !slices.Contains(ids, wire.ID{Scheme: "x509", Name: odd}) {
			t.Errorf("got the identities %#v", ids)
		}

		mine := []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "auth"}}}
		large := make([]byte, 500_000)
		lastOverTLS(t, addr, "alice", wire.Req(wire.OpCreate, "/alice", large, mine, wire.Persistent))
		for name, want := range map[string]wire.Code{"alice": wire.OK, "root": wire.OK, "renewed": wire.NoAuth} {
			if got := lastOverTLS(t, addr, name, wire.Auth("x509", ""), wire.GetData("/alice", false)); got.Err != want {
				t.Errorf("%s reads alice's znode with %v, want %v", name, got.Err, want)
			}
		}
		if ids := lastOverTLS(t, addr, "root", whoAmI).IDs; !slices.Contains(ids, wire.ID{Scheme: "super"}) {
			t.Errorf("root has the identities %v", ids)
		}

		plain := connect(t, s.Addr)
		plain.Want(wire.NoAuth, wire.GetData("/alice", false))
		for id, want := range map[string]wire.Code{
			odd: wire.OK, "cn = a , OID.1.2.3=b; EMAILADDRESS=c": wire.OK, `CN="a,b"`: wire.OK, "": wire.OK,
			"alice": wire.InvalidACL, "CN=a,": wire.InvalidACL, "NAME=a": wire.InvalidACL, "CN=a,b": wire.InvalidACL, "CN=a<b": wire.InvalidACL,
		} {
			plain.Want(want, wire.Req(wire.OpCreate, "/n", []byte{}, []wire.ACL{{Perms: 1, ID: wire.ID{Scheme: "x509", Name: id}}}, wire.Sequential))
		}
	})
}

func TestEveryKindOfStore(t *testing.T) {
	t.Parallel()
	for keyStore, trustStore := range map[string]string{
		"server.jks": "trust.jks", "server.p12": "trust.p12", "legacy.p12": "ca.pem", "misnamed.jks": "ca.pem", "both.p12": "both.p12",
		"3des.pem": "ca.pem", "aes.pem": "ca.pem", "windows.plain.pem": "ca.pem", "renewed.plain.pem": "ca.pem",
	} {
		t.Run(keyStore, func(t *testing.T) {
			s, addr := serveTLS(t, harness.ZabKeeper, keyStore, trustStore)
			harness.WantIn(t, lastOverTLS(t, addr, "alice", whoAmI).String(), "CN=alice")
			wantTurnedAway(t, addr, as(t, "rogue"), "a certificate of another CA")
			if regexp.MustCompile(`plain`).MatchString(keyStore) {
				return
			}
			s.Kill()
			harness.Check(t, s.Configure("ssl.keyStore.passwordPath="+write(t, "secret", password+"-not\r\n")))
			harness.Check(t, s.Launch(harness.ZabKeeper))
			if status, err := s.Wait(); status != 2 {
				t.Errorf("with a wrong password the status is %d (%v)", status, err)
			}
			harness.WantIn(t, s.Log(), "ssl.keyStore.location", keyStore, "password")
			harness.WantNotIn(t, s.Log(), password)
			harness.Check(t, s.Configure("ssl.keyStore.passwordPath="+write(t, "secret", "\ufeff"+password+"\r\n")))
			harness.Check(t, s.Start(harness.ZabKeeper))
		})
	}
}

func TestAJKSPasswordWithAnAccent(t *testing.T) {
	t.Parallel()
	_, addr := serveTLS(t, harness.ZabKeeper, "server.jks", "accented.jks", "ssl.trustStore.password="+password+`-\u00e9`)
	lastOverTLS(t, addr, "alice", whoAmI)
}

func TestAServerOnlyForCertificatesGivesItsTreeToNoMadeUpUser(t *testing.T) {
	t.Parallel()
	port := harness.FreePort(t)
	s := harness.Prepare(t, harness.Config{Admin: true, Settings: append(stores(t, "ssl.", "server.jks", "trust.jks"),
		fmt.Sprint("secureClientPort=", port.Number), "secureClientPortAddress=127.0.0.1")})
	text, err := os.ReadFile(s.ConfigFile)
	harness.Check(t, errors.Join(err, os.WriteFile(s.ConfigFile, regexp.MustCompile(`(?m)^clientPort.*`).ReplaceAll(text, nil), 0o600)))
	harness.Check(t, s.Launch(harness.ZabKeeper))
	harness.Await(t, "it to serve", func() bool {
		status, _ := get(t, "http://"+s.AdminAddr+"/readyz", nil, "")
		return status == 200
	})
	snapshot := func() int {
		status, _ := get(t, "http://"+s.AdminAddr+"/commands/snapshot", nil, "ip")
		return status
	}
	before := snapshot()
	lastOverTLS(t, port.Addr(), "alice", wire.Req(wire.OpSetACL, "/", []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "ip", Name: "127.0.0.1"}}}, -1))
	if after := snapshot(); before != 403 || after != 403 {
		t.Errorf("got %d with an open root, and %d with one that names the address", before, after)
	}
}

func TestAUnifiedClientPortWithOptionalCertificates(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		s, _ := serveTLS(t, kind, "server.jks", "trust.jks", "client.portUnification=true", "ssl.clientAuth=want")
		connect(t, s.Addr).ok(whoAmI)
		harness.WantIn(t, lastOverTLS(t, s.Addr, "alice", whoAmI).String(), "CN=alice")
		harness.WantNotIn(t, lastOverTLS(t, s.Addr, "", whoAmI).String(), "x509")
		wantTurnedAway(t, s.Addr, as(t, "rogue"), "a certificate of another CA")

		conn, err := tls.Dial("tcp", s.Addr, as(t, ""))
		harness.Check(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "ruok\n")
		answer, _ := io.ReadAll(conn)
		if string(answer) != "imok" {
			t.Errorf("ruok over TLS gives %q (%v)", answer, err)
		}
	})
}

func TestVersionsSuitesAndClientHostNames(t *testing.T) {
	t.Parallel()
	const suite = tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384
	_, addr := serveTLS(t, harness.ZabKeeper, "server.jks", "trust.jks", "ssl.clientHostnameVerification=true",
		"ssl.ciphersuites=TLS_AES_256_GCM_SHA384,"+tls.CipherSuiteName(suite))
	if _, state, err := overTLS(addr, as(t, "alice")); err != nil || state.CipherSuite != suite {
		t.Errorf("got %s (%v)", tls.CipherSuiteName(state.CipherSuite), err)
	}
	wantTurnedAway(t, addr, as(t, "elsewhere"), "another host's certificate")
	wantTurnedAway(t, addr, as(t, "by-name"), "a name that only a reverse lookup would give")

	_, addr = serveTLS(t, harness.ZabKeeper, "server.jks", "trust.jks", "ssl.enabledProtocols=TLSv1.3",
		"ssl.clientHostnameVerification=true", "ssl.allowReverseDnsLookup=true")
	lastOverTLS(t, addr, "by-name", whoAmI)
	old := as(t, "alice")
	old.MaxVersion = tls.VersionTLS12
	wantTurnedAway(t, addr, old, "TLS 1.2")
}

// sample returns the value of the first series of /metrics that matches, or -1.
func sample(t *testing.T, s *harness.Server, pattern string) float64 {
	t.Helper()
	_, metrics := get(t, "http://"+s.MetricsAddr+"/metrics", nil, "")
	m := regexp.MustCompile(`(?m)^` + pattern + ` (\S+)$`).FindStringSubmatch(metrics)
	if m == nil {
		return -1
	}
	value, err := strconv.ParseFloat(m[1], 64)
	harness.Check(t, err)
	return value
}

func TestCertificatesAreReloadedWithoutARestart(t *testing.T) {
	t.Parallel()
	keyStore, trustStore := write(t, "key.pem", ""), write(t, "trust.pem", "")
	install := func(to, name string) {
		text, err := os.ReadFile(pki(t, name))
		harness.Check(t, err)
		harness.Check(t, os.WriteFile(to, text, 0o600))
	}
	install(keyStore, "server.plain.pem")
	install(trustStore, "ca.pem")
	s, addr := serveTLS(t, harness.ZabKeeper, "server.plain.pem", "ca.pem", "client.certReload=true",
		"ssl.keyStore.location="+keyStore, "ssl.trustStore.location="+trustStore)
	wantServing := func(name string, days float64) {
		t.Helper()
		_, state, err := overTLS(addr, as(t, "alice"))
		harness.Check(t, err)
		left := sample(t, s, `zabkeeper_certificate_expiry_seconds\{[^}]*store="ssl.keyStore",subject="CN=`+name+`"\}`) / (24 * 3600)
		if got := state.PeerCertificates[0].Subject.CommonName; got != name || left > days || left < days-1 {
			t.Errorf("it serves as %s with %v days left, want %s with %v", got, left, name, days)
		}
	}
	wantServing("server", 30)
	install(keyStore, "renewed.plain.pem")
	wantServing("renewed", 10)
	install(keyStore, "server.key") // The key without its certificate stands for a half-finished renewal.
	wantServing("renewed", 10)
	harness.WantIn(t, s.Log(), "the old ones stay in use")

	install(keyStore, "server.plain.pem")
	install(trustStore, "rogue-ca.crt")
	wantTurnedAway(t, addr, as(t, "alice"), "a certificate that is trusted no more")
	lastOverTLS(t, addr, "rogue", whoAmI)
	harness.Await(t, "the failed handshake to be counted", func() bool { return sample(t, s, "unsuccessful_handshake") == 1 })
}

func TestHTTPSOnTheAdminPort(t *testing.T) {
	t.Parallel()
	serve := func(settings ...string) *harness.Server {
		return harness.Serve(t, harness.ZabKeeper, harness.Config{Admin: true, Settings: append(stores(t, "ssl.quorum.", "server.jks", "trust.jks"), settings...)})
	}
	want := func(status int, url string, c *tls.Config, authorization string) {
		t.Helper()
		if got, body := get(t, url, c, authorization); got != status {
			t.Errorf("%s gives %d, want %d: %.200s", url, got, status, body)
		}
	}
	s := serve("admin.portUnification=true")
	want(200, "http://"+s.AdminAddr+"/commands/ruok", nil, "")
	want(200, "https://"+s.AdminAddr+"/commands/ruok", as(t, ""), "")

	s = serve("admin.forceHttps=true", "admin.needClientAuth=true", "authProvider.1=org.apache.zookeeper.server.auth.X509AuthenticationProvider")
	want(400, "http://"+s.AdminAddr+"/commands/ruok", nil, "")
	want(0, "https://"+s.AdminAddr+"/commands/ruok", as(t, ""), "")
	want(0, "https://"+s.AdminAddr+"/commands/ruok", as(t, "rogue"), "")
	connect(t, s.Addr).ok(wire.Req(wire.OpSetACL, "/", []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "x509", Name: "CN=alice,O=Example"}}}, -1))
	want(403, "https://"+s.AdminAddr+"/commands/snapshot", as(t, "root"), "x509")
	want(200, "https://"+s.AdminAddr+"/commands/snapshot", as(t, "alice"), "x509")
}
