package client

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file finds a ZabKeeper member from the address of an Apache one.

// MemberAddress returns the client address in a server's line. If the line lacks the host or the port, it takes that
// from source, the address of the member that reported the membership. No line has the secure port.
func MemberAddress(s quorum.Server, source string, secure bool) string {
	host, port, _ := net.SplitHostPort(source)
	for _, named := range []string{s.Addresses[0].Host, s.ClientHost} {
		if named != "" && !net.ParseIP(named).IsUnspecified() {
			host = named
		}
	}
	if s.ClientHost != "" && !secure {
		port = strconv.Itoa(s.ClientPort)
	}
	return net.JoinHostPort(host, port)
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// membershipAt asks with the word conf, which needs no login. If the whitelist forbids that word, it opens a session.
func (t Target) membershipAt(ctx context.Context, addr string) (string, error) {
	asking, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	if conf, err := t.Dial.Ask(asking, addr, "conf"); err == nil {
		_, text, _ := strings.Cut(conf, "membership: \n")
		return text, nil
	}
	t.Servers = []string{addr}
	c, err := t.Open(ctx)
	if err != nil {
		return "", err
	}
	defer c.Close()
	return c.Config()
}

// otherMembers returns the client addresses of the members that are not among the Servers, as the first of the sources
// that tells has them.
func (t Target) otherMembers(ctx context.Context, sources []string) (addrs []string, err error) {
	for _, source := range sources {
		var text string
		if text, err = t.membershipAt(ctx, source); err != nil {
			continue
		}
		if !strings.Contains(text, "server.") { // It is standalone.
			return nil, nil
		}
		membership, err := quorum.Parse(text)
		if err != nil {
			return nil, err
		}
		for _, s := range membership.Servers() {
			// The loopback of a remote ensemble would lead to some other server on this machine.
			addr := MemberAddress(s, source, t.Secure)
			if !slices.Contains(t.Servers, addr) && !slices.Contains(addrs, addr) && (isLoopback(source) || !isLoopback(addr)) {
				addrs = append(addrs, addr)
			}
		}
		return addrs, nil
	}
	return nil, err
}

// findMember returns a member that takes control connections, in the ensemble of these servers, which take none.
func (c *Control) findMember(ctx context.Context, lacking []string) (string, error) {
	addrs, err := c.otherMembers(ctx, lacking)
	trying, cancel := context.WithCancel(ctx)
	defer cancel()
	found := make(chan string, len(addrs))
	for _, addr := range addrs { // They are tried at once, so that one which hangs delays nothing.
		go func() {
			if conn, err := c.openAt(trying, addr); err == nil {
				conn.Close()
				found <- addr
			} else {
				found <- ""
			}
		}()
	}
	for range addrs {
		if addr := <-found; addr != "" {
			return addr, nil
		}
	}
	why := "no other member that answers is ZabKeeper"
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case CauseOf(err) == NoAuth: // A script must see that the login is at fault.
		return "", fmt.Errorf("%s: %w, and its members cannot be found: %w", strings.Join(lacking, ","), control.ErrNotOffered, err)
	case err != nil:
		why = fmt.Sprintf("its members cannot be found (%v)", err)
	}
	return "", fmt.Errorf("%s: %w, so it is Apache or an earlier release, and %s; name a ZabKeeper member", strings.Join(lacking, ","), control.ErrNotOffered, why)
}
