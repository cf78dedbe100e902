// Package progress draws a bar while work takes long.
package progress

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// patience is how long work may take before a bar is worth drawing.
const patience = 300 * time.Millisecond

// oneRead is the size below which a file gets no bar, since the bar would only flicker.
const oneRead = 64 << 10

// A Bar shows one step of the work at a time. A nil Bar shows nothing.
type Bar struct {
	to    io.Writer
	after time.Time

	label       string
	done, total int64
	inBytes     bool
	drawn       *progressbar.ProgressBar
}

// New returns a Bar for a terminal.
func New(to io.Writer) *Bar { return &Bar{to: to, after: time.Now().Add(patience)} }

// Bytes begins a step that moves total bytes. total is -1 if it is not known.
func (b *Bar) Bytes(label string, total int64) { b.begin(label, total, true) }

// Items begins a step that handles total items. total is -1 if it is not known.
func (b *Bar) Items(label string, total int) { b.begin(label, int64(total), false) }

func (b *Bar) begin(label string, total int64, inBytes bool) {
	if b != nil {
		b.Clear()
		b.label, b.done, b.total, b.inBytes = label, 0, total, inBytes
	}
}

// Add counts work done in this step.
func (b *Bar) Add(n int) {
	if b == nil || b.total == 0 || b.inBytes && b.total > 0 && b.total < oneRead {
		return
	}
	b.done += int64(n)
	if b.total > 0 {
		b.done = min(b.done, b.total)
	}
	if b.drawn == nil {
		if time.Now().Before(b.after) {
			return
		}
		b.drawn = progressbar.NewOptions64(b.total,
			progressbar.OptionSetWriter(b.to), progressbar.OptionSetDescription(b.label),
			progressbar.OptionShowBytes(b.inBytes), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = b.drawn.Set64(b.done) // The work goes on without its bar.
}

// Write counts the bytes of p as work done.
func (b *Bar) Write(p []byte) (int, error) {
	b.Add(len(p))
	return len(p), nil
}

// Clear frees the line for other output, until the next Add.
func (b *Bar) Clear() {
	if b != nil && b.drawn != nil {
		fmt.Fprint(b.to, "\r\x1b[K") // The library would leave a finished bar on the screen.
		b.drawn = nil
	}
}
