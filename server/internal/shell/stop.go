package shell

import (
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/audit"
)

const (
	// leaveLimit is how long a server that is told to stop waits for a successor, and for its clients' requests.
	leaveLimit = 3 * time.Second
	// retireLimit is how long one that still leads after that waits for its last commits.
	retireLimit = time.Second
)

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
	s.leaveOnce.Do(s.leave)
	return s.close()
}

// leave gives up the leadership and the clients in good order, and then closes the links. The election
// port closes before those, so that the learners do not wait for this server's vote if there is an election.
func (s *Server) leave() {
	s.auditServer("serverStop", audit.Invoked)
	s.complete(func(done func()) { s.replica.Leave(leaveLimit, done) })
	if s.peers != nil {
		s.peers.Withdraw()
		defer s.peers.AwaitClosedLinks()
	}
	s.complete(func(done func()) { s.replica.Retire(retireLimit, done) })
	s.port.AwaitClosing()
}

// complete starts something on the replica's goroutine, and waits until that is done or the server has failed.
func (s *Server) complete(start func(done func())) {
	finished := make(chan struct{})
	s.inbox.post(func() { start(func() { close(finished) }) })
	select {
	case <-finished:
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
