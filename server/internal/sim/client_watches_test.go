package sim

import (
	"maps"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file is how a client checks that it gets each watch event once, in order, and before any
// reply that shows the change.

type watching struct {
	watches map[string]proto.Zxid // For each path with a one-shot watch, the zxid at which that was set.
	lasting *lastingWatch         // A connection has at most one.
}

// A lastingWatch is a persistent or a recursive one.
type lastingWatch struct {
	path      string
	recursive bool
	next      int          // The first of the model's events that has not been looked at.
	due       []watchEvent // The events before that one which the client is still to get.
	got       int
}

func (l *lastingWatch) covers(e watchEvent) bool {
	if !l.recursive {
		return e.path == l.path
	}
	below := strings.HasPrefix(e.path, strings.TrimSuffix(l.path, "/")+"/")
	return e.kind != proto.NodeChildrenChanged && (e.path == l.path || below)
}

// dueThrough returns the events up to zxid that the client has not had.
func (l *lastingWatch) dueThrough(m *model, zxid proto.Zxid) []watchEvent {
	for ; l.next < len(m.events) && m.events[l.next].zxid <= zxid; l.next++ {
		if e := m.events[l.next]; l.covers(e) {
			l.due = append(l.due, e)
		}
	}
	return l.due
}

// beginLastingWatch takes the reply to an addWatch.
func (c *client) beginLastingWatch(k *call) {
	c.lasting = &lastingWatch{path: k.path, recursive: k.recursive}
	c.lasting.dueThrough(&c.world.ledger.model, k.zxid)
	c.lasting.due = nil
}

// setWatchesAgain restores the one-shot watches on a new connection.
func (c *client) setWatchesAgain() {
	if len(c.watches) > 0 {
		paths := proto.AppendTexts(jute.AppendLong(nil, c.seen), slices.Sorted(maps.Keys(c.watches)))
		c.do(&call{op: proto.OpSetWatches, body: proto.AppendTexts(proto.AppendTexts(paths, nil), nil)})
	}
}

// event handles a watch event. Its zxid is -1 if setWatches has fired it.
func (c *client) event(zxid proto.Zxid, r *jute.Reader) {
	w, l := c.world, &c.world.ledger
	kind, _, path := proto.EventType(r.Int()), r.Int(), string(r.Buffer())
	e := watchEvent{zxid, kind, path}
	w.tracef("%v gets the event %+v", c, e)
	w.reach("watch event")
	if zxid >= 0 {
		l.commit(w, c, zxid)
	}
	since, oneShot := c.watches[path]
	switch {
	case c.lasting != nil && c.lasting.covers(e):
		c.takeLastingEvent(e)
	case !oneShot:
		w.failf("%v gets the event %+v without a watch, or before the reply that set it", c, e)
	case zxid >= 0 && (zxid <= since || l.model.at(path, zxid).zxid != zxid):
		w.failf("%v gets the event %+v, which is no change after %v", c, e, since)
	}
	if kind != proto.NodeChildrenChanged {
		delete(c.watches, path)
	}
}

// takeLastingEvent lets the events of one txn come in any order.
func (c *client) takeLastingEvent(e watchEvent) {
	w, l := c.world, c.lasting
	due := l.dueThrough(&w.ledger.model, e.zxid)
	i := slices.Index(due, e)
	if i < 0 || due[0].zxid != e.zxid {
		w.failf("%v gets the event %+v, and those that are due are %+v", c, e, due)
	}
	l.due = slices.Delete(due, i, i+1)
	l.got++
	if c.conn.process.replica.Frontend().IsHolding() {
		w.reach("lasting watch fired while held")
	}
}

// checkNoEventIsMissing takes the zxid of a reply.
func (c *client) checkNoEventIsMissing(zxid proto.Zxid) {
	w, m := c.world, &c.world.ledger.model
	for path, since := range c.watches {
		if missed := m.at(path, zxid); missed.zxid > since {
			w.failf("%v is answered at %v before the event for %s at %v", c, zxid, path, missed.zxid)
		}
	}
	if c.lasting != nil && len(c.lasting.dueThrough(m, zxid)) > 0 {
		w.failf("%v is answered at %v before the event %+v", c, zxid, c.lasting.due[0])
	}
}
