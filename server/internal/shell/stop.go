package shell

import (
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/audit"
)

// handOverLimit is how long a leader that is told to stop waits for its last commits.
const handOverLimit = time.Second

func (s *Server) fail(err error) {
	s.failOnce.Do(func() {
		s.stats.Unrecoverable.Add(1)
		s.err = err
		close(s.failed)
	})
}

// Failed is closed when the server cannot go on. It acknowledges no more
// writes; call Stop, which returns the cause.
func (s *Server) Failed() <-chan struct{} { return s.failed }

// Stop hands over, closes the ports and the files, and waits for every
// goroutine. Sessions are kept for the next start.
func (s *Server) Stop() error {
	s.handOverOnce.Do(s.handOver)
	return s.close()
}

// handOver lets a leader commit what it has proposed, and then closes its links. The election port
// closes first, so that the learners do not wait for this server's vote in the election that follows.
func (s *Server) handOver() {
	s.auditServer("serverStop", audit.Invoked)
	if s.peers != nil {
		s.peers.Withdraw()
		defer s.peers.AwaitClosedLinks()
	}
	retired := make(chan struct{})
	s.inbox.post(func() { s.replica.Retire(handOverLimit, func() { close(retired) }) })
	select {
	case <-retired:
	case <-s.failed:
	}
}

// close also undoes a start that got only part of the way.
func (s *Server) close() error {
	s.closeOnce.Do(func() {
		if s.port != nil {
			s.port.Close()
		}
		_, _ = s.metrics.server.Close(), s.admin.server.Close()
		if s.disk != nil {
			s.disk.Cancel()
		}
		close(s.stopping)
		s.running.Wait()
		if s.peers != nil {
			s.peers.Stop()
		}
		s.closeSecurity()
		if s.store != nil {
			if err := s.store.Close(); s.err == nil {
				s.err = err
			}
		}
	})
	return s.err
}
