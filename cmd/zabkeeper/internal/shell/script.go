package shell

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// longestScripted has room for a znode's data in which every byte is escaped.
const longestScripted = 64 << 20

// A Script reads lines from a pipe or a file, one at a time, so that a program can wait for each
// command's output before it writes the next.
type Script struct {
	Line    int // The number of the line that was read last.
	scanner *bufio.Scanner
}

// NewScript returns a Script that takes LF or CRLF, and a byte order mark.
func NewScript(from io.Reader) *Script {
	s := &Script{scanner: bufio.NewScanner(from)}
	s.scanner.Buffer(nil, longestScripted)
	return s
}

// ReadLine returns the next line, or io.EOF. Once ctx has ended, the Script cannot be used again.
func (s *Script) ReadLine(ctx context.Context) (string, error) {
	s.Line++
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return unlessDone(ctx, func() (string, error) {
		if s.scanner.Scan() {
			return strings.TrimPrefix(s.scanner.Text(), "\ufeff"), nil
		}
		if errors.Is(s.scanner.Err(), bufio.ErrTooLong) {
			return "", fmt.Errorf("it is longer than %d bytes", longestScripted)
		}
		return "", cmp.Or(s.scanner.Err(), io.EOF)
	})
}
