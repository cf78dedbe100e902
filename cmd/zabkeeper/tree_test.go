package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
)

// reversed is a name with a mark that makes a terminal show the rest of the line backwards.
const reversed = "x\u202ey"

// makeApp makes the subtree /app, which has an ephemeral.
func (r *rig) makeApp() {
	r.create("/app", "", 0)
	r.create("/app/a", "one\ntwo\n", 0)
	r.create("/app/a/lock-", "me", zk.FlagEphemeral|zk.FlagSequence)
	r.create("/app/a b", binaryData, 0)
	r.create("/app/"+reversed, strings.Repeat("x", 2048), 0)
}

func TestTreeAndLsShowASubtree(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.makeApp()
	same(t, r.ok("tree", "/app"), `/app
├── a  (8 bytes)
│   └── lock-0000000000  (2 bytes, ephemeral of `+hexOf(r.conn.SessionID())+`)
├── a b  (9 bytes)
└── "x\u202ey"  (2048 bytes)

5 znodes, 1 ephemeral, 2067 bytes of data
`)
	mentions(t, r.ok("tree", "--depth", "1", "--data", "/app"), `a  (8 bytes, 1 more below)  "one\ntwo\n"`, `\x1b[2J`, `xx"...`, "4 znodes")
	mentions(t, r.ok("tree"), "└── zookeeper")
	mentions(t, r.ok("tree", "--json", "/app"), `{"path":"/app/x\u202ey","stat":{`)
	mentions(t, r.ok("ls", "-l", "/app/a"), "OWNER", hexOf(r.conn.SessionID()), "world:anyone:cdrwa  lock-0000000000\n")
	same(t, r.ok("ls", "-l", "--json", "/app/a b"), "[]\n")
	for _, line := range []string{"ls /app", "ls -lR /app", "ls --json /app", "find /app", "export /app", "get /app/" + reversed + "/no", "delete -r --dry-run /app"} {
		got := r.ask("", strings.Fields(line)...)
		mentions(t, got.stdout+got.stderr, `x\u202ey`)
		same(t, strings.Contains(got.stdout+got.stderr, reversed), false)
	}

	r.hide("/app/hidden")
	mentions(t, r.ask("", "tree", "/app").stdout, "hidden  (unreadable)", "6 znodes")
	got := r.ask("", "ls", "-l", "--json", "/app")
	same(t, failedAs(t, got, 4, "no_auth").Unreadable[0], "/app/hidden")
	rows := parsed[[]struct{ Unreadable bool }](t, got.stdout)
	same(t, fmt.Sprint(rows), "[{false} {false} {true} {false}]")
	same(t, r.ask("", "tree", "/none").status, statusNoNode)
}

func TestAWalkKeepsItsOrderWhateverTheShape(t *testing.T) {
	t.Parallel()
	r, random := startRig(t, "", ""), rand.New(rand.NewPCG(1, 2))
	paths := []string{"/t"}
	for i := range 3000 { // That is several times what a walk reads ahead.
		parent := paths[[]int{0, i, random.IntN(i + 1)}[random.IntN(3)]]
		paths = append(paths, fmt.Sprint(parent, "/", i))
	}
	var creates []any
	for _, path := range paths {
		creates = append(creates, &zk.CreateRequest{Path: path, Acl: zk.WorldACL(zk.PermAll)})
	}
	_, err := r.conn.Multi(creates...)
	noError(t, err)
	slices.SortFunc(paths, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
	same(t, slices.Equal(parsed[[]string](t, r.ok("ls", "-R", "--json", "/t")), paths), true)
}

func TestFindAppliesEveryTest(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.makeApp()
	const lock, big = "/app/a/lock-0000000000\n", `"/app/x\u202ey"` + "\n"
	for flags, want := range map[string]string{
		"--name a*": "/app\n/app/a\n/app/a b\n", "--name a* --min-depth 1 --size -9": "/app/a\n", "--regex /a/": lock,
		"--data (?m)^two$": "/app/a\n", "--kind ephemeral": lock, "--kind sequential": lock, "--kind persistent --min-depth 2": "",
		"--owner " + hexOf(r.conn.SessionID()): lock, "--owner 0x1": "", "--size 0": "/app\n", "--size +1k --size -0.5M": big, "--size 2K": big,
		"--modified +1d": "", "--created +1h": "", "--modified -1h --created -1.5d --max-depth 0": "/app\n",
	} {
		if got := r.ok(append([]string{"find", "/app"}, strings.Fields(flags)...)...); got != want {
			t.Errorf("%s finds %q, want %q", flags, got, want)
		}
	}
	for _, flag := range []string{"--name=[", "--name=a/b", "--data=(", "--kind=ttl", "--owner=12", "--size=big", "--size=+-1", "--modified=1h", "--created=+9999999d", "--max-depth=-1"} {
		same(t, r.ask("", "find", flag).status, statusUsage)
	}
	r.hide("/app/hidden")
	got := r.ask("", "find", "--size", "0", "/app")
	same(t, got.stdout, "/app\n")
	same(t, got.status, statusNoAuth)
}

func TestACopyEqualsItsSource(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.makeApp()
	_, err := r.conn.Create("/app/null", nil, 0, zk.WorldACL(zk.PermRead))
	noError(t, err)
	same(t, r.ok("cp", "-r", "/app", "/copy"), "Created 5 znodes, overwrote 0, and kept 0 that existed.\nLeft out 1 ephemeral.\n")
	same(t, r.ok("diff", "/app", "/copy"), "")
	same(t, r.ask("", "diff", "--ephemerals", "/app", "/copy"), outcome{1, "Only in the first:  /app/a/lock-0000000000\n", ""})

	r.ok("set", "/copy/a", "one\n\x1b\n")
	mentions(t, r.ask("", "diff", "/app/a", "/copy/a").stdout, `+(6 bytes, not text) "one\n\x1b\n"`)
	r.ok("set", "/copy/a", "one\n"+reversed+"\n")
	r.ok("delete", "/copy/null")
	r.ok("create", "/copy/null")
	r.ok("create", "-p", "/copy/a/b/c")
	same(t, r.ask("", "diff", "/app", "/copy"), outcome{1, `Differs in data:    /app/a
  @@ -1,2 +1,2 @@
   one
  -two
  +"x\u202ey"
Only in the second: /copy/a/b
Only in the second: /copy/a/b/c
Differs in data:    /app/null
  -(null)
  +(empty)
Differs in acl:     /app/null
  -world:anyone:r
  +world:anyone:cdrwa
`, ""})
	got := r.ask("", "diff", "--json", "--brief", "--ignore-acl", "/app/null", "/copy/null")
	failedAs(t, got, 1, "different")
	same(t, got.stdout, `{"differs":["data"],"first":{"path":"/app/null"},"second":{"path":"/copy/null"}}`+"\n")
	failedAs(t, r.ask("", "diff", "--json", "/app", "/none"), 3, "no_node")
	failedAs(t, r.ask("", "diff", "--json", "--to-auth-file", "/no/such/file", "/app", "/app"), 2, "not_compared")

	for cause, line := range map[string]string{
		"--overwrite or --keep-existing": "-r /app /copy", "give -r": "/app /new", "--parents": "-r /app /new/er", "same znode": "-r /app /app/",
		"is ephemeral": "/app/a/lock-0000000000 /new", "invalid ACL": "-r --acl auth::cdrwa /app /new", "--to-server": "--to-server= /app/null /new",
	} {
		failed(t, r.ask("", strings.Fields("cp "+line)...), cause)
	}
	same(t, r.ok("ls"), "app\ncopy\nzookeeper\n")
	mentions(t, r.ok("cp", "-r", "--keep-existing", "/app", "/copy"), "kept 5")
	mentions(t, r.ok("cp", "-r", "--overwrite", "/app", "/copy"), "overwrote 5")
	same(t, r.ask("", "diff", "/app", "/copy").stdout, "Only in the second: /copy/a/b\nOnly in the second: /copy/a/b/c\n")
	mentions(t, r.ok("cp", "-rp", "/app", "/app/in/side"), "Created 6 znodes")

	r.hide("/app/in/hidden")
	failed(t, r.ask("", "cp", "-r", "/app/in", "/part"), "nothing was copied")
	got = r.ask("", "cp", "-r", "--skip-unreadable", "/app/in", "/part")
	mentions(t, got.stdout, "Created 6 znodes")
	same(t, got.status, statusNoAuth)
	r.ok("create", "-p", "/part/hidden/unknown")
	got = r.ask("", "diff", "--json", "/part", "/app/in")
	same(t, failedAs(t, got, 4, "no_auth").Unreadable[0], "/app/in/hidden")
	same(t, got.stdout, "")
}

func TestASecondEnsembleGetsNoPasswordUnasked(t *testing.T) {
	t.Parallel()
	first, second := startRig(t, "", ""), startRig(t, "", "")
	alice, bob, to := "--auth-file="+saved(t, "digest:alice:a"), "--to-auth-file="+saved(t, "digest:bob:b"), "--to-server="+second.Addr()+"/new/root"
	first.ok("create", alice, "-p", "--acl", "auth::cdrwa", "/app/key", "secret")
	same(t, first.ok("cp", "-rp", "--dry-run", alice, to, "/app", "/"), "Would create /\nWould create /key\n"+
		"Would create 3 znodes, overwrite 0, and keep 0 that exist.\nWarning: it would also create /new, which is above the chroot\n")
	first.ok("cp", "-rp", alice, to, "/app", "/")
	same(t, second.ok("get", alice, "/new/root/key"), "secret")
	failed(t, first.ask("", "diff", alice, to, "/app", "/"), "--same-auth")
	failed(t, first.ask("", "diff", alice, to, bob, "/app", "/"), "does not allow")
	first.ok("diff", alice, to, "--same-auth", "/app", "/")

	first.ok("cp", "-r", alice, "--to-server", second.Addr(), bob, "--acl", "auth::cdrwa", "/app", "/bobs")
	got := first.ask("", "diff", alice, "--to-server", second.Addr(), bob, "/app/key", "/bobs/key")
	same(t, regexp.MustCompile(`^Differs in acl: .*\n  -digest:alice:\S*\n  \+digest:bob:[^,]*\n$`).MatchString(got.stdout), true)
}

func TestADryRunChangesNothing(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.makeApp()
	exported := r.ok("export", "/app/a")
	before := r.ok("tree", "--json")
	for line, want := range map[string]string{
		"delete -r /app/a":               "Would delete /app/a\nWould delete /app/a/lock-0000000000\nWould delete 2 znodes.\n",
		"delete --json /app/" + reversed: `{"dry_run":true,"writes":[{"action":"delete","path":"/app/x\u202ey"}]}` + "\n",
		"set --version 0 /app on":        "Would overwrite /app\n  -(empty)\n  +on\n",
		"import --overwrite -":           "Would overwrite /app/a\nWould create 0 znodes, overwrite 1, and keep 0 that exist.\n",
		"import --json -":                `{"created":0,"overwritten":0,"kept":1,"dry_run":true,"writes":[]}` + "\n",
		"cp -rp /app/a /b/c":             "Would create /b\nWould create /b/c\nWould create 2 znodes, overwrite 0, and keep 0 that exist.\nLeft out 1 ephemeral.\n",
	} {
		same(t, succeeded(t, r.ask(exported, strings.Fields(line+" --dry-run")...)), want)
	}
	for line, code := range map[string]string{
		"delete /app": "not_empty", "delete --version 1 /app/a": "bad_version", "set --version 1 /app x": "bad_version", "delete -r /": "failure", "cp -r /app /app/a": "node_exists",
	} {
		failedAs(t, r.ask("", strings.Fields(line+" --dry-run --json")...), 1, code)
	}
	same(t, r.ok("tree", "--json"), before)

	r.Stop()
	defer unchanged(t, r.data)()
	mentions(t, succeeds(t, "restore", "--dry-run", "--replace", r.data, r.data), "would have", "Would move aside")
	mentions(t, succeeds(t, "restore", "--dry-run", "--json", r.data, r.data+"/new"), `"dry_run":true`)
}
