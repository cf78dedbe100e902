package servertest_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/goleak"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

const patience = 30 * time.Second

var open = zk.WorldACL(zk.PermAll)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type client struct {
	*zk.Conn
	states chan zk.State
}

func connect(t *testing.T, s *servertest.Server) client {
	t.Helper()
	states := make(chan zk.State, 16)
	conn, _, err := zk.Connect([]string{s.Addr()}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithEventCallback(func(event zk.Event) {
			if event.State == zk.StateHasSession || event.State == zk.StateExpired {
				states <- event.State
			}
		}))
	check(t, err)
	t.Cleanup(conn.Close)
	c := client{conn, states}
	c.await(t, zk.StateHasSession)
	return c
}

// await checks the outcome of the client's next handshake.
func (c client) await(t *testing.T, want zk.State) {
	t.Helper()
	select {
	case state := <-c.states:
		if state != want {
			t.Fatalf("the client has %v, want %v", state, want)
		}
	case <-time.After(patience):
		t.Fatalf("the client never had %v", want)
	}
}

func (c client) create(t *testing.T, znode string, flags int32) {
	t.Helper()
	_, err := c.Create(znode, []byte("data"), flags, open)
	check(t, err)
}

func (c client) has(t *testing.T, znode string, want bool) {
	t.Helper()
	data, _, err := c.Get(znode)
	if want && string(data) != "data" || !want && !errors.Is(err, zk.ErrNoNode) {
		t.Fatalf("%s has data %q and error %v, want it to exist: %v", znode, data, err, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachServerHasItsOwnPortAndData(t *testing.T) {
	t.Parallel()
	a, b := servertest.Start(t), servertest.Start(t)
	if !strings.HasPrefix(a.Addr(), "127.0.0.1:") || !strings.Contains(a.Log(), a.Addr()) {
		t.Errorf("%s is not on loopback, or not in the log:\n%s", a.Addr(), a.Log())
	}
	c := connect(t, a)
	c.create(t, "/a", zk.FlagPersistent)
	c.has(t, "/a", true)
	connect(t, b).has(t, "/a", false)
}

func TestRestartKeepsTheAddressDataAndSessions(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	addr, c := s.Addr(), connect(t, s)
	c.create(t, "/persistent", zk.FlagPersistent)
	c.create(t, "/ephemeral", zk.FlagEphemeral)
	s.Restart()
	s.Stop()
	s.Stop()
	s.CutConnections()
	if zk.FLWRuok([]string{addr}, patience)[0] {
		t.Error("a stopped server answers")
	}
	s.Restart()
	if s.Addr() != addr {
		t.Errorf("the address changed from %s to %s", addr, s.Addr())
	}
	c.await(t, zk.StateHasSession)
	c.has(t, "/persistent", true)
	c.has(t, "/ephemeral", true)
}

func TestCutConnectionsKeepsSessions(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	a, b := connect(t, s), connect(t, s)
	a.create(t, "/ephemeral", zk.FlagEphemeral)
	s.CutConnections()
	a.await(t, zk.StateHasSession)
	b.await(t, zk.StateHasSession)
	b.has(t, "/ephemeral", true)
}

func TestExpireSessionEndsOneSessionBeforeAnyLaterWrite(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	victim, other := connect(t, s), connect(t, s)
	victim.create(t, "/victim", zk.FlagEphemeral)
	other.create(t, "/other", zk.FlagEphemeral)
	s.ExpireSession(victim.SessionID())
	other.create(t, "/victim", zk.FlagEphemeral)
	victim.await(t, zk.StateExpired)
	victim.await(t, zk.StateHasSession)
	victim.has(t, "/other", true)
}

func TestAStandaloneServerLogsThatItServes(t *testing.T) {
	t.Parallel()
	if log := servertest.Start(t).Log(); !regexp.MustCompile(`"role":"standalone".*"message":"serving"`).MatchString(log) {
		t.Error("no line says so")
	}
}

func TestSettingsAndFlagsOverrideDefaultsAndSurviveARestart(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "4lw.commands.whitelist=srvr", "-Djute.maxbuffer=4096")
	for range 2 {
		if zk.FLWRuok([]string{s.Addr()}, patience)[0] {
			t.Error("ruok is answered, but is not in the whitelist")
		}
		c := connect(t, s)
		_, err := c.Set("/", make([]byte, 4000), -1)
		check(t, err)
		if _, err := c.Set("/", make([]byte, 4097), -1); !errors.Is(err, zk.ErrConnectionClosed) {
			t.Errorf("a request above jute.maxbuffer gave %v", err)
		}
		s.Restart()
	}
}

// A recorder records a fatal failure instead of failing the test.
type recorder struct {
	testing.TB
	message string
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMisuseFailsTheTestWithTheCause(t *testing.T) {
	t.Parallel()
	for cause, misuse := range map[string]func(testing.TB){
		"tickTime": func(t testing.TB) { servertest.Start(t, "tickTime=soon") },
		"0x2a":     func(t testing.TB) { servertest.Start(t).ExpireSession(42) },
		"no running server": func(t testing.TB) {
			s := servertest.Start(t)
			s.Stop()
			s.ExpireSession(42)
		},
	} {
		r := &recorder{TB: t}
		var running sync.WaitGroup
		running.Go(func() { misuse(r) })
		running.Wait()
		if !strings.Contains(r.message, cause) {
			t.Errorf("the failure is %q, want one with %q", r.message, cause)
		}
	}
}

// This test is not parallel, because it would count the goroutines of other tests as leaks.
func TestNothingOutlivesTheTest(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Run("with a client that never speaks or leaves", func(inner *testing.T) {
		s := servertest.Start(inner)
		s.Restart()
		silent, err := net.Dial("tcp", s.Addr())
		check(inner, err)
		t.Cleanup(func() { _ = silent.Close() })
		connect(inner, s).create(inner, "/a", zk.FlagEphemeral)
	})
	goleak.VerifyNone(t, before)
}
