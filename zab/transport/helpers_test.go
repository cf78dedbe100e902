package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// In these tests a Transport has no Node, and the test plays its peers. What it
// reports to a Node is tested with whole servers, in conformance/ensemble.

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An idleHost counts events, and never handles them.
type idleHost struct {
	mu      sync.Mutex
	events  int
	failure error
}

func (h *idleHost) ReportAndRun(event func(*zab.Node)) { h.Report(event) }

func (h *idleHost) Report(func(*zab.Node)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events++
}

func (h *idleHost) Fail(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
}

func (h *idleHost) DecodeSnapshot(r io.Reader) (zab.State, error) {
	_, err := io.ReadFull(r, make([]byte, len(snapshotBody)))
	return nil, err
}

func (*idleHost) Scratch() (vfs.File, error) { return memfs.New().Create("/scratch") }

const snapshotBody = "the tree"

type rig struct {
	*Transport
	t    *testing.T
	host *idleHost
}

// start returns the Transport of server 2.
func start(t *testing.T, queueBytes int) rig {
	host := &idleHost{}
	transport := New(Options{
		ID: 2, BindRetries: 1, GreetingTimeout: 2 * patience, MaxPacketBytes: 1 << 20, QueueBytes: queueBytes, Log: zerolog.Nop(),
	}, host)
	t.Cleanup(transport.Stop)
	return rig{transport, t, host}
}

// configure gives servers 1 to 3 these election ports. The Transport does not bind
// its own ports, because the test gives it sockets with open. So the test needs no
// port that is sure to be free.
func (r rig) configure(elections ...net.Addr) {
	r.t.Helper()
	var text string
	for i, election := range elections {
		text += fmt.Sprintf("server.%d=127.0.0.1:1:%d\n", i+1, election.(*net.TCPAddr).Port)
	}
	m, err := quorum.Parse(text)
	check(r.t, err)
	r.active = m
	r.self, _ = m.Server(r.options.ID)
}

// open has the Transport accept connections on a socket that the test has bound.
func (r rig) open(kind portKind) net.Addr {
	socket := listen(r.t)
	r.running.Go(func() { r.accept(r.ctx, socket, kind) })
	return socket.Addr()
}

func (r rig) awaitEvents(n int) {
	r.t.Helper()
	eventually(r.t, fmt.Sprint(n, " events"), func() bool {
		r.host.mu.Lock()
		defer r.host.mu.Unlock()
		return r.host.events == n
	})
}

// dialTest returns both ends of a new link.
func (r rig) dialTest() (*link, net.Conn) {
	r.t.Helper()
	socket := listen(r.t)
	id := r.nextAcceptedLink()
	r.Dial(id, []string{socket.Addr().String()})
	return r.links[id], accept(r.t, socket)
}

func listen(t *testing.T) *net.TCPListener {
	t.Helper()
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

func accept(t *testing.T, socket *net.TCPListener) net.Conn {
	t.Helper()
	check(t, socket.SetDeadline(time.Now().Add(patience)))
	conn, err := socket.Accept()
	check(t, err)
	return bounded(t, conn)
}

func dial(t *testing.T, addr net.Addr, first []byte) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr.String())
	check(t, err)
	send(t, bounded(t, conn), first)
	return conn
}

func bounded(t *testing.T, conn net.Conn) net.Conn {
	t.Helper()
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func send(t *testing.T, conn net.Conn, b []byte) {
	t.Helper()
	_, err := conn.Write(b)
	check(t, err)
}

func expect(t *testing.T, conn net.Conn, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(conn, got)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("got %.100x, want %.100x", got, want)
	}
}

func expectClose(t *testing.T, conn net.Conn) {
	t.Helper()
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("got %d bytes and the error %v, want a close", n, err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
