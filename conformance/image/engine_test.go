//go:build apps

package image

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A host is a network namespace, so each container has the image's own ports.
type host struct{ pid string }

func newHost(t *testing.T) host {
	holder := harness.Run(t, exec.Command("unshare", "--net", "sh", "-c", "ip link set lo up && echo up && exec sleep infinity"))
	harness.Await(t, "a network namespace", func() bool { return holder.Log() == "up\n" })
	return host{strconv.Itoa(holder.Pid())}
}

func (h host) command(argv ...string) []string {
	return append([]string{"nsenter", "--net", "--target", h.pid}, argv...)
}

// connect puts the containers on a bridge that leads nowhere else, where they know each other's names.
func connect(t *testing.T, all []*container) {
	bridge, hosts := newHost(t), "127.0.0.1 localhost\n"
	on := func(h host, script string) { run(t, h.command("sh", "-ec", script)...).expect(t, 0, "") }
	on(bridge, "ip link add bridge0 up type bridge")
	for i, c := range all {
		on(bridge, fmt.Sprintf("ip link add port%d up master bridge0 type veth peer name eth0 netns %s", i, c.host.pid))
		on(c.host, fmt.Sprintf("ip address add 192.0.2.%d/24 dev eth0; ip link set eth0 up", i+1))
		hosts += fmt.Sprintf("192.0.2.%d %s\n", i+1, c.name)
	}
	for _, c := range all {
		c.mountFile("/etc/hosts", hosts)
	}
}

// A container runs the image as Docker would.
type container struct {
	t        *testing.T
	name     string
	user     string // UID:GID, or empty for root
	env      []string
	root     string
	writable bool              // whether root may be written
	volumes  map[string]string // by their paths inside
	mounts   []string          // more arguments for bubblewrap
	host     host
	process  *harness.Process
}

// newContainer has a read-only root, and a new volume wherever the image asks for one.
func newContainer(t *testing.T, user string, env ...string) *container {
	c := &container{t: t, name: "zk-1", user: user, env: env, root: built.root, volumes: map[string]string{}, host: newHost(t)}
	for path := range built.Volumes {
		c.newVolume(path)
	}
	return c
}

// newVolume copies the image's directory, with its owner and mode.
func (c *container) newVolume(path string) {
	c.volumes[path] = filepath.Join(openDir(c.t), "volume")
	run(c.t, "cp", "-a", filepath.Join(built.root, path), c.volumes[path]).expect(c.t, 0, "")
}

func (c *container) makeWritable() {
	c.root, c.writable = filepath.Join(openDir(c.t), "root"), true
	run(c.t, "cp", "-a", built.root, c.root).expect(c.t, 0, "")
}

func (c *container) mountFile(path, content string) {
	file := filepath.Join(openDir(c.t), "file")
	harness.Check(c.t, errors.Join(os.WriteFile(file, []byte(content), 0o644), os.Chmod(file, 0o644)))
	c.mounts = append(c.mounts, "--ro-bind", file, path)
}

// command returns the command line that runs argv as process 1.
func (c *container) command(argv ...string) []string {
	// A process that changes its user no longer dies with its parent, but it does die with this outer namespace.
	line := c.host.command("unshare", "--pid", "--mount-proc", "--kill-child")
	if uid, gid, found := strings.Cut(c.user, ":"); found {
		line = append(line, "setpriv", "--reuid", uid, "--regid", gid, "--clear-groups", "--pdeathsig", "keep", "bwrap")
	} else {
		line = append(line, "bwrap", "--cap-drop", "ALL")
		for _, right := range []string{"CHOWN", "DAC_OVERRIDE", "SETGID", "SETUID"} {
			line = append(line, "--cap-add", "CAP_"+right)
		}
	}
	bind := "--ro-bind"
	if c.writable {
		bind = "--bind"
	}
	line = append(line, "--unshare-pid", "--as-pid-1", "--unshare-uts", "--hostname", c.name, bind, c.root, "/",
		"--dev", "/dev", "--remount-ro", "/dev", "--proc", "/proc", "--chdir", built.WorkingDir, "--clearenv")
	for _, path := range slices.Sorted(maps.Keys(c.volumes)) {
		line = append(line, "--bind", c.volumes[path], path)
	}
	for _, pair := range slices.Concat(built.Env, c.env) {
		name, value, _ := strings.Cut(pair, "=")
		line = append(line, "--setenv", name, value)
	}
	return slices.Concat(line, c.mounts, []string{"--"}, argv)
}

// exec is `docker exec`, which goes round the entry point and sees none of its variables.
func (c *container) exec(argv ...string) outcome {
	c.t.Helper()
	return run(c.t, c.command(argv...)...)
}

// start runs the entry point with the arguments, or else with the image's command.
func (c *container) start(args ...string) {
	if len(args) == 0 {
		args = built.Cmd
	}
	c.startAs(slices.Concat(built.Entrypoint, args)...)
}

func (c *container) startAs(argv ...string) {
	line := c.command(argv...)
	c.process = harness.Run(c.t, exec.Command(line[0], line[1:]...))
}

// await waits until a command succeeds in the container.
func (c *container) await(argv ...string) {
	c.t.Helper()
	harness.Check(c.t, harness.Poll(func() error {
		if c.process.Exited() {
			c.t.Fatalf("%s has ended:\n%s", c.name, c.process.Log())
		}
		return c.exec(argv...).differs(0, ".*")
	}))
}

func (c *container) awaitServing() {
	c.t.Helper()
	c.await("zkServer.sh", "status")
}

// first returns this machine's number for the container's process 1, whose parents are bubblewrap and unshare.
func (c *container) first() int {
	pid := c.process.Pid()
	for range 2 {
		children := harness.ReadFile(c.t, fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
		var err error
		pid, err = strconv.Atoi(strings.TrimSpace(children))
		harness.Check(c.t, err)
	}
	return pid
}

// stop checks that the server is process 1 and is not root, and that SIGTERM stops it in order.
func (c *container) stop() {
	c.t.Helper()
	pid := c.first()
	uid, gid, _ := strings.Cut(cmp.Or(c.user, "1000:1000"), ":")
	harness.WantIn(c.t, harness.ReadFile(c.t, fmt.Sprintf("/proc/%d/status", pid)),
		"Name:\tzabkeeper\n", "\t1\nNSpgid:", "Uid:\t"+uid+"\t"+uid+"\t", "Gid:\t"+gid+"\t"+gid+"\t", "CapEff:\t0000000000000000\n")
	harness.Check(c.t, syscall.Kill(pid, syscall.SIGTERM))
	harness.Equal(c.t, "the status", harness.ExitStatus(c.t, c.process), 143)
	harness.WantIn(c.t, c.process.Log(), `"message":"stopped"`)
}
