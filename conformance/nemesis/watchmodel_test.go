//go:build conformance

package nemesis

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// Every reply shows a zxid, and every change has a zxid. So the watches that a connection has determine exactly which
// events must come between two replies, and in which order.

type change struct {
	zxid int64
	kind wire.EventType
	path string
}

func (c change) String() string { return fmt.Sprintf("%v %s at %#x", c.kind, c.path, c.zxid) }

// catchUpZxid is the zxid in the events that setWatches causes.
const catchUpZxid = -1

// An exchange is a request, its reply, and the events that came before the reply. It has no reply if the connection was
// lost.
type exchange struct {
	req    wire.Request
	events []wire.Reply
	reply  *wire.Reply
}

// The kinds of watch, in the order of setWatches2.
const (
	dataWatch = iota
	existWatch
	childWatch
	persistentWatch
	recursiveWatch
	watchKinds
)

type watch struct {
	kind int
	path string
}

type watchTable map[watch]bool

// fire reports whether any watch matches an event, and removes the one-shot watches that match.
func (t watchTable) fire(event wire.EventType, p string) (matched bool) {
	for w := range t {
		var matches bool
		switch w.kind {
		case dataWatch, existWatch:
			matches = w.path == p && event != wire.ChildrenChanged
		case childWatch:
			matches = w.path == p && (event == wire.ChildrenChanged || event == wire.Deleted)
		case persistentWatch:
			matches = w.path == p
		case recursiveWatch:
			matches = strings.HasPrefix(p+"/", w.path+"/") && event != wire.ChildrenChanged
		}
		if matches && w.kind < persistentWatch {
			delete(t, w)
		}
		matched = matched || matches
	}
	return matched
}

// named returns the watches that a checkWatches or removeWatches is about.
func (t watchTable) named(req wire.Request) (found []watch) {
	for _, kind := range map[any][]int{
		wire.WatchChild: {childWatch}, wire.WatchData: {dataWatch, existWatch},
		wire.WatchPersistent: {persistentWatch}, wire.WatchRecursive: {recursiveWatch},
		wire.WatchAny: {dataWatch, existWatch, childWatch, persistentWatch, recursiveWatch},
	}[req.Fields[1]] {
		if w := (watch{kind, req.Fields[0].(string)}); t[w] {
			found = append(found, w)
		}
	}
	return found
}

// update sets or removes watches, as a request with this result does.
func (t watchTable) update(req wire.Request, code wire.Code) {
	set := func(kind int) { t[watch{kind, req.Fields[0].(string)}] = true }
	switch op := req.Op; {
	case op == wire.OpExists && code == wire.NoNode && req.Fields[1] == true:
		set(existWatch)
	case code != wire.OK:
	case (op == wire.OpExists || op == wire.OpGetData) && req.Fields[1] == true:
		set(dataWatch)
	case op == wire.OpGetChildren2:
		set(childWatch)
	case op == wire.OpAddWatch:
		set(persistentWatch + req.Fields[1].(int))
	case op == wire.OpRemoveWatches:
		for _, w := range t.named(req) {
			delete(t, w)
		}
	}
}

func (t watchTable) setWatches(lastZxid int64) wire.Request {
	fields := []any{lastZxid}
	for kind := range watchKinds {
		paths := []string{}
		for w := range t {
			// Only Apache sends the missed events of a znode that the session may not read.
			if w.kind == kind && (kind >= persistentWatch || path.Base(w.path) != hidden) {
				paths = append(paths, w.path)
			}
		}
		fields = append(fields, paths)
	}
	return wire.Req(wire.OpSetWatches2, fields...)
}

// A watchModel is a model of a server that has a single connection.
type watchModel struct {
	future []change
	nodes  map[string]*wire.Stat // with Mzxid and Pzxid
	table  watchTable
}

// advance makes the changes up to zxid, and returns their events.
func (m *watchModel) advance(zxid int64) (events []change) {
	for ; len(m.future) > 0 && m.future[0].zxid <= zxid; m.future = m.future[1:] {
		c := m.future[0]
		if m.table.fire(c.kind, c.path) && path.Base(c.path) != hidden {
			events = append(events, c)
		}
		switch c.kind {
		case wire.DataChanged:
			m.nodes[c.path].Mzxid = c.zxid
			continue
		case wire.Created:
			m.nodes[c.path] = &wire.Stat{Mzxid: c.zxid, Pzxid: c.zxid}
		default:
			delete(m.nodes, c.path)
		}
		parent := path.Dir(c.path)
		if stat := m.nodes[parent]; stat != nil {
			stat.Pzxid = c.zxid
		}
		if m.table.fire(wire.ChildrenChanged, parent) {
			events = append(events, change{c.zxid, wire.ChildrenChanged, parent})
		}
	}
	return events
}

// restore carries out a setWatches2, and returns its events.
func (m *watchModel) restore(req wire.Request) (events []change) {
	since := req.Fields[0].(int64)
	for kind, paths := range req.Fields[1:] {
		for _, p := range paths.([]string) {
			var missed wire.EventType
			switch stat := m.nodes[p]; {
			case kind == existWatch && stat != nil:
				missed = wire.Created
			case (kind == dataWatch || kind == childWatch) && stat == nil:
				missed = wire.Deleted
			case kind == dataWatch && stat.Mzxid > since:
				missed = wire.DataChanged
			case kind == childWatch && stat.Pzxid > since:
				missed = wire.ChildrenChanged
			default:
				m.table[watch{kind, p}] = true
				continue
			}
			events = append(events, change{catchUpZxid, missed, p})
		}
	}
	return events
}

// checkReply demands that a reply shows the state at its own zxid.
func (m *watchModel) checkReply(req wire.Request, r wire.Reply) error {
	switch req.Op {
	case wire.OpCheckWatches, wire.OpRemoveWatches:
		if len(m.table.named(req)) == 0 {
			return expect(r, wire.NoWatcher)
		}
		return expect(r, wire.OK)
	case wire.OpAddWatch, wire.OpSetWatches2:
		return expect(r, wire.OK)
	case wire.OpExists, wire.OpGetData, wire.OpGetChildren2:
		p := req.Fields[0].(string)
		switch want := m.nodes[p]; {
		case req.Fields[1] == false: // This is a read of the root, whose changes are not recorded.
		case want == nil:
			return expect(r, wire.NoNode)
		case path.Base(p) == hidden:
			return expect(r, wire.NoAuth)
		case r.Stat == nil || r.Stat.Mzxid != want.Mzxid || r.Stat.Pzxid != want.Pzxid:
			return fmt.Errorf("got %v, want mzxid %#x and pzxid %#x", r, want.Mzxid, want.Pzxid)
		}
	}
	return nil
}

func checkConnection(changes []change, exchanges []exchange) error {
	m := watchModel{changes, map[string]*wire.Stat{}, watchTable{}}
	for _, x := range exchanges {
		var got, want []change
		for _, e := range x.events {
			got = append(got, change{e.Zxid, e.Event, e.Path})
		}
		switch {
		case x.reply == nil && (x.req.Op == wire.OpSetWatches2 || len(got) == 0):
			return nil // Without a reply, nothing shows which zxid the server had reached.
		case x.reply == nil:
			want = m.advance(got[len(got)-1].zxid)
			want = want[:min(len(want), len(got))]
		case x.req.Op == wire.OpSetWatches2:
			want = append(m.advance(x.reply.Zxid), m.restore(x.req)...)
		default:
			want = m.advance(x.reply.Zxid)
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%v, answered by %v, came after the events %v, want %v", x.req, x.reply, got, want)
		}
		if x.reply != nil {
			if err := m.checkReply(x.req, *x.reply); err != nil {
				return fmt.Errorf("%v: %w", x.req, err)
			}
			m.table.update(x.req, x.reply.Err)
		}
	}
	return nil
}

func TestWatchChecker(t *testing.T) {
	created, first, second := change{2, wire.Created, "/d/a"}, change{4, wire.DataChanged, "/d/a"}, change{6, wire.DataChanged, "/d/a"}
	secret, deleted := change{8, wire.Created, "/d/" + hidden}, change{10, wire.Deleted, "/d/a"}
	changes := []change{{1, wire.Created, "/d"}, created, first, second, secret, deleted}
	children, missed := change{2, wire.ChildrenChanged, "/d"}, change{catchUpZxid, wire.DataChanged, "/d/a"}

	x := func(req wire.Request, reply *wire.Reply, events ...change) exchange {
		x := exchange{req: req, reply: reply}
		for _, e := range events {
			x.events = append(x.events, wire.Reply{Zxid: e.zxid, Event: e.kind, Path: e.path})
		}
		return x
	}
	at := func(zxid int64, events ...change) exchange { return x(barrier(), &wire.Reply{Zxid: zxid}, events...) }
	get := func(zxid, mzxid int64, events ...change) exchange {
		return x(wire.GetData("/d/a", true), &wire.Reply{Zxid: zxid, Stat: &wire.Stat{Mzxid: mzxid, Pzxid: 2}}, events...)
	}
	add := func(mode int) exchange { return x(wire.Req(wire.OpAddWatch, "/d", mode), &wire.Reply{Zxid: 1}) }
	remove := x(wire.Req(wire.OpRemoveWatches, "/d/a", wire.WatchData), &wire.Reply{Zxid: 3})
	resume := func(events ...change) exchange {
		return x(watchTable{{dataWatch, "/d/a"}: true}.setWatches(3), &wire.Reply{Zxid: 5}, events...)
	}
	recursive, persistent := add(wire.ModeRecursive), add(wire.ModePersistent)

	const wrong = "came after the events"
	for name, c := range map[string]struct {
		exchanges []exchange
		want      string
	}{
		"a one-shot":                  {[]exchange{get(3, 2), at(7, first), at(11)}, ""},
		"a recursive watch":           {[]exchange{recursive, get(3, 2, created), at(11, first, second, deleted)}, ""},
		"a node and its parent":       {[]exchange{recursive, persistent, at(3, created, children)}, ""},
		"a catch-up":                  {[]exchange{resume(missed), at(11)}, ""},
		"a connection breaks":         {[]exchange{recursive, x(barrier(), nil, created, first)}, ""},
		"a removed watch":             {[]exchange{get(3, 2), remove, at(7)}, ""},
		"an event is lost":            {[]exchange{get(3, 2), at(7)}, wrong},
		"an event after its reply":    {[]exchange{get(3, 2), at(4), at(5, first)}, wrong},
		"an event before its watch":   {[]exchange{get(3, 2, first)}, wrong},
		"a one-shot fires twice":      {[]exchange{get(3, 2), at(7, first, second)}, wrong},
		"two events for two watches":  {[]exchange{recursive, get(3, 2, created), at(5, first, first)}, wrong},
		"the parent's event first":    {[]exchange{recursive, persistent, at(3, children, created)}, wrong},
		"an event without permission": {[]exchange{recursive, at(9, created, first, second, secret)}, wrong},
		"no catch-up":                 {[]exchange{resume()}, wrong},
		"a gap before a break":        {[]exchange{recursive, x(barrier(), nil, created, second)}, wrong},
		"a removed watch fires":       {[]exchange{get(3, 2), remove, at(7, first)}, wrong},
		"no watch to remove":          {[]exchange{remove}, "NoWatcher"},
		"a reply ahead of its zxid":   {[]exchange{get(3, 4)}, "want mzxid"},
	} {
		wantVerdict(t, name, checkConnection(changes, c.exchanges), c.want)
	}
}
