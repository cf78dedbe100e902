package main

import (
	"os"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func TestPathsAreRelativeToAChroot(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	inside := "--server=" + r.Addr() + "/apps/shop/"
	same(t, zabkeeper(t, "", "ls", inside, "/").status, statusNoNode)
	same(t, succeeds(t, "create", inside, "-p", "/zookeeper", "x"), "/zookeeper\n")
	same(t, succeeds(t, "create", inside, "--sequential", "/"), "/0000000001\n")
	same(t, r.ok("get", "/apps/shop/zookeeper"), "x")
	same(t, succeeds(t, "ls", inside, "-R", "/"), "/\n/0000000001\n/zookeeper\n")
	mentions(t, succeeds(t, "export", inside, "/"), `"path":"/zookeeper"`)
	failed(t, zabkeeper(t, "", "get", inside, "/no"), "Error: /no: node does not exist")
	mentions(t, succeeds(t, "probe", inside, "--duration", "1ms"), "No write was lost")
	mentions(t, succeeds(t, "status", inside), r.Addr())
	mentions(t, succeeds(t, "status", r.Addr()+"/apps"), r.Addr())
	succeeds(t, "whoami", inside)
	same(t, zabkeeper(t, "", "ls", inside, "--timeout", "0s", "/").status, statusUsage)
	for servers, cause := range map[string]string{
		r.Addr() + "/a," + r.Addr() + "/a": "write the chroot once", "http://" + r.Addr(): "is a URL", "/a": "name a server", r.Addr() + "/a/../b": "the chroot",
	} {
		failed(t, zabkeeper(t, "", "ls", "--server", servers, "/"), cause)
	}
}

func TestWatchFollowsASubtreeAndTellsOfAGap(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.create("/root", "", 0)
	next, status := watching(r, "-R", "--count", "6", "-s", r.Addr()+"/root", "/w")
	same(t, next(), "absent /w")
	r.ok("create", "/root/wide")
	r.ok("create", "-p", "/root/w/a\u202e")
	r.ok("set", "/root/w", "x")
	for _, want := range []string{"created /w", `created "/w/a\u202e"`, "changed /w"} {
		same(t, next(), want)
	}
	r.CutConnections()
	same(t, next(), "missed /w")
	r.ok("delete", "-r", "/root/w")
	same(t, next(), `deleted "/w/a\u202e"`)
	same(t, next(), "deleted /w")
	same(t, <-status, 0)
}

func TestASASLUserComesFromALineOrFromJAAS(t *testing.T) {
	const module = " { org.apache.zookeeper.server.auth.DigestLoginModule required "
	jaas := func(text string) string { return "-Djava.security.auth.login.config=" + saved(t, text) }
	serverFile := jaas("Server" + module + `user_alice="hunter2"; };`)
	s := servertest.Start(t, serverFile, "sessionRequireClientSASLAuth=true", "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
	t.Setenv(serverVariable, s.Addr())
	client := func(section, password string) string {
		return jaas("\ufeff// A comment.\r\n" + section + module + "\r\n username=alice password=\"" + password + "\"; };\r\n")
	}
	const refused, anonymous = "cannot log in to", "the server requires"
	for _, c := range []struct{ auth, flags, shared, failure string }{
		{auth: "# A comment.\r\nsasl:alice:hunter2\r\ndigest:bob:x"},
		{flags: client("Client", "hunter2")},
		{shared: client("Client", "${pw}") + " -Dpw=hunter2"},
		{flags: client("Tool", "hunter2") + " -Dzookeeper.sasl.clientconfig=Tool"},
		{auth: "sasl:alice:hunter2", flags: client("Client", "wrong")},
		{auth: "sasl:alice:hunter23", failure: refused},
		{auth: "sasl:hunter2:alice", failure: refused},
		{failure: anonymous},
		{flags: serverFile, failure: anonymous},
		{shared: serverFile + ".missing", failure: anonymous},
		{flags: client("Client", "hunter2") + " -Dzookeeper.sasl.client=false", failure: anonymous},
		{flags: jaas(""), failure: "no JAAS section is named Client"},
		{flags: serverFile + ".missing", failure: "no such file"},
		{flags: client("client", "hunter2"), failure: `no JAAS section is named Client; the file has "client"`},
		{flags: jaas("Client" + module + "password=hunter2 };"), failure: "file:1: expected"},
		{auth: "sasl:alice:hunter2\nkerberos", failure: "only once"},
		{auth: "kerberos:alice:hunter2", failure: "the path of a keytab"},
	} {
		t.Setenv("ZABKEEPER_AUTH", c.auth)
		t.Setenv("CLIENT_JVMFLAGS", c.flags)
		t.Setenv("JVMFLAGS", c.shared)
		for _, got := range []outcome{zabkeeper(t, "", "ls", "/"), zabkeeper(t, "", "whoami")} {
			if (got.status == 0) != (c.failure == "") || !strings.Contains(got.stderr, c.failure) || strings.Contains(got.stderr, "hunter2") {
				t.Errorf("%+v gives %+v", c, got)
			}
		}
	}

	t.Setenv("ZABKEEPER_AUTH", "sasl:alice:hunter2")
	without := startRig(t, "", "")
	failedWith(t, without.ask("", "ls", "/"), statusNoAuth, "has no SASL")
	failedWith(t, without.ask("", "whoami"), statusNoAuth, "has no SASL")

	// The login is repeated on a new connection.
	next, status := watching(&rig{Server: s, t: t}, "--count", "1", "/w")
	same(t, next(), "absent /w")
	s.CutConnections()
	succeeds(t, "create", "--acl", "sasl:alice:r", "/w")
	same(t, next(), "created /w")
	same(t, <-status, 0)
}

func TestATicketCacheThatCannotBeUsedSaysWhy(t *testing.T) {
	t.Setenv("ZABKEEPER_AUTH", "kerberos")
	t.Setenv("KRB5_CONFIG", os.DevNull)
	addr := silentAddr(t)
	for cache, cause := range map[string]string{
		"KEYRING:persistent:1000": "is not a file", t.TempDir() + "/missing": "no ticket cache",
		saved(t, ""): "damaged", "FILE:" + saved(t, "\x05\x04\x00\x0c\x00"): "damaged",
	} {
		t.Setenv("KRB5CCNAME", cache)
		failedWith(t, zabkeeper(t, "", "ls", "-s", addr, "/"), statusNoAuth, cause)
	}
}
