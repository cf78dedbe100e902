package transport

import (
	"context"
	"errors"
	"net"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file lends the election port to control connections, on which members answer an operator's questions. They
// have the Guard of any peer connection, and the Node never hears of them.

// A ControlHandler serves a control connection until it is done, or ctx ends. Until it calls admitted, the connection
// counts among those that have sent no greeting.
type ControlHandler func(ctx context.Context, conn net.Conn, from quorum.ServerID, admitted func())

// DialControl opens a control connection to a member. The caller must close it.
func (t *Transport) DialControl(ctx context.Context, id quorum.ServerID) (net.Conn, error) {
	t.mu.Lock()
	var addresses []string
	if t.active != nil {
		addresses = t.configured(id)
	}
	t.mu.Unlock()
	conn, err := t.dial(ctx, addresses)
	if err != nil {
		return nil, err
	}
	c := controlConn{conn, t.adopt(conn)}
	detach := context.AfterFunc(ctx, c.close)
	hello := peer.Hello{ID: int64(t.options.ID), Control: true}
	err = t.introduce(conn, hello.Append(nil))
	if !detach() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

type controlConn struct {
	*peerConn
	close func()
}

func (c controlConn) Close() error {
	c.close()
	return nil
}

// OffersControl reports whether a member takes control connections. That is known only if it has voted on the present
// election connection, since another program may have taken its place after any earlier one.
func (t *Transport) OffersControl(id quorum.ServerID) (offers, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.voters[id]
	if p == nil || p.conn == nil || p.votedOn != p.conn {
		return false, false
	}
	return p.features.Has(peer.Control), true
}

func (t *Transport) recordFeatures(id quorum.ServerID, conn net.Conn, features peer.Features) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.voters[id]; p != nil && p.conn == conn {
		p.votedOn, p.features = conn, features
	}
}

func (t *Transport) acceptControl(conn *peerConn, from quorum.ServerID) error {
	if t.options.Control == nil {
		return errors.New("this server takes no control connections")
	}
	if err := t.admit(conn, false); err != nil {
		return err
	}
	t.options.Control(t.ctx, conn, from, func() { t.greeted(conn) })
	return nil
}
