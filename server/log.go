package server

import (
	"io"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/spool"
)

const maxQueuedLog, logPatience = 1 << 20, 2 * time.Second

// A LogWriter queues log lines for a stream that may stop being read, such as standard error. The
// server logs from the goroutine that commits, so a logger that blocked would stop all writes.
type LogWriter struct{ spool spool.Spool }

// NewLogWriter returns a LogWriter that drops the oldest lines once it is 1 MiB behind. When the
// stream takes lines again, the LogWriter calls resumed with the number dropped. resumed may write
// directly to the stream.
func NewLogWriter(to io.Writer, resumed func(dropped int64)) *LogWriter {
	return &LogWriter{spool.Spool{To: to, MaxBytes: maxQueuedLog, Patience: logPatience, Resumed: resumed}}
}

// Write takes whole lines, and never fails.
func (w *LogWriter) Write(lines []byte) (int, error) { return w.spool.Write(lines) }

// Flush waits until all lines are out, or the stream has taken none for two seconds.
func (w *LogWriter) Flush() { w.spool.Flush() }

// CountDropped adds the number of lines that w drops to the server's metrics.
func (s *Server) CountDropped(w *LogWriter) { s.shell.CountDropped(&w.spool.Dropped) }
