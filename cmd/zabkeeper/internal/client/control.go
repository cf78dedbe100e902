package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A Control sends the commands that only ZabKeeper answers, each on a control connection of its own.
type Control struct {
	Target // Its Timeout is how long a server may be silent. The caller applies its Chroot to paths.

	// Progress and Data, unless nil, are given those parts of an answer.
	Progress func(control.Progress)
	Data     io.Writer
	// Detour, unless nil, is told when the Servers are Apache, and a ZabKeeper member is asked in their place.
	Detour func(addr string)
	// PreferServing passes over a server that has no quorum, if a later one has. Such a server takes a command too, but
	// refuses it or knows too little.
	PreferServing bool

	found atomic.Value // That member's address, for the next Call.
}

// Call runs a command on the first server that takes it. If all that answer are Apache, it goes on to a ZabKeeper member
// of their ensemble. If it finds none, the error is control.ErrNotOffered.
func (c *Control) Call(ctx context.Context, command string, params, result any) error {
	conn, addr, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := c.Login.present(controlLogin{ctx, conn}, addr); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	conn.Progress, conn.Data = c.Progress, c.Data
	err = explainControl(conn.Call(ctx, command, params, result))
	if CauseOf(err) == NoAuth && c.Login.Digests != nil {
		err = fmt.Errorf("%w.\nCheck the password too, since a server takes a wrong one for that of another user", err)
	}
	return err
}

func (c *Control) open(ctx context.Context) (*control.Conn, string, error) {
	addrs := c.Servers
	if found, ok := c.found.Load().(string); ok {
		addrs = slices.Concat([]string{found}, addrs)
	} else if c.PreferServing && len(addrs) > 1 {
		addrs = c.servingFirst(ctx)
	}
	var errs []error
	var lacking []string
	for _, addr := range addrs {
		conn, err := c.openAt(ctx, addr)
		if err == nil || ctx.Err() != nil {
			return conn, addr, err
		}
		if errors.Is(err, control.ErrNotOffered) {
			lacking = append(lacking, addr)
		} else if errors.Is(err, control.ErrSilent) && !c.Secure {
			err = fmt.Errorf("%w: it may hang, or need --tls, or not be a client port", err)
		}
		errs = append(errs, fmt.Errorf("%s: %w", addr, err))
	}
	if lacking == nil {
		return nil, "", Because(Unreachable, fmt.Errorf("no server answers: %w", errors.Join(errs...)))
	}
	addr, err := c.findMember(ctx, lacking)
	if err != nil {
		return nil, "", err
	}
	if c.found.Swap(addr) != addr && c.Detour != nil {
		c.Detour(addr)
	}
	conn, err := c.openAt(ctx, addr)
	if err != nil {
		return nil, "", Because(Unreachable, fmt.Errorf("%s: %w", addr, err))
	}
	return conn, addr, nil
}

// servingFirst returns the Servers, with the first ZabKeeper that is seen to serve moved to the front.
func (c *Control) servingFirst(ctx context.Context) []string {
	for i, addr := range c.Servers {
		asking, cancel := context.WithTimeout(ctx, c.share())
		answer, _ := c.Dial.Ask(asking, addr, "srvr") // No answer is as good as one that cannot be parsed.
		cancel()
		if s, err := word.ParseSrvr(answer); err == nil && s.Implementation == "ZabKeeper" && s.Mode != "read-only" {
			return slices.Concat([]string{addr}, c.Servers[:i], c.Servers[i+1:])
		}
	}
	return c.Servers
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

// A controlLogin is the authenticator of a control connection.
type controlLogin struct {
	ctx  context.Context
	conn *control.Conn
}

func (l controlLogin) addDigest(secret string) error {
	return explainControl(l.conn.Call(l.ctx, control.Auth, control.Credential{Scheme: "digest", Secret: []byte(secret)}, nil))
}

func (l controlLogin) stepSASL(token []byte) ([]byte, error) {
	var reply control.Token
	err := l.conn.Call(l.ctx, control.SASL, control.Token{Token: token}, &reply)
	return reply.Token, explainControl(err)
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
