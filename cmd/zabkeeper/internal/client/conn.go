package client

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	// maxReply keeps a port that speaks another protocol from making the client allocate what its first bytes spell.
	maxReply = 256 << 20
	// authXid is the xid of every auth request. Apache answers it ahead of requests that were sent earlier.
	authXid int32 = -4
)

// A conn is one connection of a session, from its handshake until it breaks.
type conn struct {
	addr     string
	number   int // Which of the session's connections it is, counted from 1.
	id       proto.SessionID
	password []byte
	lastZxid atomic.Int64 // The latest that a reply has shown. The next server must not be behind it.

	socket  net.Conn
	in      *bufio.Reader
	silence time.Duration // How long the server may say nothing, although it is pinged.

	sending sync.Mutex // It is held for a write, and never by the reader.
	xid     int32

	mu      sync.Mutex
	waiting map[int32]chan reply

	broken chan struct{} // It is closed once the reader has ended.
}

type reply struct {
	code proto.Code
	body []byte
}

// handshake asks the server for a new session, or for that of the previous connection if there is one.
func handshake(socket net.Conn, previous *conn, timeout time.Duration) (*conn, error) {
	c := &conn{
		socket: socket, in: bufio.NewReaderSize(socket, 64<<10), password: make([]byte, 16),
		waiting: map[int32]chan reply{}, broken: make(chan struct{}),
	}
	if previous != nil {
		c.id, c.password = previous.id, previous.password
		c.lastZxid.Store(previous.lastZxid.Load())
	}
	const protocolVersion int32 = 0
	b := jute.AppendLong(jute.AppendInt(nil, protocolVersion), c.lastZxid.Load())
	b = jute.AppendInt(b, int32(min(timeout, 24*time.Hour).Milliseconds()))
	b = jute.AppendBuffer(jute.AppendLong(b, c.id), c.password)
	if _, err := socket.Write(jute.AppendBuffer(nil, b)); err != nil {
		return nil, err
	}
	frame, err := c.readFrame(1 << 10)
	if err != nil {
		return nil, err
	}
	r := jute.NewReader(frame)
	r.Int() // The protocol's version.
	granted := time.Duration(r.Int()) * time.Millisecond
	c.id, c.password, c.silence = proto.SessionID(r.Long()), r.Buffer(), granted*2/3
	switch {
	case r.Err() != nil:
		return nil, errNotZooKeeper
	case granted <= 0:
		return nil, ErrSessionExpired
	}
	return c, nil
}

var errNotZooKeeper = errors.New("its answer is not in ZooKeeper's protocol")

func (c *conn) readFrame(limit uint32) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(c.in, length[:]); err != nil {
		return nil, err
	}
	n := binary.BigEndian.Uint32(length[:])
	if n > limit {
		return nil, errNotZooKeeper
	}
	frame := make([]byte, n)
	_, err := io.ReadFull(c.in, frame)
	return frame, err
}

// read hands out the replies and events until the connection breaks.
func (c *conn) read(notify func(Event)) {
	defer close(c.broken)
	defer c.socket.Close()
	for {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.silence))
		frame, err := c.readFrame(maxReply)
		r := jute.NewReader(frame)
		xid, zxid, code := r.Int(), r.Long(), proto.Code(r.Int())
		switch {
		case err != nil || r.Err() != nil:
			return
		case xid == proto.EventXid:
			kind, _, path := proto.EventType(r.Int()), r.Int(), string(r.Buffer())
			notify(Event{Type: kind, Path: path, Zxid: proto.Zxid(max(zxid, 0))})
			continue
		case zxid > c.lastZxid.Load():
			c.lastZxid.Store(zxid)
		}
		c.mu.Lock()
		caller := c.waiting[xid]
		delete(c.waiting, xid)
		c.mu.Unlock()
		if caller != nil { // Nobody waits for the reply to a ping.
			caller <- reply{code, r.Rest()}
		}
	}
}

// ping keeps the session alive until the connection breaks.
func (c *conn) ping() {
	ticker := time.NewTicker(c.silence / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			c.sending.Lock()
			c.write(proto.PingXid, proto.OpPing, nil)
			c.sending.Unlock()
		case <-c.broken:
			return
		}
	}
}

// write leaves a failure for the reader to find, which may first get a reply that explains it.
func (c *conn) write(xid int32, op proto.OpCode, body []byte) {
	const header = 8
	b := jute.AppendInt(make([]byte, 0, 4+header+len(body)), int32(header+len(body)))
	_, _ = c.socket.Write(append(jute.AppendInt(jute.AppendInt(b, xid), op), body...))
}

// call sends a request and returns the body of its reply. Only one auth request may be under way at a time.
func (c *conn) call(op proto.OpCode, body []byte) ([]byte, error) {
	answer, xid := make(chan reply, 1), authXid
	c.sending.Lock()
	if op != proto.OpAuth {
		c.xid = c.xid%(1<<31-1) + 1
		xid = c.xid
	}
	c.mu.Lock()
	c.waiting[xid] = answer
	c.mu.Unlock()
	c.write(xid, op, body)
	c.sending.Unlock()
	select {
	case r := <-answer:
		return r.body, errorOf(r.code)
	case <-c.broken:
	}
	if len(answer) > 0 { // A server closes the connection right after some refusals.
		r := <-answer
		return r.body, errorOf(r.code)
	}
	return nil, ErrConnectionLost
}

func (c *conn) isBroken() bool {
	select {
	case <-c.broken:
		return true
	default:
		return false
	}
}

// addDigest implements authenticator.
func (c *conn) addDigest(secret string) error {
	const authType int32 = 0
	_, err := c.call(proto.OpAuth, jute.AppendString(jute.AppendString(jute.AppendInt(nil, authType), "digest"), secret))
	return err
}

// stepSASL implements authenticator.
func (c *conn) stepSASL(token []byte) ([]byte, error) {
	body, err := c.call(proto.OpSASL, jute.AppendBuffer(nil, token))
	if CauseOf(err) == NoAuth {
		return nil, Because(NoAuth, fmt.Errorf("the server refuses it (%s)", whyRefused))
	}
	r := jute.NewReader(body)
	return r.Buffer(), err
}
