package client

import (
	"context"
	"errors"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Change describes what has happened to a znode.
type Change struct {
	// Event is exists or absent at first, then created, deleted, changed or children. For a subtree it may be missed.
	Event string      `json:"event"`
	Path  string      `json:"path"`
	Stat  *znode.Stat `json:"stat,omitempty"`
	Zxid  znode.Hex   `json:"zxid,omitempty"` // Of a change in a subtree, if the server tells it.
}

// Watch reports the state of a znode, and then its changes, until report returns false or ctx
// ends. It finds changes by comparing Stats, so it may merge several into one, but it misses none
// that shows in the Stat. It sets the next watch before it reports, so a change that is made in
// response to a report is seen.
func (c *Client) Watch(ctx context.Context, path string, report func(Change) bool) error {
	var before *proto.Stat
	started := false
	return c.acrossConnections(ctx, path, func(c *Client) (*Events, error) { return c.listen(path, false) }, func(fired *Events) error {
		for {
			now, err := fired.look()
			if CauseOf(err) == NoNode { // It was deleted between the two requests.
				continue
			} else if err != nil {
				return err
			}
			for _, event := range events(started, before, now) {
				change := Change{Event: event, Path: path}
				if now != nil && event != "deleted" {
					change.Stat = new(znode.StatOf(*now))
				}
				if !report(change) {
					return nil
				}
			}
			before, started = now, true
			if _, err := fired.Next(ctx); err != nil {
				return err
			}
		}
	})
}

// WatchSubtree is Watch for each creation, deletion and change of data at or below top, of the znodes that the Client may
// read. A server does not tell what happened while the watch was not set, so after each gap it reports "missed" for top.
func (c *Client) WatchSubtree(ctx context.Context, top string, report func(Change) bool) error {
	names := map[proto.EventType]string{proto.NodeCreated: "created", proto.NodeDeleted: "deleted", proto.NodeDataChanged: "changed"}
	started := false
	err := c.acrossConnections(ctx, top, func(c *Client) (*Events, error) { return c.AddWatch(top, true) }, func(fired *Events) error {
		change := Change{Event: "missed", Path: top}
		if !started {
			// This is asked on the watch's own connection, so that its loss is noticed.
			_, err := fired.conn.call(proto.OpExists, jute.AppendBool(c.about(top), false))
			switch {
			case err == nil:
				change.Event = "exists"
			case CauseOf(err) == NoNode:
				change.Event = "absent"
			default:
				return err
			}
			started = true
		}
		for change.Event == "" || report(change) {
			e, err := fired.Next(ctx)
			if err != nil {
				return err
			}
			change = Change{Event: names[e.Type], Path: e.Path, Zxid: znode.Hex(e.Zxid)}
		}
		return nil
	})
	if CodeOf(err) == proto.Unimplemented {
		return errors.New("the server has no persistent watches, which Apache has from 3.6 on")
	}
	return err
}

// acrossConnections calls begin and then follow, and does so again whenever events were lost, until ctx ends or the
// session expires.
func (c *Client) acrossConnections(ctx context.Context, path string, begin func(*Client) (*Events, error), follow func(*Events) error) error {
	c = c.WithContext(ctx)
	for session := c.SessionID(); ; {
		e, err := begin(c)
		if err == nil {
			if e.conn.id == session {
				err = follow(e)
			} else {
				err = ErrSessionExpired
			}
			e.Close()
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case !errors.Is(err, ErrConnectionLost) && !errors.Is(err, ErrBacklog) && CauseOf(err) != Unreachable:
			return Explain(path, err)
		}
	}
}

func events(started bool, before, now *proto.Stat) (list []string) {
	switch {
	case !started && now == nil:
		return []string{"absent"}
	case !started:
		return []string{"exists"}
	case before == nil && now == nil:
		return nil
	case before == nil:
		return []string{"created"}
	case now == nil:
		return []string{"deleted"}
	case now.Czxid != before.Czxid:
		return []string{"deleted", "created"}
	}
	if now.Mzxid != before.Mzxid {
		list = append(list, "changed")
	}
	if now.Pzxid != before.Pzxid {
		list = append(list, "children")
	}
	return list
}

// look sets the one-time watches, which every server has, and returns the znode's Stat, or nil if there is no such
// znode. To set a watch that has not fired yet changes nothing.
func (e *Events) look() (*proto.Stat, error) {
	request := jute.AppendBool(jute.AppendString(nil, e.path), true)
	if _, err := e.conn.call(proto.OpExists, request); CauseOf(err) == NoNode {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	body, err := e.conn.call(proto.OpGetChildren2, request)
	if err != nil {
		return nil, err
	}
	r := jute.NewReader(body)
	proto.ReadTexts(&r)
	return new(readStat(&r)), r.Err()
}
