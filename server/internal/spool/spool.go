// Package spool writes lines to a stream that may not be read, without stopping
// whoever has them to write.
package spool

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// blockBytes is what a pipe takes in one piece, so that the lines of two
	// writers to one pipe do not mix.
	blockBytes = 4096

	// Write spends at most so much of each second waiting for the stream.
	waitPerSecond = 10 * time.Millisecond

	// flushPatiences times the patience is the most that Flush waits for a slow reader.
	flushPatiences = 5
)

// A Spool queues whole lines. When it is full the oldest go, since the last ones
// before an exit say why. Any goroutine may use it.
type Spool struct {
	To       io.Writer
	MaxBytes int
	// Patience is how long one write may take before the stream counts as not read.
	Patience time.Duration
	// Resumed is called between two writes, once the stream takes lines again.
	Resumed func(dropped int64)

	// Dropped counts the lines that did not fit, or whose write failed.
	Dropped atomic.Int64

	mu       sync.Mutex
	blocks   [][]byte
	queued   int           // bytes in blocks
	moved    chan struct{} // closed when the present write ends; nil while there is none
	since    time.Time     // when that write began
	second   time.Time
	waited   time.Duration // by Write, since second
	reported int64         // of Dropped; the goroutine that writes has it
}

// Write never fails. As a rule the lines are out when it returns, so that a
// crash does not lose them, but it gives a stream that lags next to no time.
func (s *Spool) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, idle := time.Now(), s.moved == nil
	if now.Sub(s.second) >= time.Second {
		s.second, s.waited = now, 0
	}
	if s.put(lines); idle && s.waited < waitPerSecond {
		s.await(now.Add(waitPerSecond - s.waited))
		s.waited += time.Since(now)
	}
	return len(lines), nil
}

// Add waits for room while the stream is read, however slowly.
func (s *Spool) Add(lines []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.queued > s.MaxBytes && s.await(s.since.Add(s.Patience)) {
	}
	s.put(lines)
}

// Flush waits until all is written, or the stream is not read.
func (s *Spool) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for began := time.Now(); s.moved != nil && time.Since(began)/flushPatiences < s.Patience && s.await(time.Now().Add(s.Patience)); {
	}
}

// await lets go of the lock, and reports whether the present write ends by the deadline.
func (s *Spool) await(deadline time.Time) bool {
	moved, left := s.moved, time.Until(deadline)
	if left <= 0 {
		return false
	}
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-moved:
		return true
	case <-time.After(left):
		return false
	}
}

func (s *Spool) put(lines []byte) {
	for s.queued > s.MaxBytes {
		s.drop(s.take())
	}
	if last := len(s.blocks) - 1; last >= 0 && len(s.blocks[last])+len(lines) <= blockBytes {
		s.blocks[last] = append(s.blocks[last], lines...)
	} else {
		s.blocks = append(s.blocks, slices.Clone(lines))
	}
	if s.queued += len(lines); s.moved == nil {
		go s.run(s.next())
	}
}

func (s *Spool) take() (block []byte) {
	block, s.blocks[0], s.blocks = s.blocks[0], nil, s.blocks[1:]
	s.queued -= len(block)
	return block
}

func (s *Spool) drop(lines []byte) { s.Dropped.Add(int64(bytes.Count(lines, []byte{'\n'}))) }

// next begins a write, if there is anything to write.
func (s *Spool) next() (block []byte, ok bool) {
	if s.moved = nil; len(s.blocks) == 0 {
		return nil, false
	}
	s.moved, s.since = make(chan struct{}), time.Now()
	return s.take(), true
}

func (s *Spool) run(block []byte, ok bool) {
	for ok {
		if n, err := s.To.Write(block); err != nil {
			s.drop(block[n:])
		} else if dropped := s.Dropped.Load(); dropped > s.reported {
			s.Resumed(dropped - s.reported)
			s.reported = dropped
		}
		s.mu.Lock()
		close(s.moved)
		block, ok = s.next()
		s.mu.Unlock()
	}
}
