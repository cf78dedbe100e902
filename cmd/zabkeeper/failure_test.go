package main

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/spf13/cobra"
)

// hide makes a znode that nobody may read, with a child.
func (r *rig) hide(path string) {
	r.create(path, "", 0)
	r.create(path+"/below", "", 0)
	_, err := r.conn.SetACL(path, zk.WorldACL(zk.PermDelete), -1)
	noError(r.t, err)
}

// failedAs checks the status, and that standard error is one object of JSON.
func failedAs(t *testing.T, got outcome, status int, code string) failure {
	t.Helper()
	f := parsed[failure](t, got.stderr)
	if got.status != status || f.Status != status || string(f.Code) != code || f.Error == "" {
		t.Errorf("want status %d and code %s, got %+v", status, code, got)
	}
	return f
}

// silentAddr takes connections and never answers.
func silentAddr(t *testing.T) string {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	return silent.Addr().String()
}

func TestEachCauseHasItsStatus(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.hide("/hidden")
	for _, line := range []string{"ls %s", "ls -R %s", "get %s", "stat %s", "set %s x", "create %s/x", "delete -r %s", "export %s"} {
		for path, want := range map[string]failure{"/missing": {Status: 3, Code: "no_node"}, "/hidden": {Status: 4, Code: "no_auth"}} {
			args := strings.Fields(fmt.Sprintf(line, path))
			same(t, r.ask("", args...).status, want.Status)
			failedAs(t, r.ask("", append(args, "--json")...), want.Status, string(want.Code))
		}
	}
	failedAs(t, zabkeeper(t, "", "export", "--json", "--from", r.data, "/missing"), 3, "no_node")
	failedAs(t, r.ask(`{"path":"/missing/x","acl":["world:anyone:r"]}`, "import", "--json", "-"), 3, "no_node")
	failedAs(t, r.ask("", "create", "--json", "/hidden"), 1, "node_exists")
	failedAs(t, r.ask("", "delete", "--json", "/hidden"), 1, "not_empty")
	failedAs(t, r.ask("", "set", "--json", "--version", "9", "/hidden/below", "x"), 1, "bad_version")
	failedAs(t, zabkeeper(t, "", "get", "--json", "-s", silentAddr(t), "--timeout", "20ms", "/"), 5, "unreachable")
}

func TestEveryCommandFailsInJSON(t *testing.T) {
	t.Parallel()
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if visit(cmd); cmd.Flags().Lookup("json") != nil {
				failedAs(t, zabkeeper(t, "", append(strings.Fields(cmd.CommandPath())[1:], "--no-such-flag", "--json")...), 2, "usage")
			}
		}
	}
	run([]string{"--version"}, func(root *cobra.Command) {
		root.SetOut(t.Output())
		visit(root)
	})
	missing := t.TempDir() + "/missing"
	failedAs(t, zabkeeper(t, "", "data", "verify", "--json=true", missing), 1, "failure")
	failedAs(t, zabkeeper(t, "", "check", "--json", missing), 1, "failure")
	failed(t, zabkeeper(t, "", "data", "verify", "--json=false", missing), "Error: ")
	failed(t, zabkeeper(t, "", "get", "--", "--json"), "Error: ")
}

func TestAWrongValueIsToldWhatItsFlagTakes(t *testing.T) {
	t.Parallel()
	failed(t, zabkeeper(t, "", "delete", "--version", "3.0", "/a"), "--version takes a whole number")
	failed(t, zabkeeper(t, "", "get", "--timeout", "5", "/a"), "--timeout takes a time with its unit")
}

func TestAWalkGoesOnPastWhatItMayNotRead(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.create("/app", "", 0)
	r.hide("/app/a")
	r.create("/app/b", "", 0)
	r.hide("/app/b/c")
	r.create("/app/b/d", "", 0)
	const listing = "/app\n/app/a\n/app/b\n/app/b/c\n/app/b/d\n"

	got := r.ask("", "ls", "-R", "/app")
	same(t, got.stdout, listing)
	same(t, got.status, 4)
	mentions(t, got.stderr, "/app/a: the ACL", "/app/b/c: the ACL")

	for _, args := range [][]string{{"ls", "-R"}, {"delete", "-r"}, {"export"}} {
		got = r.ask("", append(args, "--json", "/app")...)
		same(t, fmt.Sprint(failedAs(t, got, 4, "no_auth").Unreadable), "[/app/a /app/b/c]")
	}
	mentions(t, succeeded(t, r.ask(got.stdout, "import", "--to", "/copy", "-")), "Created 3 znodes")
	same(t, r.ask("", "ls", "-R", "/app").stdout, listing) // Nothing was deleted.
}
