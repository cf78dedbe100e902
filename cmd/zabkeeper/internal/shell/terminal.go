package shell

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	ctrlC = 0x03
	// keyDiscard stands in for Ctrl-C, which the library would take for the end of the input.
	keyDiscard = 0x07
	// longestTyped is the length at which the library begins to drop what is typed.
	longestTyped = 4096
)

// ErrTooLong refuses a line that has lost its end, since it might store half of some data.
var ErrTooLong = fmt.Errorf("a typed line has to be shorter than %d characters; take long data from --file", longestTyped)

// A Terminal reads lines with editing, history and completion. The terminal is in raw mode only
// while a line is read, so commands and editors find it as usual.
type Terminal struct {
	fd        int
	editor    *term.Terminal
	history   *History
	completer Completer
	prompt    string
	discarded bool
}

// NewTerminal returns a Terminal that reads keys from in, and draws on out.
func NewTerminal(in *os.File, out io.Writer, history *History, completer Completer) *Terminal {
	t := &Terminal{fd: int(in.Fd()), history: history, completer: completer}
	t.editor = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&keys{from: in}, out}, "")
	t.editor.History, t.editor.AutoCompleteCallback = history, t.onKey
	return t
}

// ReadLine returns the next line, which is empty after Ctrl-C. Ctrl-D gives io.EOF. Once ctx has
// ended, the Terminal cannot be used again.
func (t *Terminal) ReadLine(ctx context.Context, prompt string) (string, error) {
	cooked, err := term.MakeRaw(t.fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(t.fd, cooked) //nolint:errcheck // It fails only if the terminal has gone.
	defer t.followSize()()
	t.prompt, t.discarded = prompt, false
	t.editor.SetPrompt(prompt)
	line, err := unlessDone(ctx, t.editor.ReadLine)
	switch {
	case err != nil || t.discarded:
		return "", err
	case utf8.RuneCountInString(line) >= longestTyped:
		return "", ErrTooLong
	}
	t.history.remember(line)
	return line, nil
}

// followSize tells the library the width of the window, now and until stop is called.
func (t *Terminal) followSize() (stop func()) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	resize := func() { _ = t.editor.SetSize(t.width(), 0) } // A terminal that has gone ends the read.
	resize()
	go func() {
		for range resized {
			resize()
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
	}
}

func (t *Terminal) width() int {
	if width, _, err := term.GetSize(t.fd); err == nil && width > 0 {
		return width
	}
	return 80 // The terminal of a container often has no size.
}

func (t *Terminal) onKey(line string, cursor int, key rune) (newLine string, newCursor int, handled bool) {
	switch key {
	case keyDiscard:
		t.discarded = true
		return line + "^C", len(line) + 2, true
	case '\t':
		head, choices := t.completer.complete(line[:cursor])
		if len(choices) > 0 {
			fmt.Fprint(t.editor, t.prompt, line, "\n", columns(choices, t.width()))
		}
		return head + line[cursor:], len(head), true
	}
	return "", 0, false
}

// keys reads one byte at a time, so that what is typed ahead stays for the command that asks for
// it. It turns Ctrl-C into keyDiscard and Enter.
type keys struct {
	from      io.Reader
	owesEnter bool
}

func (k *keys) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, io.ErrShortBuffer
	}
	if k.owesEnter {
		p[0], k.owesEnter = '\r', false
		return 1, nil
	}
	n, err := k.from.Read(p[:1])
	if n == 1 && (p[0] == ctrlC || p[0] == keyDiscard) {
		p[0], k.owesEnter = keyDiscard, true
	}
	return n, err
}

// unlessDone waits for read, or for the end of ctx. A read of the standard input cannot be
// cancelled, so it is then left behind.
func unlessDone(ctx context.Context, read func() (string, error)) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
