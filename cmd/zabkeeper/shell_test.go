package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAScriptRunsInOneSessionUntilALineFails(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	script := "\ufeff# A comment.\r\n\r\n" + `create -p "app/a b" 'it is "so"'
cd app  # Paths are relative from here on.
create --ephemeral --sequential ./
find --kind ephemeral
cd 'a b'
get .
cd -
cp "a b" ../copy
ls
cd
pwd
get copy/none
create /too-late
`
	same(t, r.ask(script, "shell"), outcome{statusNoNode, "/app/a b\n/app/0000000001\n/app/0000000001\n" + `it is "so"` +
		"Created 1 znode, overwrote 0, and kept 0 that existed.\n0000000001\na b\n/\n", "Error: line 14: /copy/none: node does not exist\n"})
	same(t, r.ok("ls", "-R", "/app"), "/app\n/app/a b\n")
	same(t, r.ask("exit\nwrong", "shell"), outcome{})
	mentions(t, succeeded(t, r.ask("cd /copy\nimport --dry-run --to x "+saved(t, r.ok("export", "/copy")), "shell")), "Would create /copy/x\n")

	for line, status := range map[string]int{
		"serve": 2, "shell": 2, "data purge x": 2, "ls -s " + r.Addr(): 2, "get 'a": 2, "delete": 2, "delete -r ''": 2, "create /a >b": 2,
		"cd none": 3, "set -f - /copy": 1, "diff /app /copy": 1,
	} {
		got := r.ask("pwd\n"+line+"\npwd", "shell", "--json")
		same(t, got.status, status)
		same(t, parsed[failure](t, got.stderr).Line, 2)
		same(t, strings.Count(got.stdout, `{"path":"/"}`), 1)
	}
	failed(t, r.ask("", "create", "--ephemeral", "/e"), "zabkeeper shell")
	same(t, succeeded(t, zabkeeper(t, "cd ../..\nls", "shell", "-s", r.Addr()+"/app")), "a b\n")
}

func TestOtherCommandsTakeTheShellsPathAndIdentity(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.ok("create", "-p", "/app/a/b")
	login, typed, err := os.Pipe()
	noError(t, err)
	defer login.Close()
	fmt.Fprintln(typed, "digest:alice:secret")
	typed.Close()
	shell := []string{"shell", "--json", fmt.Sprint("--auth-file=/dev/fd/", login.Fd())}
	lines := strings.Split(succeeded(t, r.ask("cd app/a\nwhoami\nacl get b\ndu\nhistory ./b\ncreate -e b/e\nowner b/e\nstatus", shell...)), "\n")
	for i, want := range []string{"alice", "world:anyone", `"/app/a"`, `"/app/a/b"`, `"/app/a/b/e"`, `"/app/a/b/e"`, "standalone"} {
		mentions(t, lines[i], want)
	}
}

func TestAScriptOutlastsItsConnectionButNotItsEphemerals(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	in, script := io.Pipe()
	printed, out := io.Pipe()
	defer script.Close()
	status := make(chan int, 1)
	go func() {
		defer out.Close()
		status <- run([]string{"shell", "-s", r.Addr(), "--timeout", "1m"}, func(root *cobra.Command) {
			root.SetIn(in)
			root.SetOut(out)
			root.SetErr(out)
		})
	}()
	lines := bufio.NewScanner(printed)
	answer := func(line string) string {
		fmt.Fprintln(script, line)
		lines.Scan()
		return lines.Text()
	}
	same(t, answer("create -e /lock"), "/lock")
	session := r.stat("/lock").EphemeralOwner
	r.CutConnections()
	same(t, answer("find --kind ephemeral"), "/lock")
	r.ExpireSession(session)
	r.ok("create", "/after-the-expiry") // The rig's own connection was cut too, and may not be back.
	mentions(t, answer("pwd"), "line 3: the session has expired")
	same(t, <-status, statusUnreachable)
}

func TestTheHistoryFileGetsNoSecret(t *testing.T) {
	t.Parallel()
	sh := &shellState{cmd: shellCommand(), dir: "/"}
	for line, want := range map[string]string{
		"ls -l 'a b'": "ls -l 'a b'", "set --version 1 'a b' hunter2": `set --version=1 "a b"`, "create /a hunter2 more": "create /a",
		"set /a hunter2 --dry-run": "set --dry-run=true /a", "create -e --acl ip:::1:r /a hunter2": "create --acl=ip:::1:r --ephemeral=true /a",
		"set -f file /a": "set -f file /a",
		"hunter2":        "", " get /a": "", "set /a 'hunter2": "", "set /a -hunter2": "", "find --data hunter2": "", "digest alice:hunter2": "",
		"create --acl digest:alice:hunter2:r /a": "", "addauth digest alice:hunter2": "",
	} {
		same(t, sh.withoutSecrets(line), want)
	}
}

// A command whose Use misnames a znode's path would refuse relative paths in the shell.
func TestTheShellKnowsEveryArgumentThatIsAPath(t *testing.T) {
	t.Parallel()
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		for n := 1; n <= 2 && cmd.Args != nil; n++ {
			if err := cmd.Args(cmd, []string{"relative", "relative"}[:n]); err != nil && strings.Contains(err.Error(), "does not begin with /") {
				t.Errorf("%s: %v", cmd.CommandPath(), err)
			}
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit((&shellState{cmd: shellCommand(), dir: "/"}).commands())
}
