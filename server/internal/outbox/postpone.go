package outbox

import (
	"encoding/binary"
	"io"

	"github.com/zabkeeper/zabkeeper/jute"
)

// This file has the frames that would take too long even to measure under the tree's lock. Such a frame keeps its place
// in the queue, and whoever drains the Outbox measures it and encodes it, without any lock.

// postponedSize is what a postponed frame adds to the unsent bytes. It is enough to keep the connection from being read,
// so that a client cannot pile up such frames, each with its frozen part of the tree.
const postponedSize = 1 << 20

// A Measure is given the length of a frame without its encoders, and returns the length with them. Or else it returns
// what is to be sent instead.
type Measure func(known int64) (length int64, instead []byte)

type postponedFrame struct {
	start, end int // in Buf
	known      int64
	measure    Measure
}

// A Writer is a bufio.Writer or a bytes.Buffer.
type Writer interface {
	io.Writer
	AvailableBuffer() []byte
}

// ReferToEncoder appends what encode will write, and charges the memory that is held for it. Postpone must follow, unless
// the frame is restarted.
func (f *Frames) ReferToEncoder(memory int, encode func(Writer)) {
	f.refer(reference{encode: encode, held: memory})
}

// Postpone leaves the length of the frame being built to measure, which is called just before the frame is written. Only
// End may follow.
func (o *Outbox) Postpone(measure Measure) { o.measure = measure }

// endPostponed is the part of End for a postponed frame.
func (o *Outbox) endPostponed(known int64) {
	f := o.queue
	f.postponed = append(f.postponed, postponedFrame{o.start, len(f.Buf), known, o.measure})
	f.referred += postponedSize
	o.unsent.Add(postponedSize)
	o.measure = nil
}

// settle gives a postponed frame its length, or replaces it. All earlier frames are sent first, since that may take a while.
func (s *splicer) settle(p *postponedFrame) error {
	s.writeUpTo(p.start)
	if err := s.out.Flush(); err != nil {
		return err
	}
	length, instead := p.measure(p.known)
	if instead == nil {
		binary.BigEndian.PutUint32(s.buf[p.start:], uint32(length))
		return nil
	}
	_, _ = s.out.Write(jute.AppendBuffer(nil, instead))
	s.written = p.end
	for len(s.references) > 0 && s.references[0].at <= p.end {
		s.references = s.references[1:]
	}
	return nil
}
