//go:build conformance

package security

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// This file tests how the zabkeeper command logs in.

// A commandUser is the environment in which commands run.
type commandUser struct {
	t   *testing.T
	env []string
}

func commandsAs(t *testing.T, server, auth string, jvmFlags ...string) commandUser {
	return commandUser{t, []string{"ZABKEEPER_SERVER=" + server, "ZABKEEPER_AUTH=" + auth, "CLIENT_JVMFLAGS=" + strings.Join(jvmFlags, " ")}}
}

func (u commandUser) with(env ...string) commandUser {
	return commandUser{u.t, slices.Concat(u.env, env)}
}

func (u commandUser) try(line string) (string, error) {
	u.t.Helper()
	binary, err := harness.Binary()
	harness.Check(u.t, err)
	said, err := run("", u.env, append([]string{binary}, strings.Fields(line)...)...)
	harness.WantNotIn(u.t, said, password)
	return said, err
}

func (u commandUser) says(line string, parts ...string) {
	u.t.Helper()
	said, err := u.try(line)
	harness.Check(u.t, err)
	harness.WantIn(u.t, said, parts...)
}

func (u commandUser) isRefused(line string, parts ...string) {
	u.t.Helper()
	said, _ := u.try(line + " --json")
	harness.WantIn(u.t, said, append(parts, `"code":"no_auth","status":4`)...)
}

// owns checks the identity that a server gives to the user's sessions.
func (u commandUser) owns(id string) {
	u.t.Helper()
	path, err := u.try("create --sequential --acl auth::cdrwa /owned-")
	harness.Check(u.t, err)
	u.says("acl get --json "+path, `"acl":["`+id+`:cdrwa"]`)
}

func TestTheCommandsLogInWithDigestMD5(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, harness.Config{
		Settings: []string{saslProvider, "superUser.1=root", "sessionRequireClientSASLAuth=true", "4lw.commands.whitelist=srvr,mntr"},
		Flags:    jaasFlags(t, digestSection("Server", `user_alice="`+password+`" user_root="`+password+`" user_zoë="é€"`)),
	}, harness.ZabKeeper, harness.Apache39, harness.ZabKeeper)
	for _, s := range e[:2] { // From Apache's address, whoami reads the membership in a session, and goes on to ZabKeeper.
		alice := commandsAs(t, s.Addr, "sasl:alice:"+password)
		alice.owns("sasl:alice")
		alice.says("whoami", "alice", "no administrator")
		alice.says("status", e[0].Addr, e[1].Addr, e[2].Addr)
		alice.says("probe --duration 1ms", "No write was lost")
		commandsAs(t, s.Addr, "sasl:zoë:é€").owns("sasl:zoë")
		commandsAs(t, s.Addr, "", jaasFlags(t, digestLogin("Client", "root", password))...).says("whoami", "root", "and an administrator")
		commandsAs(t, s.Addr, "sasl:alice:"+password+"x").isRefused("ls /", "cannot log in to "+s.Addr, "password may be wrong")
		commandsAs(t, s.Addr, "sasl:alice:"+password+"x").isRefused("whoami", "cannot log in to "+s.Addr)
		commandsAs(t, s.Addr, "").isRefused("ls /", "the server requires authentication")
	}
	alice := commandsAs(t, e[0].Addr, "sasl:alice:"+password)
	alice.says("create --acl auth::cdrwa /original secret")
	to := " --to-server " + e[1].Addr + " /original /copy"
	jaas := jaasFlags(t, digestLogin("Client", "alice", password))
	// The second ensemble is not sent the first one's JAAS user unasked.
	commandsAs(t, e[0].Addr, "", jaas...).isRefused("cp --to-auth-file "+write(t, "auth", "digest:bob:x")+to, "the server requires authentication")
	alice.says("cp --to-auth-file " + write(t, "auth", "sasl:root:"+password) + to)
	alice.says("diff --same-auth" + to)
	alice.with("ZABKEEPER_TO_JVMFLAGS=" + jaas[0]).says("diff" + to)
	commandsAs(t, e[1].Addr, "sasl:root:"+password).says("backup "+filepath.Join(t.TempDir(), "backup"), "verified")
}

func TestTheCommandsLogInWithKerberos(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		const service = "zookeeper/127.0.0.1"
		k := startKDC(t, service, "other/127.0.0.1", "alice", "ops/host1")
		s := harness.Serve(t, kind, harness.Config{
			Settings: []string{saslProvider, "superUser.1=ops/host1@" + realm, "sessionRequireClientSASLAuth=true"},
			Flags:    k.flags(k.section("Server", service)),
		})
		cache := filepath.Join(t.TempDir(), "cache")
		as := func(auth string, flags ...string) commandUser {
			return commandsAs(t, s.Addr, auth, flags...).with("KRB5_CONFIG="+k.conf, "KRB5CCNAME=FILE:"+cache)
		}
		alice, ops := "sasl:alice@"+realm, "sasl:ops/host1@"+realm
		as("kerberos:alice:" + k.keyTab("alice")).owns(alice)
		as("kerberos::" + k.keyTab("ops/host1")).owns(ops)
		as("", append(k.flags(k.section("Client", "ops/host1")), "-Dzookeeper.server.principal="+service+"@"+realm)...).with("KRB5_CONFIG=").owns(ops)

		as("kerberos").isRefused("ls /", "run kinit")
		kinit, err := harness.Debian("kinit", "krb5-user")
		harness.Check(t, err)
		k.run(kinit, "-c", cache, "-k", "-t", k.keyTab("alice"), "alice")
		as("kerberos").owns(alice)
		as("", jaasFlags(t, "Client { com.sun.security.auth.module.Krb5LoginModule required useTicketCache=true; };")...).owns(alice)
		as("kerberos:bob").isRefused("ls /", "those of", "alice@"+realm)
		if kind == harness.ZabKeeper {
			as("kerberos").says("whoami", "alice@"+realm, "no administrator")
			as("kerberos::"+k.keyTab("ops/host1")).says("whoami", "and an administrator")
		}

		as("kerberos", "-Dzookeeper.sasl.client.username=other").isRefused("ls /", "the server refuses it")
		as("kerberos", "-Dzookeeper.sasl.client.username=nobody").isRefused("ls /", "no ticket to nobody/", "-Dzookeeper.server.principal")
		as("kerberos:bob:"+k.keyTab("alice")).isRefused("ls /", "must be one of", "alice@"+realm)
		as("sasl:alice:"+password).isRefused("ls /", "the other mechanism")
		stale := write(t, "stale.keytab", harness.ReadFile(t, k.keyTab("alice")))
		k.admin("ktadd", "-k", filepath.Join(t.TempDir(), "new.keytab"), "alice")
		as("kerberos:alice:"+stale).isRefused("ls /", "no ticket to")
		harness.Check(t, os.Truncate(cache, 100))
		as("kerberos").isRefused("ls /", "damaged")
	})
}

func TestTheCommandsLogInWithACertificate(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		_, addr := serveTLS(t, kind, "server.p12", "trust.p12", "X509AuthenticationProvider.superUser=CN=root")
		as := func(name, auth string) commandUser {
			var flags []string
			for _, setting := range stores(t, "ssl.", name+".plain.pem", "trust.p12") {
				flags = append(flags, "-Dzookeeper."+setting)
			}
			return commandsAs(t, addr, auth, flags...)
		}
		alice, root := as("alice", ""), as("root", "")
		alice.says("create --tls /a")
		alice.says("acl set --tls /a x509:CN=alice,O=Example:cdrwa")
		as("renewed", "").isRefused("get --tls /a")
		root.says("acl set --tls /a world:anyone:r", "which had x509:CN=alice,O=Example:cdrwa")
		as("alice", "sasl:alice:"+password).isRefused("ls --tls /", "the server has no SASL")
		if kind == harness.ZabKeeper {
			alice.says("whoami --tls", "CN=alice,O=Example", "no administrator")
			root.says("whoami --tls", "and an administrator")
		} else {
			said, _ := alice.try("whoami --tls")
			harness.WantIn(t, said, "it is Apache")
		}
	})
}
