// Package outbox queues the frames for one connection, and accounts for their memory. Any goroutine
// may add to an Outbox without waiting for the socket. One goroutine at a time drains it, and holds no
// lock while it waits.
package outbox

import (
	"encoding/binary"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// An Outbox is one connection's queue of frames. It holds no buffer while it is empty.
type Outbox struct {
	Account Account

	mu       sync.Mutex
	queue    *Frames // nil when empty
	start    int     // the offset in queue.Buf of the frame being built
	before   int64   // queue.size() before that frame
	measure  Measure // nil unless that frame is postponed
	draining bool
	broken   bool // A write has failed, perhaps within a frame. Only Drain uses this.
	closed   atomic.Bool
	unsent   atomic.Int64 // bytes that are queued or being written
}

// Begin starts a frame and locks the Outbox until End.
func (o *Outbox) Begin() *Frames {
	o.mu.Lock()
	if o.queue == nil {
		o.queue = newFrames(o.Account.tight())
	} else if o.Account.tight() {
		o.queue.tight = true
	}
	o.start, o.before = len(o.queue.Buf), o.queue.size()
	o.queue.Buf = append(o.queue.Buf, 0, 0, 0, 0)
	return o.queue
}

// End completes the frame and returns the memory that the queue takes. A closed Outbox discards the
// frame.
func (o *Outbox) End() (memory int) {
	defer o.mu.Unlock()
	f := o.queue
	if o.closed.Load() {
		f.truncate(o.start)
		o.measure = nil
		return 0
	}
	length := o.Length()
	binary.BigEndian.PutUint32(f.Buf[o.start:], uint32(length))
	f.count++
	o.unsent.Add(length + 4)
	if o.measure != nil {
		o.endPostponed(length)
	}
	o.Account.resizeReplies(&f.charged, f.capacity())
	return f.memory()
}

// Charge counts the frame being built, and has it copy no more once the Budget is tight. A frame of many parts needs
// that after each, or hundreds of connections could all be filling the same room.
func (o *Outbox) Charge() {
	if f := o.queue; !o.closed.Load() {
		o.Account.resizeReplies(&f.charged, f.capacity())
		f.tight = f.tight || o.Account.tight()
	}
}

// Length returns how long the frame being built is so far.
func (o *Outbox) Length() int64 { return o.queue.size() - o.before - 4 }

// Restart empties the frame being built.
func (o *Outbox) Restart() {
	o.queue.truncate(o.start)
	o.queue.Buf = append(o.queue.Buf, 0, 0, 0, 0)
}

// Close refuses further frames; those queued can still be drained.
func (o *Outbox) Close() { o.closed.Store(true) }

// Closed reports whether Close has been called.
func (o *Outbox) Closed() bool { return o.closed.Load() }

// Unsent returns the bytes that are not written yet.
func (o *Outbox) Unsent() int64 { return o.unsent.Load() }

// Claim makes the caller the writer, if there is something to write and nobody is writing. After it
// returns true, the caller must call Drain until there is no more, or else Unclaim.
func (o *Outbox) Claim() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.draining || o.queue == nil {
		return false
	}
	o.draining = true
	return true
}

// Unclaim gives up a claim without writing.
func (o *Outbox) Unclaim() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.draining = false
}

// DrainWithoutWaiting offers what is queued to write, if that is little and nobody has claimed the Outbox. write
// returns how many bytes it has taken, and must not block. The result is the number of frames, or 0 if any bytes are
// left for Drain.
func (o *Outbox) DrainWithoutWaiting(write func([]byte) int) (frames int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f := o.queue
	if o.draining || o.closed.Load() || f == nil || len(f.references) > 0 || len(f.Buf) > UnchargedBytes {
		return 0
	}
	n := write(f.Buf)
	o.unsent.Add(-int64(n))
	if n < len(f.Buf) {
		f.Buf = slices.Delete(f.Buf, 0, n)
		return 0
	}
	o.queue, frames = nil, f.count
	o.Account.resizeReplies(&f.charged, 0)
	f.release()
	return frames
}

// Drain writes what is queued, and returns the number of frames written. An
// error closes the Outbox.
func (o *Outbox) Drain(w io.Writer) (frames int, more bool) {
	o.mu.Lock()
	f := o.queue
	o.queue = nil
	o.mu.Unlock()

	if !o.broken && f.writeTo(w) == nil {
		frames = f.count
	} else {
		o.broken = true
		o.Close()
	}
	o.unsent.Add(-f.size())
	o.Account.resizeReplies(&f.charged, 0)
	f.release()

	o.mu.Lock()
	defer o.mu.Unlock()
	o.draining = o.queue != nil
	return frames, o.draining
}
