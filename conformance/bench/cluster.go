package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	sessionTimeout = 40_000

	// patience bounds the waits that take long with the largest tree, such as a start or a snapshot.
	patience = 5 * time.Minute
)

var jvmOptions = []string{"-Xms2g", "-Xmx2g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"}

// A cluster is the servers of one group. The group's sides take turns to run on the same zoo.cfg.
type cluster struct {
	options
	side
	row     string
	home    string
	servers harness.Ensemble

	// The state that earlier rows have left behind.
	znodes  map[tree]int
	grownAt int64 // The zxid by which the last of those trees was complete.
	warm    bool
	built   bool // The binary with a profiler has been built.
}

func newCluster(o options, n int, settings ...string) (*cluster, error) {
	home, err := os.MkdirTemp(o.dir, "bench")
	if err != nil {
		return nil, err
	}
	c := &cluster{options: o, home: home, znodes: map[tree]int{}}
	c.servers, err = layOut(home, n, config(settings...))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(home))
	}
	return c, nil
}

func config(settings ...string) harness.Config {
	return harness.Config{Settings: append(settings, "maxClientCnxns=0", "forceSync=yes"), JVM: jvmOptions}
}

func layOut(dir string, n int, cfg harness.Config) (harness.Ensemble, error) {
	if n > 1 {
		return harness.NewEnsemble(dir, n, cfg)
	}
	s, err := harness.New(dir, cfg)
	return harness.Ensemble{s}, err
}

func (c *cluster) close() error {
	c.servers.Close()
	return os.RemoveAll(c.home)
}

// sized scales a number of items by this side's size and by -shrink.
func (c *cluster) sized(n int) int { return c.shrunk(n) * c.size }

func (o options) shrunk(n int) int { return max(1, n/o.shrink) }

func filesOf(s *harness.Server) string { return filepath.Join(s.DataDir, "version-2") }

// reset kills the servers and removes their data.
func (c *cluster) reset() error {
	c.kill()
	clear(c.znodes)
	for _, s := range c.servers {
		if err := os.RemoveAll(filesOf(s)); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) kill() {
	c.warm = false
	for _, s := range c.servers {
		if s.Running() {
			s.Kill()
		}
	}
}

// serve starts the servers that are not running.
func (c *cluster) serve() error {
	_, err := c.start(c.servers)
	return err
}

// start launches those of the servers that are not running, and measures the time until each has answered a new
// session.
func (c *cluster) start(servers harness.Ensemble, wrapper ...string) (time.Duration, error) {
	if c.profiles != "" && c.kind == harness.ZabKeeper {
		restore, err := c.useProfiler()
		if err != nil {
			return 0, err
		}
		defer restore()
	}
	began := time.Now()
	var launched harness.Ensemble
	for _, s := range servers {
		if s.Running() {
			continue
		}
		if err := s.Launch(c.kind, wrapper...); err != nil {
			return 0, err
		}
		launched = append(launched, s)
	}
	for _, s := range launched {
		if err := awaitAnswer(s); err != nil {
			return 0, fmt.Errorf("%w\n%s", err, s.Log())
		}
	}
	return time.Since(began), nil
}

// awaitAnswer tries often enough to time a start to within 1 ms or 2%. The tries overlap, because Apache never answers
// some of the tries that arrive while it starts.
func awaitAnswer(s *harness.Server) error {
	answered := make(chan struct{})
	answer := sync.OnceFunc(func() { close(answered) })
	for began := time.Now(); !s.Exited() && time.Since(began) < patience; {
		go func() {
			if _, err := perform(s.Addr, wire.GetData("/", false)); err == nil {
				answer()
			}
		}()
		select {
		case <-answered:
			return nil
		case <-time.After(max(time.Millisecond, time.Since(began)/50)):
		}
	}
	return errors.New("the server does not answer")
}

func connect(addr string) (*wire.Conn, error) {
	conn, _, err := wire.Connect(addr, wire.Hello{Timeout: sessionTimeout})
	return conn, err
}

// perform opens a session for a few requests.
func perform(addr string, reqs ...wire.Request) ([]wire.Reply, error) {
	conn, err := connect(addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return succeed(conn, reqs...)
}

// succeed sends requests that must all succeed.
func succeed(conn *wire.Conn, reqs ...wire.Request) ([]wire.Reply, error) {
	replies, err := conn.Do(reqs...)
	if err != nil {
		return nil, err
	}
	for _, r := range replies {
		if r.Err != wire.OK {
			return nil, fmt.Errorf("unexpected reply: %v", r)
		}
	}
	return replies, nil
}

func (c *cluster) addrs() []string {
	var addrs []string
	for _, s := range c.servers {
		addrs = append(addrs, s.Addr)
	}
	return addrs
}

// expect checks a number that the first server reports.
func (c *cluster) expect(name string, want int) error {
	got, err := c.servers[0].Monitor(name)
	if err == nil && int(got) != want {
		return fmt.Errorf("%s is %.0f, not %d", name, got, want)
	}
	return err
}
