package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"
)

const (
	bindRetry    = time.Second
	acceptRetry  = 50 * time.Millisecond
	maxUngreeted = 128
)

type portKind string

const (
	electionPort portKind = "election"
	quorumPort   portKind = "quorum"
	observerPort portKind = "observer master"
)

type port struct {
	kind    portKind
	address string
}

type listener struct {
	stop    context.CancelFunc
	stopped chan struct{}
}

// updatePorts opens and closes listeners to match this server's line. The
// quorum port stays open in every role, so that a learner which finishes the
// election before its leader is not refused. The caller holds t.mu.
func (t *Transport) updatePorts() {
	if t.withdrawn {
		return
	}
	wanted := map[port]bool{}
	for _, a := range t.self.Addresses {
		host := a.Host
		if t.options.ListenOnAllIPs {
			host = ""
		}
		want := func(kind portKind, number int) {
			wanted[port{kind, net.JoinHostPort(host, strconv.Itoa(number))}] = true
		}
		want(electionPort, a.ElectionPort)
		want(quorumPort, a.QuorumPort)
		if t.servesObservers {
			want(observerPort, t.options.ObserverMasterPort)
		}
	}
	closing := t.closePortsBut(wanted)
	for p := range wanted {
		if t.ports[p] != nil {
			continue
		}
		ctx, stop := context.WithCancel(t.ctx)
		l := &listener{stop, make(chan struct{})}
		t.ports[p] = l
		t.running.Go(func() {
			defer close(l.stopped)
			for _, stopped := range closing { // A closing listener may still hold this address.
				<-stopped
			}
			t.listen(ctx, p)
		})
	}
}

// closePortsBut stops every listener that is not wanted. For each, it returns a
// channel that is closed once the port is free. The caller holds t.mu.
func (t *Transport) closePortsBut(wanted map[port]bool) (closing []chan struct{}) {
	for p, l := range t.ports {
		if !wanted[p] {
			l.stop()
			closing = append(closing, l.stopped)
			delete(t.ports, p)
		}
	}
	return closing
}

// listen binds a port and accepts connections on it until ctx is cancelled. It
// retries without limit while the host name does not resolve, because a Kubernetes
// pod can start before its name is in DNS. Any other failure to bind the election or
// quorum port counts against Options.BindRetries.
func (t *Transport) listen(ctx context.Context, p port) {
	config := net.ListenConfig{KeepAlive: t.keepAlive()}
	var lastError string
	for failures := 0; ; {
		socket, err := config.Listen(ctx, t.options.Network, p.address)
		if err == nil {
			t.log.Info().Str("port", string(p.kind)).Stringer("address", socket.Addr()).Msg("listening for peers")
			t.accept(ctx, socket, p.kind)
			return
		}
		if ctx.Err() != nil {
			return
		}
		if _, unresolved := errors.AsType[*net.DNSError](err); !unresolved && p.kind != observerPort {
			failures++
		}
		if failures > 0 && failures == t.options.BindRetries {
			t.host.Fail(fmt.Errorf("%w: %s port of server.%d (is myid right?): %w", ErrBind, p.kind, t.options.ID, err))
			return
		}
		if lastError != err.Error() {
			lastError = err.Error()
			t.log.Warn().Str("port", string(p.kind)).Int64("myid", int64(t.options.ID)).Err(err).
				Msg("cannot listen for peers yet; trying again")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(bindRetry):
		}
	}
}

func (t *Transport) accept(ctx context.Context, socket net.Listener, kind portKind) {
	defer closeOnStop(ctx, socket)()
	t.countBound(kind, +1)
	defer t.countBound(kind, -1)
	for {
		accepted, err := socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // Most likely the process is out of file descriptors.
			t.log.Error().Err(err).Msg("cannot accept a peer")
			time.Sleep(acceptRetry)
			continue
		}
		conn := newPeerConn(accepted, "")
		t.awaitGreeting(conn)
		t.running.Go(func() {
			defer t.adopt(conn)()
			defer t.greeted(conn)
			if err := t.serve(conn, kind); err != nil && !isHangUp(err) {
				t.log.Warn().Str("port", string(kind)).Stringer("from", conn.RemoteAddr()).Err(err).Msg("closing a connection")
			}
		})
	}
}

func (t *Transport) serve(conn *peerConn, kind portKind) error {
	if err := t.acceptTLS(conn); err != nil {
		return err
	}
	if kind == electionPort {
		return t.acceptVoter(conn)
	}
	return t.acceptLearner(conn, kind == observerPort)
}

// awaitGreeting gives a new connection a deadline by which to show that it comes
// from a peer. If too many connections are waiting, it closes the oldest, so that
// silent connections can neither use up the file descriptors nor keep a peer out.
func (t *Transport) awaitGreeting(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(t.options.GreetingTimeout))
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.ungreeted) == maxUngreeted {
		_ = t.ungreeted[0].Close()
		t.ungreeted = t.ungreeted[1:]
	}
	t.ungreeted = append(t.ungreeted, conn)
}

// greeted lifts the limits that awaitGreeting has put on conn.
func (t *Transport) greeted(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Time{})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ungreeted = slices.DeleteFunc(t.ungreeted, func(other net.Conn) bool { return other == conn })
}

// countBound records that a port was bound or closed. When a port is bound, it
// retries the dials that startDial has postponed.
func (t *Transport) countBound(kind portKind, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bound[kind] += change
	for id, p := range t.voters {
		if change > 0 && p.postponed && p.conn == nil {
			t.startDial(id, p)
		}
	}
}

// isHangUp reports whether the peer closed the connection, as a health probe does,
// or this server closed it. Neither is worth a line in the log.
func isHangUp(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) }
