// Package outbox queues the frames for one connection. Any goroutine may add to
// an Outbox without waiting; one at a time drains it, holding no lock while it
// writes.
package outbox

import (
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"
)

// An Outbox holds no buffer while it is empty.
type Outbox struct {
	mu       sync.Mutex
	queue    *Frames // nil when empty
	start    int     // of the frame being built
	before   int64   // queue.size() at that point
	draining bool
	closed   atomic.Bool
	unsent   atomic.Int64 // in the queue or being written
}

// Begin starts a frame and locks the Outbox until End.
func (o *Outbox) Begin() *Frames {
	o.mu.Lock()
	if o.queue == nil {
		o.queue = pool.Get().(*Frames)
	}
	o.start, o.before = len(o.queue.Buf), o.queue.size()
	o.queue.Buf = append(o.queue.Buf, 0, 0, 0, 0)
	return o.queue
}

// End completes the frame, which a closed Outbox throws away. It returns the
// frame's length and the memory that the queue takes.
func (o *Outbox) End() (length int64, memory int) {
	defer o.mu.Unlock()
	f := o.queue
	if o.closed.Load() {
		f.truncate(o.start)
		return 0, 0
	}
	length = f.size() - o.before - 4
	binary.BigEndian.PutUint32(f.Buf[o.start:], uint32(length))
	f.count++
	o.unsent.Add(length + 4)
	return length, f.memory()
}

// Length returns how long the frame being built is so far.
func (o *Outbox) Length() int64 { return o.queue.size() - o.before - 4 }

// Restart empties the frame being built.
func (o *Outbox) Restart() { o.queue.truncate(o.start + 4) }

// Close refuses further frames; those queued can still be drained.
func (o *Outbox) Close() { o.closed.Store(true) }

// Closed reports whether Close has been called.
func (o *Outbox) Closed() bool { return o.closed.Load() }

// Unsent returns the bytes that are not written yet.
func (o *Outbox) Unsent() int64 { return o.unsent.Load() }

// Claim reports whether there is something to write and nobody writing it. If
// so, the caller must call Drain.
func (o *Outbox) Claim() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.draining || o.queue == nil {
		return false
	}
	o.draining = true
	return true
}

// Drain writes until the queue is empty, and tells sent of each batch of
// frames. After an error it closes the Outbox and discards the rest.
func (o *Outbox) Drain(w io.Writer, sent func(frames int)) {
	for f := o.take(); f != nil; f = o.take() {
		frames := f.count
		if err := f.writeTo(w); err != nil {
			o.Close()
			w, frames = io.Discard, 0
		}
		o.unsent.Add(-f.size())
		f.release()
		sent(frames)
	}
}

func (o *Outbox) take() *Frames {
	o.mu.Lock()
	defer o.mu.Unlock()
	f := o.queue
	o.queue, o.draining = nil, f != nil
	return f
}
