package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

const (
	firstPause, longestPause = 50 * time.Millisecond, time.Second // Between two rounds of attempts to connect.
	closeTimeout             = time.Second
)

// A session moves from one connection to the next. One goroutine, in keep, makes the connections.
type session struct {
	target Target
	stop   context.CancelFunc
	turn   int // How many attempts keep has made, which decides the server of the next.

	authenticating sync.Mutex

	mu        sync.Mutex
	conn      *conn         // The latest one that has logged in. It may have broken.
	changed   chan struct{} // It is closed and replaced when conn or failure changes.
	failure   error         // Why there will be no further connection.
	complaint error         // Why the latest attempt has failed.
	login     Login
	watches   []*Events
}

func openSession(ctx context.Context, t Target) (*session, error) {
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &session{target: t, login: t.Login, stop: stop, changed: make(chan struct{})}
	go s.keep(keeping)
	if _, err := s.await(ctx); err != nil {
		stop()
		return nil, err
	}
	return s, nil
}

func (s *session) latest() *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conn
}

// await returns a connection that is not known to have broken.
func (s *session) await(ctx context.Context) (*conn, error) {
	var deadline <-chan time.Time
	for late := false; ; {
		s.mu.Lock()
		c, changed, failure, complaint := s.conn, s.changed, s.failure, s.complaint
		s.mu.Unlock()
		switch {
		case failure != nil:
			return nil, failure
		case c != nil && !c.isBroken():
			return c, nil
		case late:
			err := fmt.Errorf("no session with %s within %v", strings.Join(s.target.Servers, ","), s.target.Timeout)
			if complaint != nil {
				err = fmt.Errorf("%w: %s", err, complaint.Error())
			}
			return nil, Because(Unreachable, err)
		case deadline == nil:
			deadline = time.After(s.target.Timeout)
		}
		select {
		case <-changed:
		case <-deadline:
			late = true
		case <-ctx.Done():
			if c != nil {
				return nil, Because(Unreachable, fmt.Errorf("no server has taken the session since its connection was lost: %w", context.Cause(ctx)))
			}
			return nil, context.Cause(ctx)
		}
	}
}

// announce records a new connection, or that there will be none.
func (s *session) announce(c *conn, failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure = failure; c != nil {
		s.conn, s.complaint = c, nil
	}
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *session) keep(ctx context.Context) {
	var previous *conn
	for number := 1; ; {
		c, err := s.connect(ctx, previous)
		if errors.Is(err, ErrSessionExpired) {
			previous = nil
			continue
		} else if err != nil {
			s.announce(nil, err)
			return
		}
		c.number, previous = number, c
		number++
		s.announce(c, nil)
		soonest := time.Now().Add(firstPause)
		select {
		case <-c.broken:
			time.Sleep(time.Until(soonest)) // A server may close each connection at once, as on a request that is too long.
		case <-ctx.Done():
			time.AfterFunc(closeTimeout, func() { c.socket.Close() }) // The wait for the first connection may have just ended.
		}
	}
}

// connect tries the servers in turn, until one takes the session or says that it has expired. It gives up if the
// login is refused, since each further attempt would count against the user.
func (s *session) connect(ctx context.Context, previous *conn) (*conn, error) {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		unknownHosts := 0
		for range s.target.Servers {
			addr, round := s.target.Servers[s.turn%len(s.target.Servers)], s.turn/len(s.target.Servers)
			s.turn++
			c, err := s.attempt(ctx, addr, round, previous)
			if err == nil || CauseOf(err) == NoAuth || previous != nil && errors.Is(err, ErrSessionExpired) {
				return c, err
			}
			if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
				unknownHosts++
			}
			err = s.complain(addr, err)
			if unknownHosts == len(s.target.Servers) && s.latest() == nil {
				return nil, Because(Unreachable, err)
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil, errors.New("the session is closed")
}

func (s *session) complain(addr string, err error) error {
	switch {
	case control.IsHangUp(err) && s.target.Secure:
		err = errors.New("it closed the connection: it may have no quorum, or not take TLS on that port, or not trust the client's certificate")
	case control.IsHangUp(err):
		err = errors.New("it closed the connection: it may have no quorum, or too many clients from this address, or need --tls")
	}
	err = fmt.Errorf("%s: %w", addr, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.complaint = err
	return err
}

// share is the part of the Timeout that each server has for its first answer, so that one which hangs leaves time for the others.
func (t Target) share() time.Duration {
	return max(t.Timeout/time.Duration(len(t.Servers)), time.Second)
}

// attempt connects to one server and logs in.
func (s *session) attempt(ctx context.Context, addr string, round int, previous *conn) (*conn, error) {
	greeting, cancel := context.WithTimeout(ctx, s.target.share())
	defer cancel()
	socket, err := s.target.Dial(greeting, s.target.pick(greeting, addr, round))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	deadline, _ := greeting.Deadline()
	_ = socket.SetReadDeadline(deadline)
	c, err := handshake(socket, previous, s.target.Timeout)
	if err != nil {
		socket.Close()
		return nil, err
	}
	c.addr = addr
	go c.read(func(e Event) { s.notify(c, e) })
	go c.ping()
	s.mu.Lock()
	login := s.login
	s.mu.Unlock()
	if login.SASL != nil { // This is what to say if the time runs out, as it does on a KDC that is silent.
		_ = s.complain(addr, fmt.Errorf("the login with %v has not ended", login.SASL))
	}
	if err := login.present(c, addr); err != nil {
		if previous == nil {
			c.closeSession()
		}
		socket.Close()
		return nil, err
	}
	return c, nil
}

// pick returns the address to dial in a round of attempts. A name may stand for all members, and a dialer would
// stay with the first that accepts a connection, even if that one does not serve. TLS needs the name itself.
func (t Target) pick(ctx context.Context, addr string, round int) string {
	host, port, _ := net.SplitHostPort(addr)
	if round == 0 || t.Secure {
		return addr
	}
	ips, _ := net.DefaultResolver.LookupHost(ctx, host) // The dialer reports a failure.
	if len(ips) < 2 {
		return addr
	}
	slices.Sort(ips)
	return net.JoinHostPort(ips[round%len(ips)], port)
}

func (c *conn) closeSession() {
	defer time.AfterFunc(closeTimeout, func() { c.socket.Close() }).Stop()
	_, _ = c.call(proto.OpCloseSession, nil) // If this fails, the session expires.
}

func (s *session) close() {
	s.stop() // It comes first, or else keep would try to resume the session once the server has hung up.
	c := s.latest()
	c.closeSession()
	c.socket.Close()
}

// AddDigest adds the identity user:password to the session, on this connection and on later ones.
func (c *Client) AddDigest(secret string) error {
	s := c.session
	s.authenticating.Lock()
	defer s.authenticating.Unlock()
	s.mu.Lock()
	s.login.Digests = append(slices.Clone(s.login.Digests), secret)
	s.mu.Unlock()
	conn, err := s.await(c.ctx)
	if err == nil {
		err = conn.addDigest(secret)
	}
	return Explain("authenticating", err)
}
