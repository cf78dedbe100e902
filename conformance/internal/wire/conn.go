package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// Patience bounds each wait, so that a server that hangs fails its test.
	Patience = 30 * time.Second

	maxReply = 256 << 20
)

// ErrClosed reports that the server closed the connection between two frames.
var ErrClosed = errors.New("connection closed by the server")

// Hello is the request of a handshake. If Session is zero, it asks for a new session.
type Hello struct {
	Protocol int32
	LastZxid int64
	Timeout  int32
	Session  int64
	Password []byte
	ReadOnly bool
	Short    bool // Leave out the readOnly byte, as old clients do.
}

// Frame returns the handshake as it is sent.
func (h Hello) Frame() []byte {
	fields := []any{h.Protocol, h.LastZxid, h.Timeout, h.Session, h.Password}
	if !h.Short {
		fields = append(fields, h.ReadOnly)
	}
	return Frame(fields...)
}

// Conn is a client's connection. One goroutine may send while another receives.
type Conn struct {
	*net.TCPConn
	in *bufio.Reader

	longXids bool
	xidBase  int64

	mu      sync.Mutex
	lastXid int32
	pending []pending
}

type pending struct {
	xid int32
	op  Op
}

// Dial connects and sends nothing.
func Dial(addr string) (*Conn, error) { return DialWithin(addr, Patience) }

// DialWithin is Dial for an address that may not answer at all, such as that of a deleted pod.
func DialWithin(addr string, limit time.Duration) (*Conn, error) {
	nc, err := net.DialTimeout("tcp", addr, limit)
	if err != nil {
		return nil, err
	}
	return &Conn{TCPConn: nc.(*net.TCPConn), in: bufio.NewReader(nc)}, nil
}

// Connect dials and does the handshake. The server's answer is returned as a Hello, which can be
// sent later to resume the session. A Session of 0 in the answer means that the session has
// expired.
func Connect(addr string, h Hello) (*Conn, Hello, error) {
	c, err := Dial(addr)
	if err != nil {
		return nil, Hello{}, err
	}
	var answer Hello
	if err = c.SendRaw(h.Frame()); err == nil {
		answer, err = c.RecvHello()
	}
	if err != nil {
		_ = c.Close()
		return nil, Hello{}, err
	}
	return c, answer, nil
}

// Word sends text in place of a handshake and returns all that the server says.
func Word(addr, text string) (string, error) {
	c, err := Dial(addr)
	if err != nil {
		return "", err
	}
	defer func() { _ = c.Close() }()
	if err := c.SendRaw([]byte(text)); err != nil {
		return "", err
	}
	return c.RecvText()
}

// SendRaw writes b as it is.
func (c *Conn) SendRaw(b []byte) error {
	if err := c.SetWriteDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	_, err := c.Write(b)
	return closed(err)
}

// Encode gives each request the next xid, and returns their frames for the
// caller to send. Recv expects their replies from now on.
func (c *Conn) Encode(reqs ...Request) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	var b []byte
	for _, r := range reqs {
		c.lastXid++
		b = append(b, c.frame(r, c.lastXid)...)
		if r.Op == OpPing {
			c.pending = append(c.pending, pending{XidPing, r.Op})
		} else {
			c.pending = append(c.pending, pending{c.lastXid, r.Op})
		}
	}
	return b
}

// Send writes the requests in one piece and waits for no reply.
func (c *Conn) Send(reqs ...Request) error { return c.SendRaw(c.Encode(reqs...)) }

// RecvInt returns the next four bytes as a number.
func (c *Conn) RecvInt() (uint32, error) {
	if err := c.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return 0, err
	}
	var b [4]byte
	if _, err := io.ReadFull(c.in, b[:]); err != nil {
		return 0, closed(err)
	}
	return binary.BigEndian.Uint32(b[:]), nil
}

// RecvFrame returns the payload of the next frame.
func (c *Conn) RecvFrame() ([]byte, error) {
	n, err := c.RecvInt()
	if err != nil {
		return nil, err
	}
	if n > maxReply {
		return nil, fmt.Errorf("frame that starts with %q", binary.BigEndian.AppendUint32(nil, n))
	}
	payload := make([]byte, n)
	if _, err := io.ReadFull(c.in, payload); err != nil {
		return nil, fmt.Errorf("within a frame of %d bytes: %w", n, err)
	}
	return payload, nil
}

// RecvText reads until the server closes.
func (c *Conn) RecvText() (string, error) {
	if err := c.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return "", err
	}
	text, err := io.ReadAll(c.in)
	return string(text), err
}

// RecvHello reads the answer to a handshake.
func (c *Conn) RecvHello() (Hello, error) {
	payload, err := c.RecvFrame()
	if err != nil {
		return Hello{}, err
	}
	d := decoder{rest: payload}
	h := Hello{Protocol: d.int(), Timeout: d.int(), Session: d.long(), Password: d.buffer()}
	h.Short = len(d.rest) == 0
	if !h.Short {
		h.ReadOnly = d.bool()
	}
	if err := d.end(); err != nil {
		return h, fmt.Errorf("handshake response %x: %w", payload, err)
	}
	return h, nil
}

// Recv returns the next reply or event. A reply out of order is an error, unless it answers auth,
// sasl or an unknown opcode.
func (c *Conn) Recv() (Reply, error) {
	payload, err := c.RecvFrame()
	if err != nil {
		return Reply{}, err
	}
	if c.longXids {
		payload = c.shortenXid(payload)
	}
	d := decoder{rest: payload}
	xid := d.int()
	if xid == XidEvent {
		return Decode(0, payload)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.pending, func(p pending) bool { return p.xid == xid })
	if i < 0 {
		return Reply{}, fmt.Errorf("reply that nobody asked for: %.200x", payload)
	}
	r, err := Decode(c.pending[i].op, payload)
	switch {
	case i == 0:
		c.pending = c.pending[1:]
	case r.Op == OpAuth || r.Op == OpSASL || r.Err == Unimplemented && r.Zxid == -1:
		c.pending = slices.Delete(c.pending, i, i+1)
	default:
		return r, fmt.Errorf("%v came before the reply to xid %d", r, c.pending[0].xid)
	}
	return r, err
}

// Await returns the next n replies and the events among them, as they came.
func (c *Conn) Await(n int) ([]Reply, error) {
	var all []Reply
	for n > 0 {
		r, err := c.Recv()
		if err != nil {
			return all, err
		}
		all = append(all, r)
		if r.Event == 0 {
			n--
		}
	}
	return all, nil
}

// Do sends the requests together and awaits their replies.
func (c *Conn) Do(reqs ...Request) ([]Reply, error) {
	if err := c.Send(reqs...); err != nil {
		return nil, err
	}
	return c.Await(len(reqs))
}

// closed turns the errors that mean a close by the server into ErrClosed. A reset is among them,
// because a server that closes with unread input causes a reset.
func closed(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return ErrClosed
	}
	return err
}
