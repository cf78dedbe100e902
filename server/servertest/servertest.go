// Package servertest runs a real ZabKeeper server inside a Go test, as httptest
// does for HTTP:
//
//	s := servertest.Start(t)
//	conn, _, err := zk.Connect([]string{s.Addr()}, 10*time.Second)
package servertest

import (
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/config"
)

// defaults suit tests: any number of connections, session timeouts from 0.2 s
// to a minute, every four-letter word, and no waiting for the disk.
const defaults = `clientPortAddress=127.0.0.1
maxClientCnxns=0
tickTime=100
maxSessionTimeout=60000
4lw.commands.whitelist=*
forceSync=no
preAllocSize=64
`

// A Server is a server on loopback with a directory of its own. Its methods
// fail the test if they go wrong, so call them from the test's goroutine.
type Server struct {
	t       testing.TB
	dir     string
	text    string
	flags   []string
	addr    string
	running *server.Server
	log     syncBuffer
}

// Start returns a Server that is serving on a free port, and stops it when the
// test ends. Each setting is a line of zoo.cfg, such as "tickTime=50", or a
// flag, such as "-Djute.maxbuffer=4096".
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, dir: t.TempDir()}
	s.text = defaults + "clientPort=0\ndataDir=" + strings.ReplaceAll(strconv.QuoteToASCII(s.dir), `"`, "") + "\n"
	for _, setting := range settings {
		if strings.HasPrefix(setting, "-D") {
			s.flags = append(s.flags, setting)
		} else {
			s.text += setting + "\n"
		}
	}
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("log of the server at %s:\n%s", s.addr, s.Log())
		}
	})
	s.start()
	s.addr = s.running.Addr()
	_, port, _ := net.SplitHostPort(s.addr)
	s.text += "clientPort=" + port + "\n"
	return s
}

func (s *Server) start() {
	s.t.Helper()
	c, err := config.Parse(filepath.Join(s.dir, "zoo.cfg"), []byte(s.text), s.flags)
	if err != nil {
		s.t.Fatalf("servertest: %v", err)
	}
	if s.running, err = server.Start(c, zerolog.New(&s.log).With().Timestamp().Logger()); err != nil {
		s.t.Fatalf("servertest: %v", err)
	}
}

// Addr returns the host and port to connect to. A restart does not change it.
func (s *Server) Addr() string { return s.addr }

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

// ExpireSession ends a live session as its timeout would: its ephemeral znodes
// go, and its client is told when it reconnects. Any write made after the call
// comes after the session's end.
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
