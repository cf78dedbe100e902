package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	fileName  = "zookeeper_audit.log"
	maxQueued = 8 << 20
)

// A Log writes lines behind the caller's back.
type Log struct {
	path string // empty for standard output
	log  zerolog.Logger
	done chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	queued  []byte
	closed  bool
}

// Open starts a Log in dir, or on standard output if that is empty.
func Open(dir string, log zerolog.Logger) (*Log, error) {
	l := &Log{log: log, done: make(chan struct{})}
	l.changed.L = &l.mu
	if dir != "" {
		l.path = filepath.Join(dir, fileName)
		if err := errors.Join(os.MkdirAll(dir, 0o755), l.begin()); err != nil {
			return nil, err
		}
	}
	go l.run()
	return l, nil
}

// begin rotates a file that a run as root has left, and that it may not add to.
func (l *Log) begin() error {
	err := l.write(nil)
	old := fmt.Sprint(l.path, ".", time.Now().UnixMilli())
	if !errors.Is(err, os.ErrPermission) || os.Rename(l.path, old) != nil {
		return err
	}
	l.log.Warn().Str("to", old).Msg("renamed an audit log that this user may not write")
	return l.write(nil)
}

// Add waits only if the file is far behind. To drop lines instead would let a
// client hide a change among many.
func (l *Log) Add(lines []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queued) > maxQueued {
		l.changed.Wait()
	}
	l.queued = append(l.queued, lines...)
	l.changed.Broadcast()
}

// Close waits until all is written.
func (l *Log) Close() {
	l.mu.Lock()
	l.closed = true
	l.changed.Broadcast()
	l.mu.Unlock()
	<-l.done
}

func (l *Log) run() {
	defer close(l.done)
	for lines := l.take(nil); len(lines) > 0; lines = l.take(lines) {
		if err := l.write(lines); err != nil {
			l.log.Error().Err(err).Msg("lines of the audit log are lost")
		}
	}
}

func (l *Log) take(spent []byte) (lines []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queued) == 0 && !l.closed {
		l.changed.Wait()
	}
	lines, l.queued = l.queued, spent[:0]
	l.changed.Broadcast()
	return lines
}

// write opens the file each time, so that it can be rotated by renaming it.
func (l *Log) write(lines []byte) error {
	if l.path == "" {
		_, err := os.Stdout.Write(lines)
		return err
	}
	f, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Close())
}
