package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A Control sends the commands that only ZabKeeper answers, each on a control connection of its own.
type Control struct {
	Dial        word.Dialer
	Servers     []string // They are tried in order.
	Credentials []string
	Timeout     time.Duration // How long a server may be silent.

	// Progress and Data, unless nil, are given those parts of an answer.
	Progress func(control.Progress)
	Data     io.Writer
}

// Call runs a command on the first server that takes it. If all that answer are Apache, the error is control.ErrNotOffered.
func (c *Control) Call(ctx context.Context, command string, params, result any) error {
	conn, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, secret := range c.Credentials {
		if err := conn.Call(ctx, control.Auth, control.Credential{Scheme: "digest", Secret: []byte(secret)}, nil); err != nil {
			return explainControl(err)
		}
	}
	conn.Progress, conn.Data = c.Progress, c.Data
	return explainControl(conn.Call(ctx, command, params, result))
}

func (c *Control) open(ctx context.Context) (*control.Conn, error) {
	var errs []error
	for _, addr := range c.Servers {
		conn, err := c.openAt(ctx, addr)
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		errs = append(errs, fmt.Errorf("%s: %w", addr, err))
	}
	if err := errors.Join(errs...); !errors.Is(err, control.ErrNotOffered) {
		return nil, Because(Unreachable, fmt.Errorf("no server answers: %w", err))
	}
	return nil, fmt.Errorf("%s: %w, so it is Apache or an earlier release; name a ZabKeeper member", strings.Join(c.Servers, ","), control.ErrNotOffered)
}

func (c *Control) openAt(ctx context.Context, addr string) (*control.Conn, error) {
	dialing, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	socket, err := c.Dial(dialing, addr)
	if err != nil {
		return nil, err
	}
	return control.Open(ctx, socket, c.Timeout)
}

func explainControl(err error) error {
	if refusal, ok := errors.AsType[*control.Error](err); ok && (refusal.Code == control.NoAuth || refusal.Code == control.NoNode) {
		return Because(Cause(refusal.Code), err)
	}
	if errors.Is(err, control.ErrLost) {
		return Because(ConnectionLoss, err)
	}
	return err
}
