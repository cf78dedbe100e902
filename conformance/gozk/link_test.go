package gozk

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	opCreate     = 1
	opDelete     = 2
	opSetData    = 5
	opMulti      = 14
	opAuth       = 100
	opSetWatches = 101

	handshakeReplyBytes = 40
)

// A link is the network between one client and the servers.
type link struct {
	ctx context.Context
	// If loseEvery is n, the link breaks the connection in place of delivering the reply to every
	// nth write.
	loseEvery, writes atomic.Int64
	// watching says that the client has a watch, so it sends setWatches when it resumes.
	watching atomic.Bool

	mu      sync.Mutex
	down    bool
	current *socket
}

// unplug breaks the connection, and allows no other until plug.
func (l *link) unplug() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = true
	_ = l.current.Close()
}

func (l *link) plug() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = false
}

func (l *link) dial(network, addr string, timeout time.Duration) (conn net.Conn, err error) {
	tried := poll(l.ctx, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.down {
			return false
		}
		if conn, err = net.DialTimeout(network, addr, timeout); err == nil {
			l.current = &socket{Conn: conn, link: l, watchesSet: make(chan struct{}), authSent: make(chan struct{}, 1)}
			conn = l.current
		}
		return true
	})
	if !tried {
		return nil, l.ctx.Err()
	}
	if err != nil {
		pause()
	}
	return conn, err
}

// A socket is one connection of a link. The client writes a frame at a time.
//
// It also works round a data race in go-zookeeper 1.0.4. When that client resumes a session, it
// reads its last zxid for setWatches while replies may already be raising it. So the socket holds
// replies back until setWatches has been sent. It holds back a failure of the connection too,
// because otherwise the unsent setWatches would go out on the next connection and be mistaken for
// that connection's own.
type socket struct {
	net.Conn
	link                 *link
	greeted, resumed     bool
	watchesDue           bool // resumed, and setWatches has not been sent
	received             int
	hold, doomed         atomic.Bool
	watchesSet, authSent chan struct{}
}

func (s *socket) Write(frame []byte) (int, error) {
	if !s.greeted {
		s.greeted = true
		session := binary.BigEndian.Uint64(frame[20:])
		s.resumed = session != 0 && s.link.watching.Load()
		s.watchesDue = s.resumed
		return s.Conn.Write(frame)
	}
	op := binary.BigEndian.Uint32(frame[8:])
	if s.watchesDue && op == opAuth { // The client sends nothing more until auth is answered.
		select {
		case s.authSent <- struct{}{}:
		default:
		}
	} else if s.watchesDue {
		s.hold.Store(op != opSetWatches)
		if op == opSetWatches {
			s.watchesDue = false
			close(s.watchesSet)
		}
	}
	if op == opCreate || op == opDelete || op == opSetData || op == opMulti {
		if n := s.link.loseEvery.Load(); n > 0 && s.link.writes.Add(1)%n == 0 {
			s.doomed.Store(true)
		}
	}
	n, err := s.Conn.Write(frame)
	if s.watchesDue && op != opAuth {
		return len(frame), nil // Read reports a failure.
	}
	return n, err
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.received += n
	if s.resumed && err != nil && s.received >= handshakeReplyBytes {
		select {
		case <-s.watchesSet:
		case <-s.authSent:
		case <-s.link.ctx.Done():
		}
	}
	if s.hold.Load() && err == nil {
		select {
		case <-s.watchesSet:
		case <-s.link.ctx.Done():
			return 0, io.EOF
		}
	}
	if s.doomed.Load() {
		_ = s.Close()
		return 0, io.EOF
	}
	return n, err
}
