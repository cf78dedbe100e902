// Package recipe holds the classic uses of ZooKeeper, one to a file, written to
// be read. Start with session.go, which has what they all need: a way to carry
// on when a connection is lost, and to stop when the session is.
package recipe

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"path"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	anyVersion = -1
	receipts   = "/receipts"
)

// A Session is one ZooKeeper session, over any number of connections. Every
// recipe blocks until it is done or its Session ends.
type Session struct {
	*zk.Conn
	ctx    context.Context
	end    context.CancelCauseFunc
	detach func() bool
}

// Connect opens a Session that lasts until it expires, is closed, or ctx ends.
// For dial, pass net.DialTimeout.
func Connect(ctx context.Context, servers []string, timeout time.Duration, dial zk.Dialer, log zk.Logger) (*Session, error) {
	ctx, end := context.WithCancelCause(ctx)
	// After an expiry a zk.Conn opens a new session, and sends its queued requests there. A program
	// that has lost its locks would go on as if it held them, so the dialer refuses to connect once
	// the session has expired.
	recordExpiry := func(event zk.Event) {
		if event.State == zk.StateExpired {
			end(zk.ErrSessionExpired)
		}
	}
	dialWhileAlive := func(network, addr string, limit time.Duration) (net.Conn, error) {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		return dial(network, addr, limit)
	}
	conn, _, err := zk.Connect(servers, timeout, zk.WithEventCallback(recordExpiry), zk.WithDialer(dialWhileAlive), zk.WithLogger(log))
	if err != nil {
		end(err)
		return nil, err
	}
	s := &Session{Conn: conn, ctx: ctx, end: end, detach: context.AfterFunc(ctx, conn.Close)}
	// The sync keeps a new session from seeing an older state than the last one saw.
	if err := s.Retry(s.sync); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the session, and its ephemeral znodes go.
func (s *Session) Close() {
	if s.detach() {
		s.end(zk.ErrClosing)
		s.Conn.Close()
	}
}

// Retry calls try until the server has answered it. When a connection is lost,
// the request may or may not have been carried out, so try must be safe to repeat.
// It needs no pause: the client holds requests back while it reconnects.
func (s *Session) Retry(try func() error) error {
	err := try()
	for unanswered(err) {
		if ended := context.Cause(s.ctx); ended != nil {
			return ended
		}
		// The next server may be behind. After a sync it shows what became of the request.
		if err = s.sync(); err == nil {
			err = try()
		}
	}
	return err
}

func unanswered(err error) bool {
	var socket *net.OpError
	return errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) || errors.Is(err, zk.ErrClosing) ||
		errors.Is(err, zk.ErrSessionMoved) || errors.As(err, &socket)
}

// once carries out ops together and exactly once, for writes that are not safe to repeat. The same
// multi creates a receipt znode, so a repeat that finds the receipt knows that ops were carried
// out. If the session ends first, nobody can tell whether they were.
func (s *Session) once(ops ...any) error {
	if err := s.ensure(receipts); err != nil {
		return err
	}
	receipt := path.Join(receipts, rand.Text())
	ops = append([]any{creation(receipt, nil, zk.FlagEphemeral)}, ops...)
	err := s.Retry(func() error {
		results, err := s.Multi(ops...)
		if len(results) > 0 && errors.Is(results[0].Error, zk.ErrNodeExists) {
			return nil
		}
		return err
	})
	if err == nil {
		_ = s.remove(receipt) // This fails only when the session ends, which removes it too.
	}
	return err
}

// ensure creates the given persistent znodes and their parents, unless they exist.
func (s *Session) ensure(znodes ...string) error {
	for _, znode := range znodes {
		err := s.Retry(func() error {
			if found, _, err := s.Exists(znode); found || err != nil {
				return err
			}
			if err := s.ensure(path.Dir(znode)); err != nil {
				return err
			}
			return ignore(s.create(znode, nil, zk.FlagPersistent), zk.ErrNodeExists)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// await waits for a watch. A watch outlives a connection: the client sets it
// again, and the server fires it at once if the znode changed meanwhile.
func (s *Session) await(watch <-chan zk.Event) error {
	select {
	case event := <-watch:
		return event.Err
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// awaitChange waits until a znode changes, unless it is gone already.
func (s *Session) awaitChange(znode string) error {
	return s.Retry(func() error {
		// On a missing znode ExistsW would leave a watch behind. GetW does not.
		_, _, watch, err := s.GetW(znode)
		if err != nil {
			return ignore(err, zk.ErrNoNode)
		}
		return s.await(watch)
	})
}

func (s *Session) sync() error {
	_, err := s.Sync("/")
	return err
}

func (s *Session) create(znode string, data []byte, flags int32) error {
	_, err := s.Create(znode, data, flags, zk.WorldACL(zk.PermAll))
	return err
}

func (s *Session) remove(znode string) error {
	return s.Retry(func() error { return ignore(s.Delete(znode, anyVersion), zk.ErrNoNode) })
}

func (s *Session) get(znode string) (data []byte, err error) {
	err = s.Retry(func() error {
		data, _, err = s.Get(znode)
		return err
	})
	return data, err
}

// children returns the names under dir, sorted.
func (s *Session) children(dir string) (names []string, err error) {
	err = s.Retry(func() error {
		names, _, err = s.Children(dir)
		return err
	})
	slices.Sort(names)
	return names, err
}

// watchChildren is children with a watch for the next change.
func (s *Session) watchChildren(dir string) (names []string, watch <-chan zk.Event, err error) {
	err = s.Retry(func() error {
		names, _, watch, err = s.ChildrenW(dir)
		return err
	})
	slices.Sort(names)
	return names, watch, err
}

func creation(znode string, data []byte, flags int32) *zk.CreateRequest {
	return &zk.CreateRequest{Path: znode, Data: data, Flags: flags, Acl: zk.WorldACL(zk.PermAll)}
}

func deletion(znode string) *zk.DeleteRequest {
	return &zk.DeleteRequest{Path: znode, Version: anyVersion}
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
