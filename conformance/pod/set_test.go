//go:build conformance

package pod

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// firstObserver is the id of the first observer. A voter's id is its ordinal.
const firstObserver = 101

// sets gives each set loopback addresses of its own.
var sets atomic.Int32

// TestMain runs more tests at once than there are processors, since these spend their time waiting for the pods' timers.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "20"); err != nil {
		panic(err)
	}
	m.Run()
}

// A set is the pods of one release, by their ids.
type set struct {
	t               *testing.T
	dir, prefix     string
	client, admin   int
	layout          []string
	settings, flags []string
	pods            map[int]*harness.Process
	api             *apiServer
}

func newSet(t *testing.T, replicas int) *set {
	t.Parallel()
	port := func() int { return harness.FreePort(t).Number }
	s := &set{t: t, dir: t.TempDir(), prefix: fmt.Sprintf("127.78.%d.", sets.Add(1)), client: port(), admin: port(), pods: map[int]*harness.Process{}}
	quorumPort, electionPort := port(), port()
	line := func(host, role string) string {
		return fmt.Sprintf("%s:%d:%d:%s;%[1]s:%[5]d", s.prefix+host, quorumPort, electionPort, role, s.client)
	}
	s.layout = []string{
		"--line=" + line("{n}", "participant"), "--first-ordinal=1", "--observer-line=" + line("10{n}", "observer"), "--size=" + s.path("size/size.json"),
	}
	s.install()
	s.size(replicas, 0)
	s.mount("admin", map[string]string{"password": "first ${secret}\n"})
	return s
}

func (s *set) path(name string) string { return filepath.Join(s.dir, name) }
func (s *set) volume(id int) string    { return s.path(fmt.Sprint("data-", id)) }
func (s *set) addr(id int) string      { return fmt.Sprintf("%s:%d", s.host(id), s.client) }

func (s *set) host(id int) string {
	if id >= firstObserver {
		return fmt.Sprint(s.prefix, "10", id-firstObserver)
	}
	return fmt.Sprint(s.prefix, id)
}

// mount writes a ConfigMap or a Secret as the kubelet does: each name is a link through ..data, which is swapped.
func (s *set) mount(name string, files map[string]string) {
	dir := s.path(name)
	harness.Check(s.t, os.MkdirAll(dir, 0o700))
	version, err := os.MkdirTemp(dir, "..version")
	harness.Check(s.t, err)
	for file, text := range files {
		harness.Check(s.t, os.WriteFile(filepath.Join(version, file), []byte(text), 0o600))
	}
	harness.Check(s.t, os.Symlink(version, dir+"/..next"))
	harness.Check(s.t, os.Rename(dir+"/..next", dir+"/..data"))
	for file := range files {
		if err := os.Symlink("..data/"+file, filepath.Join(dir, file)); !os.IsExist(err) {
			harness.Check(s.t, err)
		}
	}
}

func (s *set) size(replicas, observers int) {
	s.mount("size", map[string]string{"size.json": fmt.Sprintf(`{"replicas":%d,"observers":%d}`, replicas, observers)})
}

func (s *set) command(env string, args ...string) *exec.Cmd {
	binary, err := harness.Binary()
	harness.Check(s.t, err)
	cmd := exec.Command(binary, args...)
	cmd.Env = []string{env}
	return cmd
}

// start runs each pod's init container, and then its server.
func (s *set) start(ids ...int) {
	s.t.Helper()
	for _, id := range ids {
		if id < firstObserver {
			if out, err := s.register(id, "1m"); err != nil {
				s.t.Fatal(err, out)
			}
		}
		s.serve(id)
	}
}

func (s *set) serve(ids ...int) {
	for _, id := range ids {
		cfg := s.path(fmt.Sprint("zoo.cfg-", id))
		text := fmt.Sprintf("dataDir=%s\ntickTime=2000\ninitLimit=10\nsyncLimit=5\nreconfigEnabled=true\nforceSync=no\npreAllocSize=64\n"+
			"admin.serverAddress=%s\nadmin.serverPort=%d\n%s\n%s\n", s.volume(id), s.host(id), s.admin, wiretest.LongSessions,
			strings.ReplaceAll(strings.Join(s.settings, "\n"), "HOST", s.host(id)))
		harness.Check(s.t, os.WriteFile(cfg, []byte(text), 0o600))
		name, args := fmt.Sprint("zk-", id), []string{"pod", "serve", cfg, "--admin-password-file=" + s.path("admin/password")}
		if id >= firstObserver {
			name, args = fmt.Sprint("zk-observer-", id-firstObserver), append(args, "--observer")
		}
		s.pods[id] = harness.Run(s.t, s.command("POD_NAME="+name, append(append(args, s.layout...), s.flags...)...))
	}
}

// kill ends pods at once, which is the worst that a scale-down can do.
func (s *set) kill(ids ...int) {
	for _, id := range ids {
		s.pods[id].Kill()
	}
}

func (s *set) loseVolumes(ids ...int) {
	s.kill(ids...)
	for _, id := range ids {
		harness.Check(s.t, os.RemoveAll(s.volume(id)))
	}
}

func (s *set) run(auth string, args ...string) (string, error) {
	var out strings.Builder
	cmd := s.command("ZABKEEPER_AUTH="+auth, args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	err := harness.RunTied(cmd)
	return out.String(), err
}

func (s *set) tryResize(replicas, observers int, more ...string) (string, error) {
	args := []string{"pod", "resize", fmt.Sprint("--replicas=", replicas), fmt.Sprint("--observers=", observers), "--server=" + s.addr(1), "--wait=1m"}
	return s.run("digest-file:super:"+s.path("admin/password"), append(append(args, s.layout...), more...)...)
}

func (s *set) resize(replicas, observers int) {
	s.t.Helper()
	if out, err := s.tryResize(replicas, observers); err != nil {
		s.t.Fatal(err, out)
	}
}

// readiness returns "" for a pod that is ready, and otherwise why it is not.
func (s *set) readiness(id int) string {
	reply, err := http.Get(fmt.Sprintf("http://%s:%d/readyz", s.host(id), s.admin))
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		return ""
	}
	text, _ := io.ReadAll(reply.Body)
	return strings.TrimSpace(string(text))
}

func (s *set) awaitReadiness(want string, ids ...int) {
	s.t.Helper()
	for _, id := range ids {
		harness.Eventually(s.t, fmt.Sprint("the readiness of pod ", id), func() string { return s.readiness(id) }, want)
	}
}

func (s *set) up(ids ...int) {
	s.t.Helper()
	s.start(ids...)
	s.awaitReadiness("", ids...)
}

func (s *set) awaitLog(id int, text string) {
	s.t.Helper()
	harness.Await(s.t, fmt.Sprintf("pod %d to log %q", id, text), func() bool { return strings.Contains(s.pods[id].Log(), text) })
}

// awaitMembers takes ids such as "1 2 3".
func (s *set) awaitMembers(want string) {
	s.t.Helper()
	harness.Eventually(s.t, "the members", s.members, want)
}

func (s *set) members() string {
	out, _ := s.run("", "get", "--server="+s.addr(1), "/zookeeper/config")
	var ids []string
	for line := range strings.Lines(out) {
		if key, _, _ := strings.Cut(line, "="); strings.HasPrefix(key, "server.") {
			ids = append(ids, strings.TrimPrefix(key, "server."))
		}
	}
	return strings.Join(ids, " ")
}

func (s *set) must(args ...string) string {
	s.t.Helper()
	out, err := s.run("", args...)
	if err != nil {
		s.t.Fatal(err, out)
	}
	return out
}
