//go:build conformance

package deployment

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/imagetest"
)

// A container is one server as the Compose file describes it. The test runs it as a plain process: its host
// name becomes loopback, each of its ports becomes a free port, and its root becomes a temporary directory.
type container struct {
	host       string            // the name by which the other servers reach it
	env        map[string]string // overrides the image's environment
	clientPort string
	ports      []string // all that the file exposes or refers to
	durable    []string // directories that outlast the container
	ready      func() error

	root    string
	free    map[string]string
	process *harness.Process
}

// addr is where a port of the container is on loopback.
func (c *container) addr(t *testing.T, port string) string {
	if c.free[port] == "" {
		p, err := harness.ReservePort()
		harness.Check(t, err)
		t.Cleanup(p.Release)
		c.free[port] = p.Addr()
	}
	return c.free[port]
}

func get(url string) error {
	resp, err := (&http.Client{Timeout: harness.Patience}).Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	return nil
}

var (
	serverLine  = regexp.MustCompile(`=([\w.-]+):(\d+):(\d+);(\d+)`)
	portSetting = regexp.MustCompile(`(admin\.serverPort|metricsProvider\.httpPort)=(\d+)`)
)

// onLoopback returns the environment that the image and the file give the container, with the directories and addresses
// replaced by the test's.
func (c *container) onLoopback(t *testing.T, all []*container) (pairs []string) {
	env := map[string]string{}
	for _, pair := range imagetest.Variables() {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	maps.Copy(env, c.env)

	env["ZOO_SERVERS"] = serverLine.ReplaceAllStringFunc(env["ZOO_SERVERS"], func(line string) string {
		part := serverLine.FindStringSubmatch(line)
		i := slices.IndexFunc(all, func(peer *container) bool { return peer.host == part[1] })
		if i < 0 {
			t.Fatalf("no container has the name %s", part[1])
		}
		return fmt.Sprintf("=%s:%s;%s", all[i].addr(t, part[2]), portOf(all[i].addr(t, part[3])), all[i].addr(t, part[4]))
	})
	if len(portSetting.FindAllString(env["ZOO_CFG_EXTRA"], -1)) != 2 {
		t.Fatal("ZOO_CFG_EXTRA must name the admin and metrics ports, or they cannot be moved")
	}
	env["ZOO_CFG_EXTRA"] = portSetting.ReplaceAllStringFunc(env["ZOO_CFG_EXTRA"], func(line string) string {
		key, port, _ := strings.Cut(line, "=")
		return key + "=" + portOf(c.addr(t, port))
	}) + " admin.serverAddress=127.0.0.1 metricsProvider.httpHost=127.0.0.1 quorumListenOnAllIPs=false"

	for name, value := range env {
		if strings.HasSuffix(name, "DIR") {
			value = filepath.Join(c.root, value)
			harness.Check(t, os.MkdirAll(value, 0o755))
			if os.Geteuid() == 0 {
				harness.Check(t, os.Chown(value, 1000, -1)) // The image does this.
			}
		}
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

// remove stops the container, and deletes every file that is not in a volume.
func (c *container) remove(t *testing.T) {
	if status, err := c.process.Stop(); status != 143 {
		t.Fatalf("%s: status %d, %v", c.host, status, err)
	}
	dirs, err := os.ReadDir(c.root)
	harness.Check(t, err)
	for _, dir := range dirs {
		if !slices.Contains(c.durable, "/"+dir.Name()) {
			harness.Check(t, os.RemoveAll(filepath.Join(c.root, dir.Name())))
		}
	}
}

// testDeployment takes three containers through a first start, a rolling update, and the removal of all.
func testDeployment(t *testing.T, all []*container) {
	if len(all) != 3 {
		t.Fatalf("%d containers", len(all))
	}
	bin, argv := filepath.Dir(ourScript(t)), imagetest.Command()
	harness.Check(t, os.Chmod(filepath.Dir(filepath.Dir(bin)), 0o755))
	for _, c := range all {
		c.root, c.free = t.TempDir(), map[string]string{}
	}
	start := func(some ...*container) {
		for _, c := range some {
			cmd := exec.Command(filepath.Join(bin, argv[0]), argv[1:]...)
			cmd.Env = environment(append(c.onLoopback(t, all), "PATH="+bin+":"+os.Getenv("PATH"))...)
			for _, port := range c.ports {
				if c.free[port] == "" {
					t.Fatalf("%s has no setting for port %s", c.host, port)
				}
			}
			c.process = harness.Run(t, cmd)
		}
	}
	awaitReady := func() {
		for _, c := range all {
			harness.Check(t, harness.Poll(c.ready))
		}
	}
	on := func(c *container, args ...string) outcome {
		return run(t, []string{"ZABKEEPER_SERVER=" + c.addr(t, c.clientPort)}, append([]string{binary(t)}, args...)...)
	}

	first := all[0]
	start(first)
	harness.Check(t, harness.Poll(func() error {
		if !strings.Contains(first.process.Log(), "cannot reach an election port") {
			return errors.New("the first server is not looking for the others")
		}
		return nil
	}))
	if first.ready() == nil {
		t.Error("a server is ready without a quorum")
	}
	got := run(t, nil, binary(t), "check", filepath.Join(first.root, "conf/zoo.cfg"))
	if regexp.MustCompile(`(?m)^(no effect|typo|unknown)`).MatchString(got.stdout) || got.status != 0 {
		t.Errorf("not every setting is honoured: %+v", got)
	}
	start(all[1:]...)
	awaitReady()
	on(first, "status", first.addr(t, first.clientPort)).expect(t, 0, `.*3 of 3 voters are seen to serve.*`)
	on(first, "create", "/kept", "value").expect(t, 0, `.*`)

	for _, c := range all {
		harness.Check(t, get("http://"+c.addr(t, "7000")+"/metrics"))
		c.remove(t)
		start(c)
		awaitReady()
	}
	for _, c := range all {
		c.remove(t)
	}
	start(all...)
	awaitReady()
	for _, c := range all {
		on(c, "get", "/kept").expect(t, 0, "value")
	}
}
