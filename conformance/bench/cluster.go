package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const sessionTimeout = 40_000

// cluster is the servers of one benchmark. Both kinds run on its files in turn.
type cluster struct {
	dir     string
	servers harness.Ensemble
	kind    harness.Kind
}

func newCluster(parent string, n int) (*cluster, error) {
	dir, err := os.MkdirTemp(parent, "bench")
	if err != nil {
		return nil, err
	}
	servers, err := layOut(dir, n, harness.Config{
		Settings: []string{"maxClientCnxns=0", "forceSync=yes"},
		JVM:      []string{"-Xms2g", "-Xmx2g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"},
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &cluster{dir: dir, servers: servers}, nil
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
	return os.RemoveAll(c.dir)
}

// reset kills the servers and removes their data. The next start is of the given kind.
func (c *cluster) reset(kind harness.Kind) error {
	c.kill()
	c.kind = kind
	for _, s := range c.servers {
		if err := os.RemoveAll(filepath.Join(s.DataDir, "version-2")); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) kill() {
	for _, s := range c.servers {
		if s.Process != nil {
			s.Kill()
		}
	}
}

// start returns as soon as every server has given a new session an answer.
func (c *cluster) start() error {
	for _, s := range c.servers {
		if err := s.Launch(c.kind); err != nil {
			return err
		}
	}
	for _, s := range c.servers {
		if err := awaitAnswer(s); err != nil {
			return fmt.Errorf("%s: %w\n%s", c.kind, err, s.Log())
		}
	}
	return nil
}

// awaitAnswer tries often enough to time a start to within 1 ms or 2%. The
// tries overlap, since Apache never answers some that arrive while it starts.
func awaitAnswer(s *harness.Server) error {
	answered := make(chan struct{})
	answer := sync.OnceFunc(func() { close(answered) })
	for began := time.Now(); !s.Exited() && time.Since(began) < harness.Patience; {
		go func() {
			if perform(s.Addr, wire.GetData("/", false)) == nil {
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

// perform opens a session for requests that must all succeed.
func perform(addr string, reqs ...wire.Request) error {
	conn, _, err := wire.Connect(addr, wire.Hello{Timeout: sessionTimeout})
	if err != nil {
		return err
	}
	defer conn.Close()
	for batch := range slices.Chunk(reqs, 500) {
		replies, err := conn.Do(batch...)
		if err != nil {
			return err
		}
		for i, r := range replies {
			if r.Err != wire.OK {
				return fmt.Errorf("%v: %v", batch[i], r.Err)
			}
		}
	}
	return nil
}

func (c *cluster) addrs() []string {
	var addrs []string
	for _, s := range c.servers {
		addrs = append(addrs, s.Addr)
	}
	return addrs
}

// usage returns the CPU seconds and resident bytes of all servers together.
func (c *cluster) usage() (cpu float64, resident int, err error) {
	for _, s := range c.servers {
		proc, err := procfs.NewProc(s.Pid())
		if err != nil {
			return 0, 0, err
		}
		stat, err := proc.Stat()
		if err != nil {
			return 0, 0, err
		}
		cpu, resident = cpu+stat.CPUTime(), resident+stat.ResidentMemory()
	}
	return cpu, resident, nil
}

func medianMillis(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}

// measureEmpty times starts after kill -9, and weighs the last server once it has settled.
func measureEmpty(c *cluster, _ options) ([]figure, error) {
	// The first start makes the files and fills the page cache.
	if err := c.start(); err != nil {
		return nil, err
	}
	var times []time.Duration
	for range 5 {
		c.kill()
		began := time.Now()
		if err := c.start(); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began))
	}
	time.Sleep(time.Second)
	_, resident, err := c.usage()
	return []figure{
		{name: "start to first answer, median of 5", value: medianMillis(times), format: "%.1f ms"},
		{name: "resident memory", value: float64(resident) / (1 << 20), format: "%.1f MiB"},
	}, err
}
