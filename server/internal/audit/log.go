package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/internal/spool"
)

const (
	fileName  = "zookeeper_audit.log"
	maxQueued = 8 << 20

	// These say how long Add waits for a full queue before it drops lines. Standard output may have no
	// reader at all. A disk either makes progress or fails, so the wait for a file is in effect
	// unlimited.
	streamPatience, filePatience = 2 * time.Second, 365 * 24 * time.Hour
)

// A Log writes lines on a goroutine of its own, so that the caller does not wait for I/O.
type Log struct{ spool spool.Spool }

// Open starts a Log in dir, or on standard output if that is empty.
func Open(dir string, log zerolog.Logger) (*Log, error) {
	to, patience := sink{log: log}, streamPatience
	if dir != "" {
		to.path, patience = filepath.Join(dir, fileName), filePatience
		if err := errors.Join(os.MkdirAll(dir, 0o755), to.begin()); err != nil {
			return nil, err
		}
	}
	return &Log{spool.Spool{To: to, MaxBytes: maxQueued, Patience: patience, Resumed: func(dropped int64) {
		log.Error().Int64("lines", dropped).Msg("dropped lines of the audit log, which is written again now")
	}}}, nil
}

// Add queues lines, and waits only if the log is far behind. It does not drop lines while the log is
// merely slow, because a client could then hide a change in a flood of others.
func (l *Log) Add(lines []byte) { l.spool.Add(lines) }

// Dropped is the count of lines that were lost.
func (l *Log) Dropped() *atomic.Int64 { return &l.spool.Dropped }

// Close waits until every line is written, unless the output has no reader.
func (l *Log) Close() { l.spool.Flush() }

type sink struct {
	path string // empty for standard output
	log  zerolog.Logger
}

// begin checks that the file can be written. If this user may not append to it, as after a run as
// root, it renames the file and starts another.
func (s sink) begin() error {
	_, err := s.write(nil)
	old := fmt.Sprint(s.path, ".", time.Now().UnixMilli())
	if !errors.Is(err, os.ErrPermission) || os.Rename(s.path, old) != nil {
		return err
	}
	s.log.Warn().Str("to", old).Msg("renamed an audit log that this user may not write")
	_, err = s.write(nil)
	return err
}

func (s sink) Write(lines []byte) (int, error) {
	n, err := s.write(lines)
	if err != nil {
		s.log.Error().Err(err).Msg("lines of the audit log are lost")
	}
	return n, err
}

// write opens the file each time, so that it can be rotated by renaming it.
func (s sink) write(lines []byte) (int, error) {
	if s.path == "" {
		return os.Stdout.Write(lines)
	}
	f, err := os.OpenFile(s.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return 0, err
	}
	n, err := f.Write(lines)
	return n, errors.Join(err, f.Close())
}
