package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A secure port does so to a caller without TLS, since it waits for five bytes.
func TestAPortThatHangsUpLateIsNotTakenForApache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := Control{Target: Target{Servers: []string{"secure:2281"}, Timeout: 10 * time.Second}}
		c.Dial = func(context.Context, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				defer far.Close()
				_ = far.SetDeadline(time.Now().Add(c.Timeout - time.Millisecond))
				_, _ = io.Copy(io.Discard, far)
			}()
			return near, nil
		}
		if err := c.Call(t.Context(), control.WhoAmI, nil, nil); CauseOf(err) != Unreachable || !strings.Contains(err.Error(), "no answer within 10s: it may hang, or need --tls") {
			t.Error(err)
		}
	})
}

func open(t *testing.T, target Target) *Client {
	t.Helper()
	if target.Timeout = time.Minute; target.Dial == nil {
		target.Dial = word.Plain
	}
	c, err := target.Open(t.Context())
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestConcurrentRequestsGetTheirOwnReplies(t *testing.T) {
	t.Parallel()
	c := open(t, Target{Servers: []string{servertest.Start(t).Addr()}, Chroot: "/app"})
	const n = 500
	check(t, c.MakeParents("/0", znode.World(proto.PermAll)))
	check(t, Each(t.Context(), n, nil, func(i int) error {
		path := fmt.Sprint("/", i)
		if _, err := c.Create(path, []byte(path), znode.World(proto.PermAll), proto.Persistent, 0); err != nil {
			return err
		}
		if data, _, err := c.Get(path); err != nil || string(data) != path {
			return errors.Join(err, fmt.Errorf("%s has %q", path, data))
		}
		return nil
	}))
	err := c.Multi(DeleteOp("/1", -1), CheckOp("/2", 7), DeleteOp("/3", -1))
	if CauseOf(err) != BadVersion || !strings.HasPrefix(err.Error(), "/2: ") {
		t.Errorf("a multi fails with %v", err)
	}
	if got, err := c.Descendants("/"); got != n {
		t.Errorf("there are %d znodes (%v)", got, err)
	}
}

func TestAServerThatSpeaksAnotherProtocolIsPassedOver(t *testing.T) {
	t.Parallel()
	web, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer web.Close()
	go func() {
		if conn, err := web.Accept(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
			conn.Close()
		}
	}()
	s := servertest.Start(t)
	if addr, _ := open(t, Target{Servers: []string{web.Addr().String(), s.Addr()}}).Connection(); addr != s.Addr() {
		t.Errorf("it is connected to %s", addr)
	}
}

func TestAnExpiredSessionEndsAWatchAndIsReplaced(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, "tickTime=50", "maxSessionTimeout=500", "4lw.commands.whitelist=dump")
	var away atomic.Bool
	c := open(t, Target{Servers: []string{s.Addr()}, Login: Login{Digests: []string{"a:b"}}, Dial: func(ctx context.Context, addr string) (net.Conn, error) {
		if away.Load() {
			return nil, errors.New("the network is down")
		}
		return word.Plain(ctx, addr)
	}})
	first := c.SessionID()
	err := c.Watch(t.Context(), "/", func(Change) bool {
		away.Store(true)
		defer away.Store(false)
		c.session.latest().socket.Close()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if dump, _ := word.Ask(t.Context(), s.Addr(), "dump"); strings.Contains(dump, "Session") && !strings.Contains(dump, c.SessionID().String()) {
				return true
			}
		}
		return false
	})
	if !errors.Is(err, ErrSessionExpired) || c.SessionID() == first {
		t.Errorf("the watch ends with %v, in the session %v after %v", err, c.SessionID(), first)
	}
	ids, err := c.WhoAmI()
	for CauseOf(err) == ConnectionLoss { // The timeout is short for a loaded machine.
		ids, err = c.WhoAmI()
	}
	if !strings.Contains(fmt.Sprint(ids), "{digest a}") {
		t.Errorf("the new session has the identities %v (%v)", ids, err)
	}
}

func TestEventsThatAreNotTakenAreBoundedAndTheGapIsTold(t *testing.T) {
	t.Parallel()
	c := open(t, Target{Servers: []string{servertest.Start(t).Addr()}})
	path := "/" + strings.Repeat("x", 200_000)
	_, err := c.Create(path, nil, znode.World(proto.PermAll), proto.Persistent, 0)
	check(t, err)
	const changes = maxBacklog/200_000 + 5
	seen := map[string]int{}
	check(t, c.WatchSubtree(t.Context(), "/", func(change Change) bool {
		if seen[change.Event]++; change.Event == "exists" {
			check(t, Each(t.Context(), changes, nil, func(int) error { _, err := c.Set(path, nil, -1); return err }))
		}
		return change.Event != "missed"
	}))
	if seen["changed"] != changes-5 {
		t.Errorf("it has seen %v of %d changes", seen, changes)
	}
}
