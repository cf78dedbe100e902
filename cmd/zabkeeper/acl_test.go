package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/acl"
)

func TestAnACLIsNotSetSoThatItShutsTheCallerOut(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	alice := "--auth-file=" + saved(t, "digest:alice:s3cret")
	entry := "digest:" + zk.DigestACL(zk.PermAll, "alice", "s3cret")[0].ID + ":cdrwa"
	r.create("/a", "", 0)
	for _, list := range []string{entry, "world:anyone:cdrw", "ip:10.0.0.0/8:cdrwa", "ip:127.0.0.1:rw," + entry} {
		failed(t, r.ask("", "acl", "set", "/a", list), "could not change it again")
	}
	failed(t, r.ask("", "acl", "set", "/a", "auth::cdrwa"), "you have not logged in")
	got := r.ask("", "acl", "set", "--force", "/a", "digest:alice:s3cret:cdrwa")
	failedWith(t, got, statusUsage, "not a password")
	same(t, strings.Contains(got.stderr, "s3cret"), false)
	failedAs(t, r.ask("", "acl", "set", "--json", "--version", "3", "/a", "world:anyone:ra"), 1, "bad_version")
	mentions(t, r.ok("acl", "get", "--json", "/a"), `"acl":["world:anyone:cdrwa"],"aversion":0`)

	mentions(t, r.ok("acl", "set", "/a", "ip:127.0.0.0/8:ra"), "Changed /a, which had world:anyone:cdrwa")
	r.ok("acl", "set", alice, "/a", entry+", world:anyone:r")
	mentions(t, r.ok("acl", "get", "/a"), "digest  alice:x  cdrwa\nworld   anyone   r\n", "An x stands for")
	failedAs(t, r.ask("", "acl", "set", "--json", "/a", "world:anyone:cdrwa"), 4, "no_auth")
	r.ok("acl", "set", alice, "--force", "/a", "world:anyone:r")
	failedAs(t, r.ask("", "acl", "set", alice, "--json", "--force", "/a", entry), 4, "no_auth")
}

func TestASubtreeGetsItsACLWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "", "DigestAuthenticationProvider.superDigest="+zk.DigestACL(0, "super", "pw")[0].ID)
	super := "--auth-file=" + saved(t, "digest:super:pw")
	r.ok("create", "-p", "/app/a/deep")
	r.ok("create", "--acl", "world:anyone:r", "/app/b")
	r.hide("/app/c")
	before := r.ok("acl", "get", super, "-R", "/")
	mentions(t, before, "/app/c/below  world:anyone:cdrwa\n")
	partial := r.ask("", "acl", "get", "-R", "--json", "/app")
	same(t, fmt.Sprint(failedAs(t, partial, 4, "no_auth").Unreadable), "[/app/c]")
	same(t, strings.Count(partial.stdout, "\n"), 4)

	failed(t, r.ask("", "acl", "set", "-R", "/app", "world:anyone:a"), "nothing was changed")
	mentions(t, r.ok("acl", "set", super, "-R", "--dry-run", "/app", "world:anyone:r"), "Would change /app/a/deep, which had", "5 znodes; 1 had it")
	same(t, r.ok("acl", "get", super, "-R", "/"), before)
	r.ok("acl", "set", super, "/app/c", "world:anyone:cdrwa")
	failed(t, r.ask("", "acl", "set", "-R", "/app", "world:anyone:a"), "lack the admin permission on /app/b")

	// The new ACL forbids listing. The run breaks off at /app/b, and the znodes that are left can still be reached.
	failed(t, r.ask("", "acl", "set", "-R", "--force", "/app", "world:anyone:a"), "of 6 znodes: /app/b")
	mentions(t, r.ok("acl", "get", "--json", "/app"), "world:anyone:cdrwa")
	mentions(t, r.ok("acl", "get", "--json", "/app/a/deep"), `"world:anyone:a"`)

	r.ok("acl", "set", super, "-R", "/", "world:anyone:cdrwa")
	mentions(t, r.ok("acl", "get", "--json", "/zookeeper/config"), `["world:anyone:r"]`)
	failed(t, r.ask("", "acl", "set", super, "-R", "/zookeeper", "world:anyone:cdrwa"), "everyone could be an administrator")
}

func TestACertificatesNameMayHaveCommasInAnACL(t *testing.T) {
	t.Parallel()
	list, err := acl.Parse("x509:CN=app,OU=a:b,O=Shop:rw,world:anyone:r")
	noError(t, err)
	same(t, fmt.Sprint(list), "[x509:CN=app,OU=a:b,O=Shop:rw world:anyone:r]")
	for _, text := range []string{"", "world:anyone:r,", "world:anyone,ip:10.0.0.1:r", "x509:CN=app,O=Shop", "digest:alice:x:r"} {
		if list, err := acl.Parse(text); err == nil {
			t.Errorf("%q is taken for %v", text, list)
		}
	}
}

func TestTheAdviceOnBecomingAnAdministratorWorks(t *testing.T) {
	t.Parallel()
	for _, alg := range []string{"SHA1", "SHA3-256"} {
		digest := succeeded(t, zabkeeper(t, "\ufeffpä:ss word\r\n", "digest", "--digest-alg", alg, "super"))
		r := startRig(t, "", "", "DigestAuthenticationProvider.superDigest="+strings.TrimSuffix(digest, "\n"), "DigestAuthenticationProvider.digestAlg="+alg)
		mentions(t, r.ok("whoami", "--auth-file", saved(t, "digest:super:pä:ss word")), "and an administrator")
	}
	same(t, succeeded(t, zabkeeper(t, "secret", "digest", "super")), zk.DigestACL(0, "super", "secret")[0].ID+"\n")
	for input, cause := range map[string]string{"\n": "empty", "one\ntwo\n": "one line", "blank \n": "ends in a blank", "\xe4": "UTF-8"} {
		failed(t, zabkeeper(t, input, "digest", "super"), cause)
	}
	got := zabkeeper(t, "", "digest", "super:hunter2")
	failedWith(t, got, statusUsage, "only the user's name")
	same(t, strings.Contains(got.stderr, "hunter2"), false)
}
