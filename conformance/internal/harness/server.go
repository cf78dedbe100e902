// Package harness runs ZabKeeper, Apache ZooKeeper and their clients as child processes on loopback.
//
// A Server is a directory with a zoo.cfg and ports of its own. Any Kind can be started on it, one after another.
// The functions that take a testing.TB fail the test on an error, clean up after it and show the logs if it fails.
package harness

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config is what a server is started with, whatever its kind.
type Config struct {
	// Settings are lines of zoo.cfg. They override the harness's defaults, which are tickTime=2000, no limit on
	// connections, every four-letter word allowed, and no admin server.
	Settings []string
	// Flags are -Dkey=value flags.
	Flags []string
	// JVM are options for Apache's JVM. Nil means options for a quick start, which are wrong for a benchmark.
	// -Dorg.slf4j.simpleLogger.defaultLogLevel=off silences its log.
	JVM []string
	// Metrics serves /metrics at MetricsAddr. It works only for ZabKeeper, because Apache's Prometheus provider is not
	// among the fetched jars.
	Metrics bool
	// Admin serves the admin commands at AdminAddr.
	Admin bool
	// Disk gives the server a Disk that can hang, at the price of a detour for each sync. It needs Linux.
	Disk bool
}

// Server is one server's files and ports, and the process last started on them.
type Server struct {
	*Process // nil before the first start

	ID          int    // myid, or 0 for a standalone server
	Dir         string // holds zoo.cfg, DataDir and a log of each start
	DataDir     string
	ConfigFile  string
	Addr        string // the client port, as host:port
	MetricsAddr string // empty without Config.Metrics
	AdminAddr   string // empty without Config.Admin
	Disk        *Disk  // nil without Config.Disk

	cfg   Config
	ports []*Port
	runs  []*Process

	quorumPort, electionPort int
}

// New writes the files of a standalone server in dir, but does not start it. The caller must Close it.
func New(dir string, cfg Config) (*Server, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{Dir: dir, DataDir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "zoo.cfg"), cfg: cfg}
	if cfg.Disk {
		s.Disk = &Disk{}
	}
	if err := s.layOut(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) layOut() error {
	client, err := s.reserve()
	if err != nil {
		return err
	}
	s.Addr = client.Addr()
	lines := []string{
		"dataDir=" + s.DataDir,
		"clientPortAddress=127.0.0.1",
		"clientPort=" + strconv.Itoa(client.Number),
		"tickTime=2000",
		"initLimit=10",
		"syncLimit=5",
		"maxClientCnxns=0",
		"4lw.commands.whitelist=*",
		"admin.enableServer=false",
		"admin.serverAddress=127.0.0.1",
	}
	if s.cfg.Metrics {
		metrics, err := s.reserve()
		if err != nil {
			return err
		}
		s.MetricsAddr = metrics.Addr()
		lines = append(lines,
			"metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider",
			"metricsProvider.httpHost=127.0.0.1",
			"metricsProvider.httpPort="+strconv.Itoa(metrics.Number))
	}
	if s.cfg.Admin {
		admin, err := s.reserve()
		if err != nil {
			return err
		}
		s.AdminAddr = admin.Addr()
		lines = append(lines, "admin.enableServer=true", "admin.serverPort="+strconv.Itoa(admin.Number))
	}
	if err := os.MkdirAll(s.DataDir, 0o755); err != nil {
		return err
	}
	return s.Configure(append(lines, s.cfg.Settings...)...)
}

func (s *Server) reserve() (*Port, error) {
	p, err := ReservePort()
	if err == nil {
		s.ports = append(s.ports, p)
	}
	return p, err
}

// Configure adds lines to zoo.cfg, for the next start.
func (s *Server) Configure(lines ...string) error {
	f, err := os.OpenFile(s.ConfigFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(strings.Join(lines, "\n") + "\n")
	return errors.Join(err, f.Close())
}

// Start starts a server of the given kind and waits until it serves.
func (s *Server) Start(kind Kind) error {
	if err := s.Launch(kind); err != nil {
		return err
	}
	return s.AwaitServing()
}

// Launch starts the server and does not wait for it to serve. Use it for a member of an ensemble, or for a start that
// should fail. wrapper is an optional command that takes the server's command line as its last arguments and execs it.
func (s *Server) Launch(kind Kind, wrapper ...string) error {
	if s.Process != nil && !s.Exited() {
		return fmt.Errorf("the server in %s is still running", s.Dir)
	}
	command, err := serverCommand(kind, s.cfg.JVM)
	if err != nil {
		return err
	}
	argv := slices.Concat(wrapper, command, s.cfg.Flags)
	if kind != ZabKeeper && kind != Release {
		argv = append(argv, "-Dorg.slf4j.simpleLogger.showDateTime=true", "org.apache.zookeeper.server.quorum.QuorumPeerMain")
	}
	cmd := exec.Command(argv[0], append(argv[1:], s.ConfigFile)...)
	cmd.Dir = s.Dir
	// ZabKeeper reads -D flags from these two variables, and a bare JVM does not. Clear them so that both get the same
	// flags.
	cmd.Env = append(os.Environ(), "JVMFLAGS=", "SERVER_JVMFLAGS=")
	p, err := spawn(cmd, filepath.Join(s.Dir, fmt.Sprintf("%d-%s.log", len(s.runs)+1, kind)), s.Disk)
	if err != nil {
		return err
	}
	s.Process, s.runs = p, append(s.runs, p)
	return nil
}

// AwaitServing waits until the server takes sessions. It fails at once if the process ends.
func (s *Server) AwaitServing() error {
	err := Poll(func() error {
		if s.Exited() {
			return nil
		}
		// Apache may never answer a four-letter word that arrives while it starts, so each try has a short timeout.
		answer, err := word(s.Addr, "srvr", time.Second)
		if err == nil && !strings.Contains(answer, "Mode: ") {
			return fmt.Errorf("srvr answers %q", answer)
		}
		return err
	})
	if s.Exited() {
		err = errors.New(s.cmd.ProcessState.String())
	}
	if err != nil {
		return fmt.Errorf("the server does not serve: %w\n%s", err, s.tail())
	}
	return nil
}

// Word returns the answer to a four-letter word.
func (s *Server) Word(w string) (string, error) { return word(s.Addr, w, Patience) }

func word(addr, w string, timeout time.Duration) (string, error) {
	conn, err := net.DialTimeout("tcp", addr, timeout)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, w); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// Monitor returns the value of one line of mntr. The name is given without the prefix zk_.
func (s *Server) Monitor(name string) (float64, error) {
	answer, err := s.Word("mntr")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(answer) {
		if value, ok := strings.CutPrefix(line, "zk_"+name+"\t"); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("mntr has no zk_%s:\n%s", name, answer)
}

// Close kills the server if it runs and gives up its ports. The files stay.
func (s *Server) Close() {
	if s.Process != nil {
		s.Kill()
	}
	for _, p := range s.ports {
		p.Release()
	}
}
