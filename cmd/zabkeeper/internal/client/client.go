// Package client gives the commands a session with a running server, which may be ZabKeeper or
// Apache.
package client

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
)

const (
	// MaxData is the most that a command sends for one znode.
	MaxData = 16 << 20
	// inFlight is how many requests wait for their replies at once.
	inFlight = 64
)

// A Client is one session.
type Client struct {
	*zk.Conn
	Authenticated bool
}

// Dial connects and waits for a session. timeout is both the limit on that wait and the session's
// timeout.
func Dial(ctx context.Context, dial word.Dialer, servers string, credentials []string, timeout time.Duration) (*Client, error) {
	if strings.Contains(servers, "/") {
		return nil, fmt.Errorf("server %q: give host:port, and any chroot as part of the path", servers)
	}
	addrs := strings.FieldsFunc(servers, func(r rune) bool { return r == ',' || r == ' ' })
	var complaint lastLine
	conn, events, err := zk.Connect(addrs, timeout,
		zk.WithDialer(func(_, addr string, limit time.Duration) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
			defer cancel()
			return dial(ctx, addr)
		}),
		zk.WithLogger(&complaint), zk.WithLogInfo(false), zk.WithMaxConnBufferSize(MaxData+1<<20))
	if err != nil {
		return nil, Because(Unreachable, fmt.Errorf("server %q: %w", servers, err))
	}
	for deadline := time.After(timeout); conn.State() != zk.StateHasSession && err == nil; {
		select {
		case <-events:
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-deadline:
			err = Because(Unreachable, fmt.Errorf("no session with %s within %v%s", servers, timeout, &complaint))
		}
	}
	for _, secret := range credentials {
		if err == nil {
			err = Explain("authenticating", conn.AddAuth("digest", []byte(secret)))
		}
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Client{conn, len(credentials) > 0}, nil
}

// lastLine is a zk.Logger that keeps the library's latest complaint.
type lastLine struct{ text atomic.Value }

func (l *lastLine) Printf(format string, args ...any) {
	l.text.Store(": " + fmt.Sprintf(format, args...))
}

func (l *lastLine) String() string {
	text, _ := l.text.Load().(string)
	return text
}
