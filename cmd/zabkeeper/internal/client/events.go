package client

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// maxBacklog bounds the bytes of the events that have come and are not taken yet.
const maxBacklog = 16 << 20

// ErrBacklog means that events were dropped, because they were not taken as fast as they came.
var ErrBacklog = errors.New("events came faster than they were printed")

// An Event is what a watch has seen.
type Event struct {
	Type proto.EventType
	Path string
	Zxid proto.Zxid // 0 if the server does not tell it.
}

func (e Event) size() int { return len(e.Path) + 32 }

// Events is the queue of one connection's events for a znode or a subtree. The watches are not set again on the next
// connection, because a server would not tell what a persistent one has missed. The caller does that, and so knows of the gap.
type Events struct {
	client    *Client
	conn      *conn
	path      string // As the server knows it.
	recursive bool
	wake      chan struct{}

	mu      sync.Mutex
	queue   []Event
	backlog int
	err     error // It follows the queue.
}

// listen begins to collect events, before any watch is set.
func (c *Client) listen(path string, recursive bool) (*Events, error) {
	s := c.session
	conn, err := s.await(c.ctx)
	if err != nil {
		return nil, Explain(path, err)
	}
	e := &Events{client: c, conn: conn, path: c.ServerPath(path), recursive: recursive, wake: make(chan struct{}, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches = append(s.watches, e)
	return e, nil
}

// AddWatch sets a persistent watch on a znode, which need not exist, or on its whole subtree.
func (c *Client) AddWatch(path string, recursive bool) (*Events, error) {
	e, err := c.listen(path, recursive)
	if err != nil {
		return nil, err
	}
	var mode int32
	if recursive {
		mode = 1
	}
	if _, err := e.conn.call(proto.OpAddWatch, jute.AppendInt(jute.AppendString(nil, e.path), mode)); err != nil {
		e.Close()
		return nil, Explain(path, err)
	}
	return e, nil
}

// Next waits for an event. After the last one it returns ErrConnectionLost or ErrBacklog.
func (e *Events) Next(ctx context.Context) (Event, error) {
	for ctx.Err() == nil {
		broken := e.conn.isBroken() // It is read first, so that no event can come after the queue was seen empty.
		if event, ok, err := e.take(); ok || err != nil {
			return event, err
		}
		if broken {
			return Event{}, ErrConnectionLost
		}
		select {
		case <-e.wake:
		case <-e.conn.broken:
		case <-ctx.Done():
		}
	}
	return Event{}, context.Cause(ctx)
}

func (e *Events) take() (event Event, ok bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.queue) == 0 {
		return event, false, e.err
	}
	event, e.queue = e.queue[0], e.queue[1:]
	e.backlog -= event.size()
	event.Path, _ = e.client.UserPath(event.Path)
	return event, true, nil
}

// Close stops collecting events. The server keeps the watch until the connection ends.
func (e *Events) Close() {
	s := e.client.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches = slices.DeleteFunc(s.watches, func(other *Events) bool { return other == e })
}

func (e *Events) add(event Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.backlog+event.size() > maxBacklog {
		e.err = ErrBacklog
	}
	if e.err == nil {
		e.queue, e.backlog = append(e.queue, event), e.backlog+event.size()
	}
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// notify never blocks, since the connection's reader calls it.
func (s *session) notify(from *conn, event Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.watches {
		if e.conn == from && (event.Path == e.path || e.recursive && znode.Within(event.Path, e.path)) {
			e.add(event)
		}
	}
}
