package security

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

const loopback = "127.0.0.1"

// pemStores returns the settings, under a prefix such as "ssl.", of a server that presents own and trusts ca.
func pemStores(prefix string, own, ca *certtest.Cert) []string {
	return []string{prefix + "keyStore.location=" + own.KeyStore, prefix + "trustStore.location=" + ca.TrustStore}
}

// startSecure starts a server that has a plain port and a secure port, and returns the address of the secure port.
func startSecure(t *testing.T, ca *certtest.Cert, settings ...string) (*servertest.Server, string) {
	t.Helper()
	port := harness.FreePort(t)
	return servertest.Start(t, slices.Concat(
		[]string{fmt.Sprint("secureClientPort=", port.Number), "secureClientPortAddress=" + loopback},
		pemStores("ssl.", ca.Issue(t, "server", loopback), ca), settings)...), port.Addr()
}

// askOverTLS sends one request in a new session, and returns the reply.
func askOverTLS(t *testing.T, addr string, c *tls.Config, req wire.Request) wire.Reply {
	t.Helper()
	replies, _, err := overTLS(addr, c, req)
	harness.Check(t, err)
	return replies[0]
}

func x509ID(subject string) wire.ID { return wire.ID{Scheme: "x509", Name: subject} }

// x509Subjects returns the x509 identities that the server gives a client.
func x509Subjects(t *testing.T, addr string, c *tls.Config) (subjects []string) {
	t.Helper()
	for _, id := range askOverTLS(t, addr, c, whoAmI).IDs {
		if id.Scheme == "x509" {
			subjects = append(subjects, id.Name)
		}
	}
	return subjects
}

func TestTheSecurePortAdmitsOnlyTrustedCertificates(t *testing.T) {
	t.Parallel()
	ca := certtest.SelfSigned(t, "ca")
	s, addr := startSecure(t, ca)
	harness.Equal(t, "alice's identities", x509Subjects(t, addr, ca.Client(ca.Issue(t, "alice"))), []string{"CN=alice"})

	wantTurnedAway(t, addr, ca.Client(nil), "no certificate")
	awaitLogged(t, s, "didn't provide a certificate")
	wantTurnedAway(t, addr, ca.Client(certtest.SelfSigned(t, "other ca").Issue(t, "alice")), "a certificate of another CA")
	awaitLogged(t, s, "unknown authority")
	wantTurnedAway(t, addr, ca.Client(ca.IssueExpired(t, "alice")), "an expired certificate")
	awaitLogged(t, s, "certificate has expired")
	if _, _, err := wire.Connect(addr, wire.Hello{Timeout: 10_000}); !errors.Is(err, wire.ErrClosed) {
		t.Errorf("a client without TLS gets the error %v, want the connection closed", err)
	}
}

func TestAnX509ACLAdmitsOnlyItsSubjectAndTheSuperUser(t *testing.T) {
	t.Parallel()
	ca := certtest.SelfSigned(t, "ca")
	s, addr := startSecure(t, ca, "X509AuthenticationProvider.superUser=CN=root")
	acl := []wire.ACL{{Perms: wire.PermAll, ID: x509ID("CN=alice")}}
	connect(t, s.Addr()).OK(wire.Req(wire.OpCreate, "/alice", []byte("secret"), acl, wire.Persistent))

	read := wire.GetData("/alice", false)
	for name, want := range map[string]wire.Code{"alice": wire.OK, "root": wire.OK, "bob": wire.NoAuth} {
		harness.Equal(t, "the result of a read by "+name, askOverTLS(t, addr, ca.Client(ca.Issue(t, name)), read).Err, want)
	}
	// A client on the plain port cannot gain the identity by claiming it.
	plain := connect(t, s.Addr())
	plain.Want(wire.NoAuth, read)
	plain.Want(wire.AuthFailed, wire.Auth("x509", "CN=alice"))
}

func TestAClientWithoutACertificateGetsASessionButNoIdentity(t *testing.T) {
	t.Parallel()
	ca := certtest.SelfSigned(t, "ca")
	for clientAuth, alicesSubjects := range map[string][]string{"none": nil, "want": {"CN=alice"}} {
		s, addr := startSecure(t, ca, "ssl.clientAuth="+clientAuth)
		acl := []wire.ACL{{Perms: wire.PermAll, ID: x509ID("CN=alice")}}
		connect(t, s.Addr()).OK(wire.Req(wire.OpCreate, "/alice", []byte("secret"), acl, wire.Persistent))

		with := " with clientAuth=" + clientAuth
		harness.Equal(t, "alice's identities"+with, x509Subjects(t, addr, ca.Client(ca.Issue(t, "alice"))), alicesSubjects)
		harness.Equal(t, "an anonymous read of /"+with, askOverTLS(t, addr, ca.Client(nil), wire.GetData("/", false)).Err, wire.OK)
		harness.Equal(t, "an anonymous read of /alice"+with, askOverTLS(t, addr, ca.Client(nil), wire.GetData("/alice", false)).Err, wire.NoAuth)
	}
}

func TestAUnifiedPortServesBothPlainAndTLSClients(t *testing.T) {
	t.Parallel()
	ca := certtest.SelfSigned(t, "ca")
	s := servertest.Start(t, append(pemStores("ssl.", ca.Issue(t, "server", loopback), ca), "client.portUnification=true")...)
	connect(t, s.Addr()).OK(whoAmI)
	harness.Equal(t, "alice's identities", x509Subjects(t, s.Addr(), ca.Client(ca.Issue(t, "alice"))), []string{"CN=alice"})
	wantTurnedAway(t, s.Addr(), ca.Client(certtest.SelfSigned(t, "alice")), "a certificate that it signed itself")
}

func TestAReplacedTrustStoreTakesEffectWithoutARestart(t *testing.T) {
	t.Parallel()
	ca, newCA := certtest.SelfSigned(t, "ca"), certtest.SelfSigned(t, "the new ca")
	alice, bob := ca.Client(ca.Issue(t, "alice")), ca.Client(newCA.Issue(t, "bob"))
	_, addr := startSecure(t, ca, "client.certReload=true")
	askOverTLS(t, addr, alice, whoAmI)
	wantTurnedAway(t, addr, bob, "a certificate that is not trusted yet")

	harness.Check(t, os.Rename(newCA.TrustStore, ca.TrustStore))
	askOverTLS(t, addr, bob, whoAmI)
	wantTurnedAway(t, addr, alice, "a certificate that is no longer trusted")
}

func TestTheAdminPortRequiresHTTPSAndATrustedCertificate(t *testing.T) {
	t.Parallel()
	ca := certtest.SelfSigned(t, "ca")
	s := servertest.Start(t, append(pemStores("ssl.quorum.", ca.Issue(t, "server", loopback), ca),
		"admin.enableServer=true", "admin.forceHttps=true", "admin.needClientAuth=true",
		"authProvider.1=org.apache.zookeeper.server.auth.X509AuthenticationProvider")...)
	connect(t, s.Addr()).OK(wire.Req(wire.OpSetACL, "/", []wire.ACL{{Perms: wire.PermAll, ID: x509ID("CN=alice")}}, -1))

	const noAnswer = 0
	// The admin port uses the ssl.quorum settings, which require a certificate that names the client's host.
	alice, bob := ca.Client(ca.Issue(t, "alice", loopback)), ca.Client(ca.Issue(t, "bob", loopback))
	for _, c := range []struct {
		who, scheme, command string
		tls                  *tls.Config
		want                 int
	}{
		{"a client without TLS", "http", "ruok", nil, http.StatusBadRequest},
		{"a client without a certificate", "https", "ruok", ca.Client(nil), noAnswer},
		{"a client with an untrusted certificate", "https", "ruok", ca.Client(certtest.SelfSigned(t, "alice")), noAnswer},
		{"bob", "https", "ruok", bob, http.StatusOK},
		{"bob", "https", "snapshot", bob, http.StatusForbidden},
		{"alice", "https", "snapshot", alice, http.StatusOK},
	} {
		if status, body := get(t, c.scheme+"://"+s.AdminAddr()+"/commands/"+c.command, c.tls, "x509"); status != c.want {
			t.Errorf("%s asks for %s and gets the status %d, want %d: %.200q", c.who, c.command, status, c.want, body)
		}
	}
}

func TestAUnifiedAdminPortServesBothHTTPAndHTTPS(t *testing.T) {
	t.Parallel()
	ca := certtest.SelfSigned(t, "ca")
	s := servertest.Start(t, append(pemStores("ssl.quorum.", ca.Issue(t, "server", loopback), ca),
		"admin.enableServer=true", "admin.portUnification=true")...)
	for _, scheme := range []string{"http", "https"} {
		status, _ := get(t, scheme+"://"+s.AdminAddr()+"/commands/ruok", ca.Client(nil), "")
		harness.Equal(t, "the status over "+scheme, status, http.StatusOK)
	}
}
