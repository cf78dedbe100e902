// Package screen takes over a terminal for a display that is drawn again and again.
package screen

import (
	"io"
	"os"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

const (
	enter = "\x1b[?1049h\x1b[?25l" // This switches to the alternate screen, and hides the cursor.
	leave = "\x1b[?25h\x1b[?1049l"
)

// A Screen is a terminal in raw mode. Ctrl-C is then a key like any other.
type Screen struct {
	in, out *os.File
	state   *term.State
	keys    *keyReader
}

// Open takes over the terminal. It reads keys only if in is a terminal too.
func Open(in, out *os.File) *Screen {
	s := &Screen{in: in, out: out}
	if state, err := term.MakeRaw(int(in.Fd())); err == nil {
		s.state, s.keys = state, readKeys(in)
	}
	_, _ = io.WriteString(out, enter) // Draw reports a terminal that has gone.
	return s
}

// Keys returns the keys as they are pressed. It is closed if the terminal has gone, and nil if none are read.
func (s *Screen) Keys() <-chan byte {
	if s.keys == nil {
		return nil
	}
	return s.keys.pressed
}

// Close gives the terminal back as it was.
func (s *Screen) Close() {
	if s.state != nil {
		s.keys.stop()
		_ = term.Restore(int(s.in.Fd()), s.state)
	}
	_, _ = io.WriteString(s.out, leave)
}

// Size returns that of the terminal, or the usual one if it does not tell.
func (s *Screen) Size() (columns, lines int) {
	if columns, lines, err := term.GetSize(int(s.out.Fd())); err == nil && columns > 0 && lines > 0 {
		return columns, lines
	}
	return 80, 24
}

// Draw shows as much of a text as fits, in place of the last one.
func (s *Screen) Draw(text string) error {
	columns, height := s.Size()
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	lines = lines[:min(len(lines), height)]
	for i, line := range lines {
		lines[i] = "\x1b[K" + fit(line, columns)
	}
	_, err := io.WriteString(s.out, "\x1b[H"+strings.Join(lines, "\r\n")+"\x1b[J")
	return err
}

// fit cuts a line that would wrap. It leaves the last column free, which the end of Draw would erase.
func fit(line string, columns int) string {
	if uniseg.StringWidth(line) < columns {
		return line
	}
	width := 0
	for g := uniseg.NewGraphemes(line); g.Next(); {
		if width += g.Width(); width > columns-2 {
			end, _ := g.Positions()
			return line[:end] + "…"
		}
	}
	return line
}
