//go:build conformance

package security

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const saslProvider = "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"

func serveDigest(t *testing.T, kind harness.Kind, settings ...string) *harness.Server {
	users := fmt.Sprintf(`user_alice="%s" user_root="%[1]s" user_super="unused" user_zoë="%[1]s-é€"`, password)
	return harness.Serve(t, kind, harness.Config{
		Settings: append(settings, saslProvider, "superUser.1=root", "SASLAuthenticationProvider.superPassword="+password),
		Flags:    jaasFlags(t, digestSection("Server", users)), Admin: true,
	})
}

// kazooAuthFailed is what kazoo logs when a server refuses its login. Which exception follows depends on a race in
// KazooClient.start: it is AuthFailedError if start has already returned, and otherwise a timeout.
const kazooAuthFailed = "AUTH_FAILED closing"

func kazooDigest(user, password string) string {
	return fmt.Sprintf(`{"sasl_options": {"mechanism": "DIGEST-MD5", "username": %q, "password": %q}}`, user, password)
}

func TestDigestMD5(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		s := serveDigest(t, kind)
		java := func(user, password string) string {
			return javaWhoAmI(t, s.Addr, jaasFlags(t, digestLogin("Client", user, password))...)
		}
		harness.WantIn(t, java("root", password), "sasl: root\n", "super: \n")
		harness.WantIn(t, java("zoë", password+"-é€"), "sasl: zoë\n")
		harness.WantIn(t, java("alice", "wrong"), "AuthFailed")
		harness.WantIn(t, kazooOwner(t, s.Addr, kazooDigest("alice", password)), "owner sasl: alice\n")
		harness.WantIn(t, kazooOwner(t, s.Addr, kazooDigest("super", password)), "owner sasl: super\n")
		for user, password := range map[string]string{"super": "unused", "alice": "", "nobody": ""} {
			harness.WantIn(t, kazooOwner(t, s.Addr, kazooDigest(user, password+"x")), kazooAuthFailed)
		}

		plain := connect(t, s.Addr)
		for id, want := range map[string]wire.Code{"alice": wire.OK, "a/b": wire.OK, "a/b@C": wire.OK, "a@b@c": wire.InvalidACL, "a/b/c@D": wire.InvalidACL} {
			plain.Want(want, wire.Req(wire.OpCreate, "/n", []byte{}, []wire.ACL{{Perms: 1, ID: wire.ID{Scheme: "sasl", Name: id}}}, wire.Sequential))
		}
		plain.Want(wire.AuthFailed, wire.Auth("sasl", "alice"))
	})
}

func TestWhatBecomesOfAClientThatFailsSASL(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		fail := func(s *harness.Server, want wire.Code) *client {
			c := connect(t, s.Addr)
			harness.WantIn(t, string(c.ok(wire.Req(wire.OpSASL, []byte{})).Data), `realm="zk-sasl-md5",nonce="`)
			if token := c.Want(want, wire.Req(wire.OpSASL, []byte(`username="alice"`))).Data; token != nil {
				t.Errorf("got the token %q", token)
			}
			return c
		}
		harness.WantNotIn(t, fail(serveDigest(t, kind, "allowSaslFailedClients=true"), wire.OK).ok(whoAmI).String(), "sasl")

		s := serveDigest(t, kind, "allowSaslFailedClients=true", "sessionRequireClientSASLAuth=true")
		if _, err := fail(s, wire.SessionClosedRequireAuth).Do(whoAmI); err == nil {
			t.Error("the connection stays open")
		}
		connect(t, s.Addr).Want(wire.SessionClosedRequireAuth, wire.Exists("/", false))
		harness.WantIn(t, kazooOwner(t, s.Addr, kazooDigest("alice", password)), "owner sasl: alice\n")
	})
}

func TestAJAASFileWithoutAServerSectionMeansNoSASL(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", digestLogin("Client", "alice", password)} {
		s := harness.Serve(t, harness.ZabKeeper, harness.Config{Flags: jaasFlags(t, text)})
		if token := connect(t, s.Addr).ok(wire.Req(wire.OpSASL, []byte{})).Data; token != nil {
			t.Errorf("got the token %q", token)
		}
	}
}

func TestKerberos(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		const service = "zookeeper/127.0.0.1"
		k := startKDC(t, service, "other/127.0.0.1", "alice", "hbase/region1")
		serve := func(settings ...string) string {
			return harness.Serve(t, kind, harness.Config{Settings: append(settings, saslProvider), Flags: k.flags(k.section("Server", service))}).Addr
		}
		java := func(addr, user, service string) string {
			return javaWhoAmI(t, addr, append(k.flags(k.section("Client", user)), "-Dzookeeper.server.principal="+service)...)
		}
		kazoo := func(addr, user, options string) string {
			return kazooOwner(t, addr, `{"sasl_options": {"mechanism": "GSSAPI"`+options+`}}`, append(k.env(), "KRB5_CLIENT_KTNAME="+k.keyTab(user))...)
		}
		addr := serve()
		harness.WantIn(t, java(addr, "hbase/region1", service), "sasl: hbase/region1@"+realm+"\n")
		harness.WantIn(t, java(addr, "alice", "other/127.0.0.1"), "AuthFailed")
		harness.WantIn(t, kazoo(addr, "alice", ""), "owner sasl: alice@"+realm+"\n")
		harness.WantIn(t, kazooOwner(t, addr, kazooDigest("alice", password)), kazooAuthFailed)

		// The keytab gains a new key, with which new tickets are encrypted.
		k.admin("ktadd", "-k", k.keyTab(service), "-e", "aes256-cts-hmac-sha384-192:normal", service)
		harness.WantIn(t, kazoo(addr, "alice", `, "mutual_auth": true`), "owner sasl: alice@"+realm+"\n")

		addr = serve("kerberos.removeHostFromPrincipal=true", "kerberos.removeRealmFromPrincipal=true",
			"security.auth_to_local=RULE:[2:$1-$2@$0](hbase-.*@"+realm+")s/-region([0-9])@.*/$1x/ DEFAULT")
		harness.WantIn(t, kazoo(addr, "hbase/region1", ""), "owner sasl: hbase1x\n")
		harness.WantIn(t, kazoo(addr, "alice", ""), "owner sasl: alice\n")
	})
}

func TestJAASFilesAsSitesHaveThem(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		const service = "zookeeper/127.0.0.1"
		k := startKDC(t, service, "other/127.0.0.1", "alice")
		for _, principal := range []string{"*", "ZooKeeper/127.0.0.1@" + realm} {
			s := harness.Serve(t, kind, harness.Config{Settings: []string{saslProvider}, Flags: k.flags(fmt.Sprintf(`/ One slash is enough.
Server { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true isInitiator=false keyTab=%q principal=%q; };
Tool { com.sun.security.auth.module.Krb5LoginModule required useTicketCache=true ticketCache="${java.io.tmpdir}/${java.version}"; };
`, k.keyTab(service), principal))})
			if kind != harness.ZabKeeper && principal == "*" {
				continue // Apache starts, and then offers only DIGEST-MD5.
			}
			for name, want := range map[string]string{"zookeeper": "owner sasl: alice@" + realm, "other": kazooAuthFailed} {
				harness.WantIn(t, kazooOwner(t, s.Addr, `{"sasl_options": {"mechanism": "GSSAPI", "service": "`+name+`"}}`,
					append(k.env(), "KRB5_CLIENT_KTNAME="+k.keyTab("alice"))...), want)
			}
		}
	})
}

func TestEnsembleNames(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		s := harness.Serve(t, kind, harness.Config{Settings: []string{
			"authProvider.e=org.apache.zookeeper.server.auth.EnsembleAuthenticationProvider", "ensembleAuthName=east, west",
		}})
		c := connect(t, s.Addr)
		c.ok(wire.Auth("ensemble", "west"), wire.Auth("ensemble", ""), whoAmI)
		if replies, err := c.Do(wire.Auth("ensemble", "north")); err == nil {
			t.Errorf("another ensemble's client gets %v", replies)
		}
		for _, name := range []string{"success", "skip", "fail"} {
			if n, err := s.Monitor("ensemble_auth_" + name); n != 1 {
				t.Errorf("ensemble_auth_%s is %v (%v)", name, n, err)
			}
		}
	})
}

// Debian builds the C client without TLS and SASL.
func TestTheCClientWithADigest(t *testing.T) {
	t.Parallel()
	_, err := harness.Debian("/usr/include/zookeeper/zookeeper.h", "libzookeeper-mt-dev")
	harness.Check(t, err)
	program := filepath.Join(t.TempDir(), "read")
	_, err = run("", nil, "gcc", "-Wall", "-Werror", "-o", program, "clients/read.c", "-lzookeeper_mt")
	harness.Check(t, err)
	s := harness.Serve(t, harness.ZabKeeper, harness.Config{Settings: []string{"enforce.auth.enabled=true", "enforce.auth.schemes=digest"}})
	connect(t, s.Addr).ok(wire.Auth("digest", "alice:"+password),
		wire.Req(wire.OpCreate, "/secret", []byte("42"), []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "auth"}}}, wire.Persistent))
	harness.WantIn(t, attempt(t, nil, program, s.Addr, "alice:"+password), "read: ok: 42\n")
	harness.WantIn(t, attempt(t, nil, program, s.Addr, "alice:wrong"), "read: not authenticated: \n")
}

func TestNoPasswordShows(t *testing.T) {
	t.Parallel()
	s := serveDigest(t, harness.ZabKeeper, slices.Concat(stores(t, "ssl.", "server.jks", "trust.jks"), stores(t, "ssl.quorum.", "server.jks", "trust.jks"),
		[]string{"client.portUnification=true", "audit.enable=true", "DigestAuthenticationProvider.superDigest=super:" + password, "ssl.keystore.pasword=" + password})...)
	kazooOwner(t, s.Addr, kazooDigest(password, "alice"))
	connect(t, s.Addr).ok(wire.Auth("digest", "alice:"+password), wire.Create("/a", nil, wire.Ephemeral),
		wire.Req(wire.OpSetACL, "/a", []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "digest", Name: "bob:" + password}}}, -1))
	for word := range strings.FieldsSeq("conf cons dump envi mntr srvr stat wchc") {
		answer, err := s.Word(word)
		harness.Check(t, err)
		harness.WantNotIn(t, answer, password)
	}
	for command := range strings.FieldsSeq("configuration connections environment initial_configuration system_properties monitor stats") {
		_, body := get(t, "http://"+s.AdminAddr+"/commands/"+command, nil, "")
		harness.WantIn(t, strings.ReplaceAll(body, " ", ""), `"error":null`)
		harness.WantNotIn(t, body, password)
	}
	awaitLogged(t, s, "operation=setAcl")
	harness.WantNotIn(t, s.Log(), password)
}
