//go:build conformance

package clients

import (
	"fmt"
	"io"
	"log"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A goHolder is the holder of go-zookeeper on one member.
type goHolder struct {
	conn     *zk.Conn
	lock     *zk.Lock
	lockPath string
	rival    chan error // gets the result of the rival's Lock
	writes   atomic.Int32
	failure  atomic.Pointer[error] // the first
}

func startGoHolder(t *testing.T, member, rivalsMember *harness.Server) *goHolder {
	root, acl := fmt.Sprint("/go-", member.ID), zk.WorldACL(zk.PermAll)
	h := &goHolder{lockPath: root + "/lock", rival: make(chan error, 1)}
	h.conn = h.connect(t, member)
	h.lock = zk.NewLock(h.conn, h.lockPath, acl)
	harness.Check(t, h.lock.Lock())
	rival := zk.NewLock(h.connect(t, rivalsMember), h.lockPath, acl)
	go func() { h.rival <- rival.Lock() }()
	harness.Eventually(t, "contenders", func() int { return h.contenders(t) }, 2)
	counter, err := h.conn.Create(root+"/counter", nil, zk.FlagPersistent, acl)
	harness.Check(t, err)
	go func() { h.fail(h.write(counter)) }()
	return h
}

func (h *goHolder) fail(err error) { h.failure.CompareAndSwap(nil, &err) }

func (h *goHolder) connect(t *testing.T, s *harness.Server) *zk.Conn {
	var hadSession atomic.Bool
	conn, _, err := zk.Connect([]string{s.Addr}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithEventCallback(func(e zk.Event) {
			switch {
			case e.Type != zk.EventSession:
			case hadSession.Load():
				h.fail(fmt.Errorf("the client of member %d has changed to %v", s.ID, e.State))
			case e.State == zk.StateHasSession:
				hadSession.Store(true)
			}
		}))
	harness.Check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// write goes on until something fails, at the latest when the test closes the connection.
func (h *goHolder) write(path string) error {
	for ; ; time.Sleep(2 * time.Millisecond) {
		_, _, events, err := h.conn.ExistsW(path)
		if err != nil {
			return err
		}
		if _, err := h.conn.Set(path, nil, h.writes.Load()); err != nil {
			return err
		}
		if e := <-events; e.Type != zk.EventNodeDataChanged {
			return fmt.Errorf("the watch gave %+v", e)
		}
		h.writes.Add(1)
	}
}

func (h *goHolder) contenders(t *testing.T) int {
	names, _, err := h.conn.Children(h.lockPath)
	harness.Check(t, err)
	return len(names)
}

func (h *goHolder) check(t *testing.T) {
	t.Helper()
	goal := h.writes.Load() + 2
	harness.Await(t, "more writes of go-zookeeper", func() bool { return h.writes.Load() >= goal || h.failure.Load() != nil })
	if err := h.failure.Load(); err != nil {
		t.Fatal("go-zookeeper has failed:", *err)
	}
	harness.Equal(t, "contenders", h.contenders(t), 2)
	harness.Equal(t, "the rival has stopped waiting", len(h.rival) > 0, false)
}

func (h *goHolder) passOn(t *testing.T) {
	t.Helper()
	harness.Check(t, h.lock.Unlock())
	harness.Await(t, "the rival has stopped waiting", func() bool { return len(h.rival) > 0 })
	harness.Check(t, <-h.rival)
}
