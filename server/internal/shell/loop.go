package shell

import (
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/transport"
)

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

func (h host) ReportAndRun(event func(*zab.Node)) {
	h.inbox.postAndRun(func() { event(h.replica.Node()) })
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
	if address == "" || address == s.clientLine || s.config.Client.Closed {
		return
	}
	s.clientLine = address
	s.port.Move(address)
}
