package main

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/spf13/cobra"
)

const binaryData = "\x00\xff\x1b[2J\r\n\xc3"

func TestAZnodeFromCreateToDelete(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	same(t, r.ok("create", "--parents", "/app/ü/", "one"), "/app/ü\n")
	same(t, r.ok("get", "/app/ü"), "one")
	same(t, succeeded(t, r.ask(binaryData, "set", "--file", "-", "/app/ü")), "")
	same(t, r.ok("get", "/app/ü"), binaryData)
	same(t, string(parsed[struct {
		Data []byte `json:"data_base64"`
	}](t, r.ok("get", "--json", "/app/ü")).Data), binaryData)
	mentions(t, r.ok("stat", "/app/ü"), "version: 1\n", "mzxid: "+hexOf(r.stat("/app/ü").Mzxid), "acl: world:anyone:cdrwa")
	mentions(t, r.ok("set", "--json", "--version", "1", "/app/ü", ""), `"version":2`, `"data_length":0`)

	same(t, r.ok("create", "--sequential", "/app/job-"), "/app/job-0000000001\n")
	same(t, r.ok("create", "--sequential", "-p", "/app/q/"), "/app/q/0000000000\n")
	same(t, r.ok("ls", "/app"), "job-0000000001\nq\nü\n")
	same(t, r.ok("ls", "--json", "/app/ü"), "[]\n")
	same(t, r.ok("ls", "-R", "/app/q"), "/app/q\n/app/q/0000000000\n")

	for cause, args := range map[string][]string{
		"/app/ü: version conflict":             {"set", "--version", "0", "/app/ü", "x"},
		"version conflict":                     {"delete", "--version", "0", "/app/ü"},
		"/app: node has children":              {"delete", "/app"},
		"/app: node already exists":            {"create", "/app"},
		"parent of /no/x: node does not exist": {"create", "/no/x"},
		"/no: node does not exist":             {"stat", "/no"},
		"does not begin with /":                {"get", "app"},
		"U+000A":                               {"create", "/a\nb"},
		"give the data":                        {"set", "/app"},
		"scheme:id:perms":                      {"create", "--acl", "world:anyone:x", "/x"},
		"/ cannot be deleted":                  {"delete", "-r", "/"},
	} {
		failed(t, r.ask("", args...), cause)
	}
	failed(t, r.ask(strings.Repeat("x", 1<<20), "set", "-f", "-", "/app"), "jute.maxbuffer")
	same(t, r.ask("", "delete", "-r", "--version", "0", "/app").status, statusUsage)
	r.ok("delete", "-r", "/app")
	same(t, r.ok("ls", "/"), "zookeeper\n")
}

func TestCredentialsComeFromAFileOrTheEnvironment(t *testing.T) {
	r := startRig(t, "", "")
	file := saved(t, "\ufeffdigest:alice:s3:cret\r\n\r\n")
	r.ok("create", "--auth-file", file, "--acl", "auth::cdrwa", "/secret", "x")
	failed(t, r.ask("", "get", "/secret"), "ZABKEEPER_AUTH")
	t.Setenv("ZABKEEPER_AUTH", "digest:alice:s3:cret")
	t.Setenv("ZABKEEPER_SERVER", r.Addr())
	mentions(t, r.ok("stat", "/secret"), zk.DigestACL(zk.PermAll, "alice", "s3:cret")[0].ID)
	same(t, succeeds(t, "get", "/secret"), "x")

	t.Setenv("ZABKEEPER_AUTH", "hunter2")
	got := r.ask("", "get", "/secret")
	failed(t, got, "not digest:user:password")
	same(t, strings.Contains(got.stderr, "hunter2"), false)
}

func TestAServerThatNeverAnswersIsGivenUp(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	defer silent.Close()
	failed(t, zabkeeper(t, "", "ls", "-s", silent.Addr().String(), "--timeout", "50ms", "/"), "no session with")
	failed(t, zabkeeper(t, "", "ls", "-s", silent.Addr().String()+"/a//b", "/"), "chroot")
}

// watching runs the watch command, and returns its lines and its status.
func watching(r *rig, args ...string) (next func() string, status <-chan int) {
	out, in := io.Pipe()
	ended := make(chan int, 1)
	go func() {
		defer in.Close()
		ended <- run(append([]string{"watch", "-s", r.Addr()}, args...), func(root *cobra.Command) {
			root.SetContext(r.t.Context())
			root.SetOut(in)
			root.SetErr(r.t.Output())
		})
	}()
	lines := bufio.NewScanner(out)
	return func() string { lines.Scan(); return lines.Text() }, ended
}

func TestWatchFollowsAZnodeAcrossALostConnection(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	next, status := watching(r, "--count", "6", "/w")
	same(t, next(), "absent /w")
	for i, step := range [][]string{
		{"created", "create", "/w"}, {"changed", "set", "/w", "x"}, {"children", "create", "/w/a"},
		{"children", "delete", "/w/a"}, {"deleted", "delete", "/w"}, {"created", "create", "/w"},
	} {
		if i == 3 {
			r.CutConnections()
		}
		r.ok(step[1:]...)
		same(t, next(), step[0]+" /w")
	}
	same(t, <-status, 0)
}
