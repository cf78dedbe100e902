package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"io"
	"slices"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// A dialog is a connection whose requests depend on earlier replies, as those of a pipe cannot.
type dialog struct {
	*pipe // It counts pieces of work as answered.
	in    *bufio.Reader
	frame []byte
	// events counts the watch events that have come.
	events int
}

// A call is a request, and the test of its reply's frame.
type call struct {
	frame []byte
	check func(reply []byte) bool
}

func openDialog(addr string) (*dialog, error) {
	d := &dialog{pipe: &pipe{}}
	if err := d.open(addr); err != nil {
		return nil, err
	}
	d.in = bufio.NewReaderSize(d.conn, readSize)
	return d, nil
}

// exchange sends the calls in one write, and checks their replies.
func (d *dialog) exchange(calls []call) error {
	d.out = d.out[:0]
	for _, c := range calls {
		start := len(d.out)
		d.sent++
		d.out = append(d.out, c.frame...)
		binary.BigEndian.PutUint32(d.out[start+xidAt:], uint32(d.sent))
	}
	if _, err := d.conn.Write(d.out); err != nil {
		return err
	}
	for _, c := range calls {
		xid, err := d.nextReply()
		if err != nil {
			return err
		}
		d.due++
		if xid != int32(d.due) || binary.BigEndian.Uint32(d.frame[errAt:]) != 0 || !c.check(d.frame) {
			return fmt.Errorf("wrong reply to %.300q: %.300q", c.frame, d.frame)
		}
	}
	return nil
}

// nextReply reads frames until one is not an event.
func (d *dialog) nextReply() (xid int32, err error) {
	for {
		length, err := d.in.Peek(4)
		if err != nil {
			return 0, err
		}
		size := 4 + int(binary.BigEndian.Uint32(length))
		d.frame = slices.Grow(d.frame[:0], size)[:size]
		if _, err := io.ReadFull(d.in, d.frame); err != nil {
			return 0, err
		}
		if xid = int32(binary.BigEndian.Uint32(d.frame[xidAt:])); xid != wire.XidEvent {
			return xid, nil
		}
		d.events++
	}
}

// decoded returns a call whose reply is decoded, and then tested.
func decoded(req wire.Request, check func(wire.Reply) bool) call {
	return call{req.Frame(0), func(frame []byte) bool {
		reply, err := wire.Decode(req.Op, frame[xidAt:])
		return err == nil && !reply.Refused() && check(reply)
	}}
}

func getting(path string, value []byte) call {
	return decoded(wire.GetData(path, false), func(r wire.Reply) bool { return bytes.Equal(r.Data, value) })
}

// multi returns a call whose items must all succeed. If created is not nil, it gets the path that item number i made.
func multi(created *string, i int, items ...wire.Request) call {
	return decoded(wire.Multi(items...), func(r wire.Reply) bool {
		if created != nil {
			*created = at(r.Items, i).Path
		}
		return slices.EqualFunc(items, r.Items, func(item wire.Request, result wire.Reply) bool { return item.Op == result.Op })
	})
}

// A nameSet stands for the names of a znode's children. It checks a listing in any order, without an allocation.
type nameSet struct {
	count int
	sum   uint64
}

var nameSeed = maphash.MakeSeed()

func (s *nameSet) add(name string) { s.count, s.sum = s.count+1, s.sum+maphash.String(nameSeed, name) }

func (s *nameSet) remove(name string) {
	s.count, s.sum = s.count-1, s.sum-maphash.String(nameSeed, name)
}

// listedIn reports whether a reply has exactly these names, and then a Stat.
func (s nameSet) listedIn(frame []byte) bool {
	b := frame[bodyAt:]
	if len(b) < 4 || int(binary.BigEndian.Uint32(b)) != s.count {
		return false
	}
	for b = b[4:]; s.count > 0 && len(b) > statSize; s.count-- {
		end := min(4+int(binary.BigEndian.Uint32(b)), len(b))
		s.sum -= maphash.Bytes(nameSeed, b[4:end])
		b = b[end:]
	}
	return s == nameSet{} && len(b) == statSize
}
