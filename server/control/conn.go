package control

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

var (
	// ErrNotOffered means that a server has closed the connection at once, as Apache and earlier releases do.
	ErrNotOffered = errors.New("the server takes no control connections")
	// ErrSilent means that a server has taken the connection, and said nothing.
	ErrSilent = errors.New("no answer")
	// ErrLost means that the connection broke after a Request was sent, which may have been carried out.
	ErrLost = errors.New("the connection was lost")
)

// A Conn is the caller's end of a control connection. It is for one goroutine.
type Conn struct {
	// Progress and Data, unless nil, are given those parts of the Replies.
	Progress func(Progress)
	Data     io.Writer

	conn    net.Conn
	replies *bufio.Scanner
	silence time.Duration
}

// NewConn takes over a connection on which a server awaits a Request. A call fails once the server has been silent for
// that long.
func NewConn(conn net.Conn, silence time.Duration) *Conn {
	replies := bufio.NewScanner(conn)
	replies.Buffer(nil, MaxReply)
	return &Conn{conn: conn, replies: replies, silence: silence}
}

// Open is NewConn for a new connection to a client port. It closes that connection if it fails.
func Open(ctx context.Context, conn net.Conn, silence time.Duration) (*Conn, error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	began := time.Now()
	_ = conn.SetDeadline(began.Add(silence))
	echo := make([]byte, len(Word))
	_, err := io.WriteString(conn, Word)
	if err == nil {
		_, err = io.ReadFull(conn, echo)
	}
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil && time.Since(began) > silence/10*9:
		// A secure port waits for more than the Word. If it gives up just before the caller would, it is still not Apache.
		err = fmt.Errorf("%w within %v", ErrSilent, silence)
	case IsHangUp(err), err == nil && string(echo) != Word:
		err = ErrNotOffered
	case err == nil:
		return NewConn(conn, silence), nil
	}
	conn.Close()
	return nil, err
}

// IsHangUp reports whether err means that the other end has closed the connection.
func IsHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Close ends the connection, and with it any command.
func (c *Conn) Close() { _ = c.conn.Close() }

// Call sends a Request, and decodes its result into result unless that is nil. The server's own errors are of type *Error.
func (c *Conn) Call(ctx context.Context, command string, params, result any) error {
	defer context.AfterFunc(ctx, c.Close)()
	err := c.exchange(command, params, result)
	if errors.Is(err, ErrLost) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *Conn) exchange(command string, params, result any) error {
	encoded, err := json.Marshal(params)
	if err != nil {
		return err
	}
	line, _ := json.Marshal(Request{command, encoded}) // Both fields are valid.
	if len(line) >= MaxRequest {
		return fmt.Errorf("the request is longer than %d bytes", MaxRequest)
	}
	_ = c.conn.SetDeadline(time.Now().Add(c.silence))
	if _, err := c.conn.Write(append(line, '\n')); err != nil {
		return c.lost(err)
	}
	for {
		reply, err := c.next()
		switch {
		case err != nil:
			return err
		case reply.Error != nil:
			return reply.Error
		case reply.Result != nil && result == nil:
			return nil
		case reply.Result != nil:
			return json.Unmarshal(reply.Result, result)
		case reply.Progress != nil && c.Progress != nil:
			c.Progress(*reply.Progress)
		case reply.Data != nil && c.Data != nil:
			if _, err := c.Data.Write(reply.Data); err != nil {
				return err
			}
		}
	}
}

func (c *Conn) next() (reply Reply, err error) {
	_ = c.conn.SetDeadline(time.Now().Add(c.silence))
	if !c.replies.Scan() || c.replies.Err() != nil {
		return reply, c.lost(cmp.Or(c.replies.Err(), io.EOF))
	}
	if err := json.Unmarshal(c.replies.Bytes(), &reply); err != nil {
		return reply, c.lost(err) // The connection has ended within the line.
	}
	return reply, nil
}

func (c *Conn) lost(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w: no answer within %v", ErrLost, c.silence)
	}
	return fmt.Errorf("%w: %w", ErrLost, err)
}
