// Package client is the commands' session with a running server, ZabKeeper or Apache.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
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

// Dial returns once there is a session, whose timeout is also how long that may take.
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
		return nil, fmt.Errorf("server %q: %w", servers, err)
	}
	for deadline := time.After(timeout); conn.State() != zk.StateHasSession && err == nil; {
		select {
		case <-events:
		case <-ctx.Done():
			err = ctx.Err()
		case <-deadline:
			err = fmt.Errorf("no session with %s within %v%s", servers, timeout, &complaint)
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

// meanings are for the library's messages that mislead, or give only a number.
var meanings = map[string]string{
	zk.ErrNoAuth.Error(): "the ACL does not allow it; credentials go in " + AuthVariable + " or --auth-file",
	zk.ErrConnectionClosed.Error(): "the connection was lost, and a write may or may not have been made " +
		"(a server also closes it on a request longer than its jute.maxbuffer)",
	unknown(proto.Unimplemented):            "the server does not implement that (a TTL needs extendedTypesEnabled)",
	unknown(proto.NotReadOnly):              "the server has no quorum, and is read-only",
	unknown(proto.SessionClosedRequireAuth): "the server requires authentication",
	unknown(proto.QuotaExceeded):            "a quota is exceeded",
}

func unknown(code proto.Code) string { return fmt.Sprint("unknown error: ", int(code)) }

type explained struct {
	error
	subject string
}

func (e explained) Unwrap() error { return e.error }

func (e explained) Error() string {
	if meaning, ok := meanings[e.error.Error()]; ok {
		return e.subject + ": " + meaning
	}
	return e.subject + ": " + strings.TrimPrefix(e.error.Error(), "zk: ")
}

// Explain puts what an error of the library is about before it. Nil stays nil.
func Explain(subject string, err error) error {
	if err == nil {
		return nil
	}
	return explained{err, subject}
}

// StatOf converts s.
func StatOf(s *zk.Stat) proto.Stat {
	return proto.Stat{
		Czxid: proto.Zxid(s.Czxid), Mzxid: proto.Zxid(s.Mzxid), Pzxid: proto.Zxid(s.Pzxid), Ctime: s.Ctime, Mtime: s.Mtime,
		Version: s.Version, Cversion: s.Cversion, Aversion: s.Aversion, EphemeralOwner: proto.SessionID(s.EphemeralOwner),
		DataLength: s.DataLength, NumChildren: s.NumChildren,
	}
}

// ACLs converts a list for the library.
func ACLs(list []znode.ACL) []zk.ACL {
	acls := make([]zk.ACL, len(list))
	for i, a := range list {
		acls[i] = zk.ACL{Perms: int32(a.Perms), Scheme: a.ID.Scheme, ID: a.ID.ID}
	}
	return acls
}

// ACL returns a znode's access control list.
func (c *Client) ACL(path string) ([]znode.ACL, error) {
	list, _, err := c.GetACL(path)
	acls := make([]znode.ACL, len(list))
	for i, a := range list {
		acls[i] = znode.ACL{Perms: proto.Perms(a.Perms), ID: proto.ID{Scheme: a.Scheme, ID: a.ID}}
	}
	return acls, Explain(path, err)
}

// List returns the names of the children in order.
func (c *Client) List(path string) ([]string, error) {
	names, _, err := c.Children(path)
	slices.Sort(names)
	return names, Explain(path, err)
}

// Each calls do for 0 to n-1, many at once, until one fails or ctx ends.
func Each(ctx context.Context, n int, bar *progress.Bar, do func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
		bar.Add(1)
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// Levels returns the paths of a subtree, a level at a time, the top first.
func (c *Client) Levels(ctx context.Context, top string, bar *progress.Bar) (levels [][]string, err error) {
	bar.Items("listing", -1)
	for level := []string{top}; len(level) > 0; {
		children := make([][]string, len(level))
		err := Each(ctx, len(level), bar, func(i int) error {
			names, err := c.List(level[i])
			for _, name := range names {
				children[i] = append(children[i], znode.Child(level[i], name))
			}
			if errors.Is(err, zk.ErrNoNode) && level[i] != top {
				return nil // Deleted meanwhile.
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		levels, level = append(levels, level), slices.Concat(children...)
	}
	return levels, nil
}

// DeleteAll deletes a subtree, once it has listed all of it.
func (c *Client) DeleteAll(ctx context.Context, top string, bar *progress.Bar) error {
	if top == "/" || top == znode.System {
		return fmt.Errorf("%s cannot be deleted", top)
	}
	levels, err := c.Levels(ctx, top, bar)
	if err != nil {
		return err
	}
	bar.Items("deleting", len(slices.Concat(levels...)))
	for _, level := range slices.Backward(levels) {
		err := Each(ctx, len(level), bar, func(i int) error {
			if err := c.Delete(level[i], -1); !errors.Is(err, zk.ErrNoNode) {
				return Explain(level[i], err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Make creates a znode of any lasting kind, and returns its path.
func (c *Client) Make(n znode.Node, sequential bool) (created string, err error) {
	flags, ttlFlags := int32(zk.FlagPersistent), int32(zk.FlagTTL)
	if sequential {
		flags, ttlFlags = zk.FlagSequence, zk.FlagPersistentSequentialWithTTL
	}
	switch {
	case n.Container:
		created, err = c.CreateContainer(n.Path, n.Data, zk.FlagContainer, ACLs(n.ACL))
	case n.TTL > 0:
		created, err = c.CreateTTL(n.Path, n.Data, ttlFlags, ACLs(n.ACL), time.Duration(n.TTL)*time.Millisecond)
	default:
		created, err = c.Create(n.Path, n.Data, flags, ACLs(n.ACL))
	}
	if errors.Is(err, zk.ErrNoNode) {
		return "", Explain("the parent of "+n.Path, err)
	}
	return created, Explain(n.Path, err)
}

// MakeParents creates the missing znodes above a path, empty and with an ACL.
func (c *Client) MakeParents(below string, acl []znode.ACL) error {
	parent := path.Dir(below)
	if exists, _, err := c.Exists(parent); exists || err != nil {
		return Explain(parent, err)
	}
	if err := c.MakeParents(parent, acl); err != nil {
		return err
	}
	if _, err := c.Make(znode.Node{Path: parent, Data: []byte{}, ACL: acl}, false); !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	return nil
}
