// Package servertest runs a real ZabKeeper server inside a Go test, as httptest
// does for HTTP:
//
//	s := servertest.Start(t)
//	conn, _, err := zk.Connect([]string{s.Addr()}, 10*time.Second)
package servertest

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/shell"
)

// defaults suit tests: any number of connections, session timeouts from 0.2 s
// to a minute, every four-letter word, no admin server, no waiting for the disk,
// and a reconfig for everybody under skipACL.
const defaults = `maxClientCnxns=0
tickTime=100
maxSessionTimeout=60000
4lw.commands.whitelist=*
admin.serverAddress=127.0.0.1
admin.serverPort=0
admin.enableServer=false
forceSync=no
preAllocSize=64
zabkeeper.openReconfig=true
`

// A Server is a server on loopback with a directory of its own. Its methods
// fail the test if they go wrong, so call them from the test's goroutine.
type Server struct {
	t        testing.TB
	dir      string
	args     []string
	addr     string                       // The address that is reserved for it. Settings may make it listen elsewhere.
	latest   atomic.Pointer[shell.Server] // The instance that is running, or that ran last.
	running  *shell.Server
	isolated bool
	log      syncBuffer
}

// Start returns a Server that is serving on a free port, and stops it when the test ends. Each
// setting is a line of zoo.cfg, such as "tickTime=50", or a JVM property, such as
// "-Djute.maxbuffer=4096". The environment is not read. Kerberos is left out, to keep the
// importing project's build small.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := newServer(t)
	_, port, _ := net.SplitHostPort(s.addr)
	lines := append([]string{"clientPortAddress=127.0.0.1", "clientPort=" + port}, settings...)
	s.configure(lines)
	// With clientPort=0 the system would choose a port that an outgoing connection can take during a
	// restart, so the reserved port is used instead.
	if _, asked, _ := net.SplitHostPort(s.load().Client.Addr); asked == "0" {
		s.configure(append(lines, "clientPort="+port))
	}
	s.start()
	return s
}

func newServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, dir: t.TempDir(), addr: "127.0.0.1:" + strconv.Itoa(reservePort(t))}
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("log of the server at %s:\n%s", s.Addr(), s.Log())
		}
	})
	return s
}

func (s *Server) configure(settings []string) {
	s.t.Helper()
	text := defaults + "dataDir=" + strings.ReplaceAll(strconv.QuoteToASCII(s.dir), `"`, "") + "\n"
	s.args = nil
	for _, setting := range settings {
		if strings.HasPrefix(setting, "-D") {
			s.args = append(s.args, setting)
		} else {
			text += setting + "\n"
		}
	}
	s.args = append(s.args, s.writeFile("zoo.cfg", text))
}

func (s *Server) writeFile(name, text string) (path string) {
	s.t.Helper()
	path = filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatalf("servertest: %v", err)
	}
	return path
}

func (s *Server) load() *config.Config {
	s.t.Helper()
	c, err := config.LoadEmbedded(s.args)
	if err != nil {
		s.t.Fatalf("servertest: %v", err)
	}
	return c
}

func (s *Server) start() {
	s.t.Helper()
	var err error
	if s.running, err = shell.Start(s.load(), zerolog.New(&s.log).With().Timestamp().Logger(), s.isolated); err != nil {
		s.t.Fatalf("servertest: %v", err)
	}
	s.latest.Store(s.running)
}

// reservePort finds a port that stays free while its server is stopped. The port is below the
// range that outgoing connections use. Other tests, in any process, leave it alone because this
// test holds the UDP port of the same number.
func reservePort(t testing.TB) int {
	t.Helper()
	const first, last = 10240, 32767
	for range 1000 {
		port := first + rand.IntN(last-first+1)
		addr := "127.0.0.1:" + strconv.Itoa(port)
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := net.Listen("tcp", addr); err == nil && listener.Close() == nil {
			return port
		}
	}
	t.Fatal("servertest: no free port on 127.0.0.1")
	return 0
}

// Addr returns the host and port to connect to, wherever the settings or a
// reconfig have put them. A restart does not change it.
func (s *Server) Addr() string {
	if latest := s.latest.Load(); latest != nil {
		return dialable(latest.Addr())
	}
	return s.addr
}

// dialable replaces a wildcard address with loopback.
func dialable(addr string) string {
	if host, port, _ := net.SplitHostPort(addr); net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return addr
}

// AdminAddr returns the host and port of the admin server, which the setting
// "admin.enableServer=true" opens, or "" if there is none. A restart changes it.
func (s *Server) AdminAddr() string {
	if s.running == nil {
		return ""
	}
	return dialable(s.running.AdminAddr())
}

// Mode returns "standalone", "leader", "follower", "observer" or "read-only",
// or "" while the server is stopped or has no quorum.
func (s *Server) Mode() string {
	if s.running == nil {
		return ""
	}
	return s.running.Mode()
}

// Stop stops the server if it is running. Its data and sessions are kept.
func (s *Server) Stop() {
	s.t.Helper()
	if s.running == nil {
		return
	}
	if err := s.running.Stop(); err != nil {
		s.t.Errorf("servertest: %v", err)
	}
	s.running = nil
}

// Restart stops the server if it is running, and starts it from its files.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.start()
}

// CutConnections closes every client's connection. Their sessions go on.
func (s *Server) CutConnections() {
	if s.running != nil {
		s.running.CloseConnections()
	}
}

// ExpireSession ends a live session as its timeout would. The session's ephemeral znodes are
// deleted, and its client is told when it reconnects. Any write made after the call is ordered
// after the session's end.
func (s *Server) ExpireSession(id int64) {
	s.t.Helper()
	if s.running == nil || !s.running.ExpireSession(id) {
		s.t.Fatalf("servertest: no running server has session %#x", id)
	}
}

// Log returns what the server has logged, as lines of JSON.
func (s *Server) Log() string { return s.log.String() }

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
