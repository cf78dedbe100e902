package members

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A valve holds back bytes, as a network that stalls without breaking does.
type valve struct {
	changed sync.Cond
	left    int
}

func newValve() *valve { return &valve{changed: sync.Cond{L: &sync.Mutex{}}, left: math.MaxInt} }

// allow lets so many more bytes through.
func (v *valve) allow(bytes int) {
	v.changed.L.Lock()
	defer v.changed.L.Unlock()
	v.left = bytes
	v.changed.Broadcast()
}

func (v *valve) shut() { v.allow(0) }

func (v *valve) open() { v.allow(math.MaxInt) }

func (v *valve) isShut() bool {
	v.changed.L.Lock()
	defer v.changed.L.Unlock()
	return v.left <= 0
}

// Write returns once b may pass.
func (v *valve) Write(b []byte) (int, error) {
	v.changed.L.Lock()
	defer v.changed.L.Unlock()
	for v.left <= 0 {
		v.changed.Wait()
	}
	v.left -= len(b)
	return len(b), nil
}

// proxy returns a port that leads to target. What target sends passes through v.
func proxy(t *testing.T, target int, v *valve) int {
	t.Helper()
	own := port(t)
	listener, err := net.Listen("tcp", loopback(own))
	harness.Check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		v.open()
		running.Wait()
	})
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { relay(ctx, near, target, v) })
		}
	})
	return own
}

func relay(ctx context.Context, near net.Conn, target int, v *valve) {
	defer near.Close()
	far, err := net.Dial("tcp", loopback(target))
	if err != nil {
		return
	}
	hangUp := func() { _, _ = near.Close(), far.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	var upstream sync.WaitGroup
	upstream.Go(func() {
		_, _ = io.Copy(far, near)
		hangUp()
	})
	_, _ = io.Copy(io.MultiWriter(v, near), far)
	hangUp()
	upstream.Wait()
}

// configureBehindProxies has each member know the others only by proxies of its
// own. It returns the valves on what each receives from its leader.
func (e ensemble) configureBehindProxies(settings ...string) map[*member]*valve {
	valves := map[*member]*valve{}
	for _, m := range e {
		valves[m] = newValve()
		lines := []string{m.line()}
		for _, other := range e.without(m) {
			quorum, election := proxy(m.t, other.quorum, valves[m]), proxy(m.t, other.election, newValve())
			lines = append(lines, other.lineAt(fmt.Sprintf("127.0.0.1:%d:%d", quorum, election)))
		}
		m.configure(lines, settings)
	}
	return valves
}
