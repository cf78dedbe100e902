package shell

import (
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/transport"
)

// A bell wakes a goroutine. Rings that come while it is busy count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// An inbox holds the events for the replica's goroutine. It has no bound of its own,
// because a connection stops reading while too many of its requests are outstanding.
type inbox struct {
	mu     sync.Mutex
	events []func()
	bell   bell
}

func (in *inbox) post(event func()) {
	in.mu.Lock()
	in.events = append(in.events, event)
	in.mu.Unlock()
	in.bell.ring()
}

// swap returns the waiting events. The inbox goes on in the memory of spent, the previous batch.
func (in *inbox) swap(spent []func()) []func() {
	clear(spent)
	in.mu.Lock()
	defer in.mu.Unlock()
	events := in.events
	in.events = spent[:0]
	return events
}

// run calls step with each batch of events. It also calls step at the deadline that step last returned.
func (in *inbox) run(stop <-chan struct{}, now func() time.Duration, step func(...func()) time.Duration) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var events []func()
	armed, armedFor := true, time.Duration(0)
	for {
		select {
		case <-stop:
			return
		case <-timer.C:
			armed = false
		case <-in.bell:
		}
		events = in.swap(events)
		due := step(events...)
		if !armed || due != armedFor {
			armed, armedFor = true, due
			timer.Reset(due - now())
		}
	}
}

func (s *Server) elapsed() time.Duration { return time.Since(s.started) }

// step runs one batch of events, and returns when the next is due.
func (s *Server) step(events ...func()) time.Duration {
	now := time.Now()
	return s.replica.Step(clock.Time{Elapsed: now.Sub(s.started), UnixMs: now.UnixMilli()}, events...)
}

// runReplica is the goroutine that owns the replica.
func (s *Server) runReplica() {
	s.inbox.run(s.stopping, s.elapsed, s.step)
}

// host is the Server as its disk and its transport see it.
type host struct{ *Server }

func (h host) Wake()               { h.diskBell.ring() }
func (h host) Go(job func())       { h.running.Go(job) }
func (h host) Now() time.Duration  { return h.elapsed() }
func (host) Sleep(d time.Duration) { time.Sleep(d) }

func (h host) Report(event func(*zab.Node)) {
	h.inbox.post(func() { event(h.replica.Node()) })
}

func (h host) Fail(err error) { h.fail(err) }

// reconfigurer is the transport, and also moves the client port when a new
// membership says so.
type reconfigurer struct {
	*transport.Transport
	server *Server
}

func (r reconfigurer) Configure(active, proposed *quorum.Membership) {
	r.Transport.Configure(active, proposed)
	s := r.server
	self, _ := active.Server(s.config.ID)
	address := self.ClientAddress()
	if address == "" || address == s.clientLine {
		return
	}
	s.clientLine = address
	s.port.Move(address)
}
