package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"sync/atomic"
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

// call is a setData of value, or a getData that must return it.
type call struct {
	path  string
	value []byte
	write bool
}

// script is a ring of calls, whose xids are their places in it. The frames are
// laid out twice over, so that any run of them is one slice and one write.
type script struct {
	calls  []call
	frames []byte
	starts []int
}

func newScript(calls []call) *script {
	s := &script{calls: calls, starts: []int{0}}
	for range 2 {
		for xid, c := range calls {
			req := wire.GetData(c.path, false)
			if c.write {
				req = wire.SetData(c.path, c.value)
			}
			s.frames = append(s.frames, req.Frame(int32(xid))...)
			s.starts = append(s.starts, len(s.frames))
		}
	}
	return s
}

// pipe keeps one connection's requests in flight. It takes the replies that one
// read brings, checks them in place, and sends as many requests in one write.
type pipe struct {
	conn     net.Conn
	script   *script
	answered atomic.Int64

	due  int // The place of the call whose reply is next.
	zxid uint64
}

// run returns when the connection fails or is closed, or a reply is wrong.
func (p *pipe) run(inFlight int) error {
	if err := p.conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	s := p.script
	buf := make([]byte, max(64<<10, 2*(bodyAt+4+len(s.calls[0].value)+statSize)))
	filled, next := 0, 0
	for room := inFlight; ; {
		if room > 0 {
			if _, err := p.conn.Write(s.frames[s.starts[next]:s.starts[next+room]]); err != nil {
				return err
			}
			next = (next + room) % len(s.calls)
		}
		n, err := p.conn.Read(buf[filled:])
		if err != nil {
			return err
		}
		var rest []byte
		if room, rest, err = p.consume(buf[:filled+n]); err != nil {
			return err
		}
		filled = copy(buf, rest)
		p.answered.Add(int64(room))
	}
}

// consume checks the whole replies in b, and returns their number and what follows them.
func (p *pipe) consume(b []byte) (n int, rest []byte, err error) {
	for len(b) >= bodyAt {
		c := &p.script.calls[p.due]
		size := bodyAt + statSize
		if !c.write {
			size += 4 + len(c.value)
		}
		sized := int(binary.BigEndian.Uint32(b)) == size-4
		if sized && len(b) < size {
			break
		}
		if !sized || !p.accept(c, b[:size]) {
			return n, nil, fmt.Errorf("wrong reply to xid %d for %s, result %v: %.250x",
				p.due, c.path, wire.Code(binary.BigEndian.Uint32(b[errAt:])), b)
		}
		if p.due++; p.due == len(p.script.calls) {
			p.due = 0
		}
		n, b = n+1, b[size:]
	}
	return n, b, nil
}

// accept demands success, the right xid and data, and zxids that a write advances.
func (p *pipe) accept(c *call, frame []byte) bool {
	stat := frame[len(frame)-statSize:]
	last, mzxid := p.zxid, binary.BigEndian.Uint64(stat[mzxidIn:])
	p.zxid = binary.BigEndian.Uint64(frame[zxidAt:])
	if int(binary.BigEndian.Uint32(frame[xidAt:])) != p.due || binary.BigEndian.Uint32(frame[errAt:]) != 0 ||
		int(binary.BigEndian.Uint32(stat[dataLengthIn:])) != len(c.value) {
		return false
	}
	if c.write {
		return p.zxid > last && mzxid == p.zxid
	}
	return p.zxid >= last && bytes.Equal(frame[bodyAt+4:len(frame)-statSize], c.value)
}
