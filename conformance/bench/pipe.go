package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// The layout of a reply, from the start of its frame.
const (
	xidAt  = 4
	zxidAt = 8
	errAt  = 16
	bodyAt = 20

	statSize     = 68
	mzxidIn      = 8
	dataLengthIn = 52
)

// readSize is more than any reply that a pipe expects.
const readSize = 256 << 10

// A pipe keeps one connection's requests in flight. It checks in place the replies that one read brings, and then sends
// the same number of requests in one write, or singly.
type pipe struct {
	conn     *wire.Conn
	index    int
	plan     plan
	total    int
	singly   bool
	onReply  func(conn, i int)
	answered atomic.Int64

	sent int
	out  []byte

	due      int
	zxid     uint64
	expected []byte
}

// send writes the next n requests, or as many as are left.
func (p *pipe) send(n int) error {
	for ; p.singly && n > 1; n-- {
		if err := p.write(1); err != nil {
			return err
		}
	}
	return p.write(n)
}

func (p *pipe) write(n int) error {
	p.out = p.out[:0]
	for end := min(p.sent+n, p.total); p.sent < end; p.sent++ {
		f, znode := p.plan(p.index, p.sent)
		start := len(p.out)
		p.out = f.request.append(p.out, znode)
		binary.BigEndian.PutUint32(p.out[start+xidAt:], uint32(p.sent+1))
	}
	if len(p.out) == 0 {
		return nil
	}
	_, err := p.conn.Write(p.out)
	return err
}

// run returns when all requests are answered, the connection ends, or a reply is wrong. With 0 in flight it only
// receives.
func (p *pipe) run(inFlight int) error {
	raw, err := p.conn.SyscallConn()
	if err != nil || p.total == 0 {
		return err
	}
	if inFlight > 0 {
		if err := p.send(inFlight); err != nil {
			return err
		}
	}
	// Conn.Read would first try a read that finds nothing. A read that leaves room in the buffer has emptied the
	// socket, so this loop goes straight back to waiting.
	buf, filled := make([]byte, readSize), 0
	errWait := raw.Read(func(fd uintptr) (done bool) {
		for full := true; full && err == nil && p.due < p.total; {
			n, errRead := syscall.Read(int(fd), buf[filled:])
			switch {
			case errors.Is(errRead, syscall.EAGAIN):
				return false
			case errRead != nil:
				err = errRead
			case n == 0:
				err = io.ErrUnexpectedEOF
			default:
				full = filled+n == len(buf)
				filled, err = p.receive(buf[:filled+n], inFlight > 0)
			}
		}
		return err != nil || p.due == p.total
	})
	return errors.Join(err, errWait)
}

// receive moves what is left of b to its start, and returns its length.
func (p *pipe) receive(b []byte, refill bool) (left int, err error) {
	n, rest, err := p.consume(b)
	if err == nil && refill {
		err = p.send(n)
	}
	p.answered.Add(int64(n))
	return copy(b, rest), err
}

// consume checks the whole replies in b, and returns their number and what follows them.
func (p *pipe) consume(b []byte) (n int, rest []byte, err error) {
	for len(b) >= bodyAt {
		f, znode := p.plan(p.index, p.due)
		claimed := 4 + int(binary.BigEndian.Uint32(b))
		var size, dataLength int
		p.expected, size, dataLength = f.expect(p.expected, znode, claimed)
		sized := claimed == size
		if sized && len(b) < size {
			break
		}
		if !sized || p.due == p.total || !p.accept(f, dataLength, b[:size]) {
			return n, nil, fmt.Errorf("wrong reply to request %d, for znode %08x, with result %v: %.250x",
				p.due+1, znode, wire.Code(binary.BigEndian.Uint32(b[errAt:])), b)
		}
		if p.onReply != nil {
			p.onReply(p.index, p.due)
		}
		p.due, n, b = p.due+1, n+1, b[size:]
	}
	return n, b, nil
}

// accept checks that a reply reports success and has the right xid and body, and that each write advances the zxid.
func (p *pipe) accept(f *form, dataLength int, frame []byte) bool {
	rest, ok := bytes.CutPrefix(frame[bodyAt:], p.expected)
	if !ok || !bytes.HasSuffix(rest, f.tail) || binary.BigEndian.Uint32(frame[errAt:]) != 0 {
		return false
	}
	xid := int32(binary.BigEndian.Uint32(frame[xidAt:]))
	if f.isEvent() {
		return xid == wire.XidEvent
	}
	last := p.zxid
	p.zxid = binary.BigEndian.Uint64(frame[zxidAt:])
	if xid != int32(p.due+1) || p.zxid < last || f.write && p.zxid == last {
		return false
	}
	return !f.stat || int(binary.BigEndian.Uint32(rest[dataLengthIn:])) == dataLength &&
		(!f.write || binary.BigEndian.Uint64(rest[mzxidIn:]) == p.zxid)
}

// open leaves the connection without deadlines, because setting them costs time. The load notices a server that stalls.
func (p *pipe) open(addr string) (err error) {
	if p.conn, err = connect(addr); err != nil {
		return err
	}
	return p.conn.SetDeadline(time.Time{})
}
