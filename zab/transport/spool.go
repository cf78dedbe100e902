package transport

import (
	"bufio"
	"io"
	"sync"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A spool is a file between the encoder of a snapshot and a learner that may be slower.
//
// A frozen tree keeps the old version of every page that changes until the encoder has passed it. At a
// slow learner's pace that would come to a second tree. So the encoder writes a file as fast as it can,
// and the link follows behind.
type spool struct {
	file      vfs.File
	size      atomic.Int64
	grown     chan struct{} // It is closed when no more will go into the file.
	abandoned atomic.Bool

	// Only the encoder uses these fields. Once a write has failed, the rest goes through the pipe.
	full     bool
	overflow *io.PipeWriter
	onFull   func(error)
}

// encodeThrough runs encode on another goroutine, and copies what it writes through file to a writer.
// If the file cannot take it all, onFull is told why, and encode has to wait for that writer.
func encodeThrough(file vfs.File, encode func(io.Writer) error, to io.Writer, onFull func(error)) error {
	rest, overflow := io.Pipe()
	s := &spool{file: file, grown: make(chan struct{}, 1), overflow: overflow, onFull: onFull}
	var encoder sync.WaitGroup
	encoder.Go(func() { s.fill(encode) })
	err := s.follow(to)
	if err == nil {
		_, err = io.Copy(to, rest)
	}
	s.abandoned.Store(true)
	_ = rest.Close() // It never fails.
	encoder.Wait()
	return err
}

func (s *spool) fill(encode func(io.Writer) error) {
	w := bufio.NewWriterSize(s, chunkBytes)
	err := encode(w)
	if err == nil {
		err = w.Flush()
	}
	if !s.full {
		close(s.grown)
	}
	s.overflow.CloseWithError(err)
}

func (s *spool) Write(b []byte) (int, error) {
	if s.full || s.abandoned.Load() {
		return s.overflow.Write(b)
	}
	if _, err := s.file.WriteAt(b, s.size.Load()); err != nil {
		s.full = true
		s.onFull(err)
		close(s.grown)
		return s.overflow.Write(b)
	}
	s.size.Add(int64(len(b)))
	select {
	case s.grown <- struct{}{}:
	default:
	}
	return len(b), nil
}

// follow copies the file as it grows.
func (s *spool) follow(to io.Writer) error {
	buf := make([]byte, chunkBytes)
	for sent, growing := int64(0), true; growing; {
		_, growing = <-s.grown
		for size := s.size.Load(); sent < size; {
			piece := buf[:min(size-sent, chunkBytes)]
			if n, err := s.file.ReadAt(piece, sent); n < len(piece) {
				return err
			}
			if _, err := to.Write(piece); err != nil {
				return err
			}
			sent += int64(len(piece))
		}
	}
	return nil
}
