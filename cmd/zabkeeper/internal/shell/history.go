package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
)

// mostRemembered is how many lines a History keeps.
const mostRemembered = 1000

// A History holds the lines that the arrow keys bring back. It remembers every line while the shell
// runs, but only those given to Save reach its file. The zero value has no file.
type History struct {
	lines []string // The oldest is first.
	file  *os.File
}

// OpenHistory reads a file, which it creates if need be, and makes it private. Several shells may
// share the file, since each appends whole lines.
func OpenHistory(name string) (*History, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	h := &History{file: f}
	if err := h.load(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return h, nil
}

func (h *History) load() error {
	if info, err := h.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err // People name /dev/null to keep no history, and its mode must stay as it is.
	}
	if err := h.file.Chmod(0o600); err != nil {
		return err
	}
	content, err := io.ReadAll(h.file)
	if err != nil {
		return err
	}
	lines := strings.Split(string(content), "\n")
	for _, line := range lines {
		h.remember(line)
	}
	if len(lines) <= 2*mostRemembered {
		return nil
	}
	if err := h.file.Truncate(0); err != nil {
		return err
	}
	_, err = fmt.Fprintln(h.file, strings.Join(h.lines, "\n"))
	return err
}

// remember leaves out a line that could control the terminal when it is brought back.
func (h *History) remember(line string) {
	isRepeat := len(h.lines) > 0 && line == h.At(0)
	if isRepeat || strings.TrimSpace(line) == "" || strings.ContainsFunc(line, unicode.IsControl) {
		return
	}
	h.lines = append(h.lines, line)
	h.lines = slices.Delete(h.lines, 0, max(0, len(h.lines)-mostRemembered))
}

// Save keeps a line for later shells.
func (h *History) Save(line string) {
	if h.file != nil {
		_, _ = fmt.Fprintln(h.file, line) // A full disk must not get in the way of the commands.
	}
}

// Close closes the file.
func (h *History) Close() {
	if h.file != nil {
		_ = h.file.Close() // See Save.
	}
}

// Add implements term.History. It does nothing, because the library also adds a line that Ctrl-C has discarded.
func (*History) Add(string) {}

// Len implements term.History.
func (h *History) Len() int { return len(h.lines) }

// At implements term.History. The newest line is at 0.
func (h *History) At(i int) string { return h.lines[len(h.lines)-1-i] }
