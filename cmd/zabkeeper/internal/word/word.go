// Package word sends four-letter words to ZabKeeper or Apache ZooKeeper.
package word

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
)

const maxAnswer = 16 << 20

// A running server can refuse a word in these two ways.
var (
	errNotAllowed = errors.New("not in 4lw.commands.whitelist")
	ErrNotServing = errors.New("not serving requests")
)

// ErrEmpty is the error for a word that has been answered with nothing.
var ErrEmpty = errors.New("the connection was closed")

// late is the error for a word that was not answered in time.
type late struct{ word string }

func (l late) Error() string { return "no answer to " + l.word + " in time" }
func (late) Unwrap() error   { return context.DeadlineExceeded }

// A Dialer connects to host:port.
type Dialer func(ctx context.Context, addr string) (net.Conn, error)

// Plain is the Dialer for a port without TLS.
func Plain(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// Ask sends a word to the server at host:port and returns the answer. It gives up when ctx ends.
func Ask(ctx context.Context, addr, word string) (string, error) {
	return Dialer(Plain).Ask(ctx, addr, word)
}

// Ask is like the function Ask, but connects with d.
func (d Dialer) Ask(ctx context.Context, addr, word string) (string, error) {
	answer, err := d.exchange(ctx, addr, word)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", late{word}
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("no answer to %s: %w", word, ctx.Err())
	case err != nil:
		return "", err
	case answer == "":
		return "", fmt.Errorf("no answer to %s: %w", word, ErrEmpty)
	case len(answer) > maxAnswer:
		return "", fmt.Errorf("the answer to %s is longer than %d bytes", word, maxAnswer)
	case strings.HasPrefix(answer, word+" is not executed because"):
		return "", fmt.Errorf("%s is %w", word, errNotAllowed)
	case strings.HasPrefix(answer, "This ZooKeeper instance is not currently serving"):
		return "", ErrNotServing
	}
	return answer, nil
}

func (d Dialer) exchange(ctx context.Context, addr, word string) (string, error) {
	conn, err := d(ctx, addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(io.LimitReader(conn, maxAnswer+1))
	return string(answer), err
}

// Fields splits each line of an answer at its first separator: ": " for srvr,
// "\t" for mntr, "=" for conf.
func Fields(answer, separator string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(answer) {
		if key, value, ok := strings.Cut(line, separator); ok {
			fields[key] = strings.TrimSpace(value)
		}
	}
	return fields
}
