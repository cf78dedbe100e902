//go:build conformance

package incident

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A console is a command on a pseudo-terminal.
type console struct {
	t        *testing.T
	cmd      *exec.Cmd
	keyboard *os.File

	mu      sync.Mutex
	printed string
	seen    int // How much of printed has been waited for.
}

func (o operator) onConsole(args ...string) *console {
	c := &console{t: o.t, cmd: o.command(args...)}
	var err error
	c.keyboard, err = pty.StartWithSize(c.cmd, &pty.Winsize{Rows: 24, Cols: 200})
	harness.Check(o.t, err)
	o.t.Cleanup(func() { _ = c.keyboard.Close() })
	go io.Copy(c, c.keyboard) //nolint:errcheck // It ends with an error when the command does.
	return c
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.printed += string(p)
	return len(p), nil
}

// press types keys, and waits for each of the texts in turn. It returns all that was printed up to the last.
func (c *console) press(keys string, texts ...string) (printed string) {
	c.t.Helper()
	_, err := c.keyboard.WriteString(keys)
	harness.Check(c.t, err)
	for _, text := range texts {
		harness.Check(c.t, harness.Poll(func() error {
			c.mu.Lock()
			defer c.mu.Unlock()
			before, _, found := strings.Cut(c.printed[c.seen:], text)
			if !found {
				return fmt.Errorf("after the keys %q, no %q in %q", keys, text, c.printed[c.seen:])
			}
			printed, c.seen = printed+before+text, c.seen+len(before+text)
			return nil
		}))
	}
	return printed
}

func (c *console) status() int {
	_ = c.cmd.Wait() // The status tells.
	return c.cmd.ProcessState.ExitCode()
}

func TestTheShellOnATerminal(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	history := filepath.Join(t.TempDir(), "history")
	o, other := administratorOf(t, e[0]), administratorOf(t, e[1])
	o.env = []string{"ZABKEEPER_HISTORY=" + history, `VISUAL=f() { echo type:; head -n 1 >"$1"; }; f`}
	o.run("create", "-p", "/app/a b/x\u202ey", "\x1b[2J")
	o.run("create", "/app/also", "left\u202eright")
	const prompt, up, left, ctrlC, ctrlD = " /app> ", "\x1b[A", "\x1b[D", "\x03", "\x04"

	c := o.onConsole("shell")
	c.press("", "Session 0x", " /> ")
	c.press("cd ap\t\r", prompt)
	c.press("ge\ta\t", `"a b"  also`)
	harness.WantNotIn(t, c.press("\\ \t\t\r", `"a b/x\u202ey"`, `"\x1b[2J"`, prompt), "\u202e", "\x1b[2J")
	c.press("get also\r", `"left\u202eright"`, prompt)
	c.press("pd"+left+"w\r", "\n/app\r\n", prompt)
	c.press(up+"\r", "\n/app\r\n", prompt)
	c.press("delete also"+ctrlC, "^C", prompt)
	c.press("get none\r", "Error: /app/none: node does not exist", prompt)
	c.press("set also "+strings.Repeat("x", 5000)+"\r", "has to be shorter", prompt)
	c.press("watch also\r", "exists /app/also")
	c.press(ctrlC, prompt)
	c.press("edit also\r", "type:")
	c.press("edited\r", "now has version 1", prompt)
	harness.Equal(t, "the edited data", o.run("get", "/app/also"), "edited")
	c.press("whoami\r", "and an administrator", prompt)
	c.press(`set also "\x1b[2J"`+"\r", prompt)
	zxid := regexp.MustCompile(`0x[0-9a-f]+`).FindString(c.press("history -n 1 also\r", "setData", prompt))
	c.press("history --after "+zxid+" also\r", `"\x1b[2J"`, prompt)
	o.run("set", "/app/also", "edited")

	c.press("create --eph\tlock hunter2\r", "/app/lock", prompt)
	session := regexp.MustCompile(`0x[0-9a-f]+`).FindString(c.press("ls -l\r", "  lock", prompt))
	c.press("owner lock\r", session, prompt)
	e[0].Kill()
	harness.Check(t, e[0].Start(harness.ZabKeeper))
	c.press("pwd\r", "\n/app\r\n", prompt)
	other.try("sessions", "close", session) // It may have expired already, if the restart was slow.
	harness.Eventually(t, "the ephemerals", func() string { return other.run("find", "--kind", "ephemeral") }, "")
	c.press("get also\r", "the session has expired", "edited", prompt)
	c.press("create -e lock\r", "/app/lock", prompt)
	c.press(ctrlD)
	harness.Equal(t, "the status", c.status(), 0)
	harness.Equal(t, "the ephemerals", other.run("find", "--kind", "ephemeral"), "")

	info, err := os.Stat(history)
	harness.Check(t, err)
	harness.Equal(t, "the history's mode", info.Mode(), 0o600)
	harness.WantNotIn(t, harness.ReadFile(t, history), "hunter2", "delete")
	c = o.onConsole("shell")
	c.press("", " /> ")
	c.press(up+"\r", "create -e lock", "/lock", " /> ")
	harness.Check(t, c.cmd.Process.Signal(syscall.SIGTERM))
	harness.Equal(t, "the status", c.status(), 1)
	harness.Equal(t, "the ephemerals", other.run("find", "--kind", "ephemeral"), "")
}

func TestASubtreeMovesFromApacheToAServerWithTLS(t *testing.T) {
	t.Parallel()
	cert, port := certtest.SelfSigned(t, "zk", "127.0.0.1"), harness.FreePort(t)
	stores := []string{"ssl.keyStore.location=" + cert.KeyStore, "ssl.trustStore.location=" + cert.TrustStore}
	second := harness.Serve(t, harness.ZabKeeper, harness.Config{Settings: append(stores, fmt.Sprint("secureClientPort=", port.Number), "secureClientPortAddress=127.0.0.1")})
	o := strangerTo(t, harness.Serve(t, harness.Apache39, harness.Config{}))
	o.auth, o.env = "digest:alice:secret", []string{"ZABKEEPER_TO_JVMFLAGS=-Dzookeeper." + strings.Join(stores, " -Dzookeeper.")}
	o.stdin = "create -p /app/queue\ncd /app\ncreate --sequential queue/job- 1\ncreate --acl auth::cdrwa,world:anyone:r key k\ncreate -e me\ntree\n"
	harness.WantIn(t, o.run("shell"), "└── job-0000000000  (1 byte)", "5 znodes, 1 ephemeral")

	to := []string{fmt.Sprint("--to-server=127.0.0.1:", port.Number, "/shop"), "--to-tls", "/app", "/"}
	harness.WantIn(t, o.run(append([]string{"cp", "-r"}, to...)...), "Created 4 znodes")
	harness.WantIn(t, o.try(append([]string{"diff"}, to...)...).stderr, "hides the digests", "--same-auth")
	harness.Equal(t, "the differences", o.run(append([]string{"diff", "--same-auth"}, to...)...), "")
	harness.Equal(t, "the next job", strangerTo(t, second).run("create", "--sequential", "/shop/queue/job-"), "/shop/queue/job-0000000001\n")
	harness.Equal(t, "the differences", o.try(append([]string{"diff", "--ignore-acl"}, to...)...), outcome{"Only in the second: /queue/job-0000000001\n", "", 1})
}
