package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	clientsPerMember = 4
	batch            = 128 // Each client has two batches in flight, so together they exceed globalOutstandingLimit.
	parents          = 1000
	dataSize         = 100
	sessionTimeout   = 30_000 // in ms
)

// znode returns the path of a znode of the tree. The first ones are the parents of the rest.
func znode(i int) string {
	if i < parents {
		return fmt.Sprint("/", i)
	}
	return fmt.Sprint("/", i%parents, "/", i)
}

func (t *trial) buildTree() error {
	data := make([]byte, dataSize)
	err := t.pipeline(t.members[0], inMultis(func(i int) (wire.Request, bool) {
		return wire.Create(znode(i), data, wire.Persistent), i < t.znodes
	}))
	if err != nil {
		return fmt.Errorf("building the tree: %w", err)
	}
	t.writes.Store(0)
	t.printf("built a tree of %d znodes", t.znodes)
	return nil
}

// work writes and reads znodes all over the tree, until the load or its connection ends.
func (t *trial) work(ctx context.Context, s *harness.Server) error {
	data := make([]byte, dataSize)
	return t.countIfLost(t.pipeline(s, func(i int) (wire.Request, bool) {
		path := znode(rand.IntN(t.znodes))
		if i%4 == 0 {
			return wire.GetData(path, false), ctx.Err() == nil
		}
		return wire.SetData(path, data), ctx.Err() == nil
	}))
}

// closeLargeSession creates ephemerals, which one txn then deletes. On every other turn each has a parent of its own,
// which makes that txn slowest.
func (t *trial) closeLargeSession(ctx context.Context, turn int) error {
	whole := false
	err := t.pipeline(t.members[turn%len(t.members)], inMultis(func(i int) (wire.Request, bool) {
		whole = i >= t.ephemerals
		parent := znode(i % t.znodes * ((turn + 1) % 2))
		return wire.Create(fmt.Sprint(parent, "/ephemeral-", turn, "-", i), nil, wire.Ephemeral), !whole && ctx.Err() == nil
	}))
	if whole && err == nil {
		t.closes.Add(1)
	}
	return t.countIfLost(err)
}

// A source gives a client's requests by their number, and false once there are no more.
type source func(i int) (wire.Request, bool)

// inMultis packs the requests into multis, so that one client among many gets through them quickly.
func inMultis(next source) source {
	const size = 50
	return func(i int) (wire.Request, bool) {
		var ops []wire.Request
		for j := range size {
			if op, more := next(i*size + j); more {
				ops = append(ops, op)
			}
		}
		return wire.Multi(ops...), len(ops) > 0
	}
}

var errNoSession = errors.New("no session")

func (t *trial) countIfLost(err error) error {
	_, broken := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, errNoSession):
	case broken, errors.Is(err, wire.ErrClosed), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		t.lost.Add(1)
	default:
		return err
	}
	return nil
}

// pipeline opens a session, sends requests for as long as next has some, and closes the session. All must succeed.
func (t *trial) pipeline(s *harness.Server, next source) error {
	conn, _, err := wire.Connect(s.Addr, wire.Hello{Timeout: sessionTimeout})
	if err != nil {
		return fmt.Errorf("%w: %w", errNoSession, err)
	}
	defer conn.Close()
	unanswered := 0
	for i, more := 0, true; more; {
		var reqs []wire.Request
		for ; more && len(reqs) < batch; i++ {
			var req wire.Request
			if req, more = next(i); !more {
				req = wire.Req(wire.OpCloseSession)
			}
			reqs = append(reqs, req)
		}
		if err := conn.Send(reqs...); err != nil {
			return err
		}
		if err := t.await(conn, unanswered); err != nil {
			return err
		}
		unanswered = len(reqs)
	}
	return t.await(conn, unanswered)
}

func (t *trial) await(conn *wire.Conn, count int) error {
	began := time.Now()
	replies, err := conn.Await(count)
	t.longestWait.add(time.Since(began))
	for _, r := range replies {
		switch {
		case r.Refused():
			return fmt.Errorf("%v answers %v", conn.RemoteAddr(), r)
		case r.Op == wire.OpGetData:
			t.reads.Add(1)
		default:
			t.writes.Add(1)
		}
	}
	return err
}
