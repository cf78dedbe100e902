//go:build conformance

package nemesis

import (
	"errors"
	"fmt"
	"path"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// watches is the workload that checks watch events. One client changes a few znodes and learns the zxid of every
// change. That client and several others set watches of every kind, and record everything that each of their
// connections carries.
type watches struct {
	root     string
	changes  []change
	exists   map[string]bool
	steps    int32 // the version of root, which each multi of changes raises
	watchers []*watcher
}

// hidden is the name of a znode that nobody may read.
const hidden = "hidden"

func create(p string) wire.Request {
	perms := int32(wire.PermAll)
	if path.Base(p) == hidden {
		perms &^= wire.PermRead
	}
	return wire.Req(wire.OpCreate, p, []byte{}, wire.World(perms), wire.Persistent)
}

func (w *watches) dir() string { return w.root + "/dir" }

func (w *watches) start(r *round, root string) {
	w.root, w.exists = root, map[string]bool{}
	for i := range 3 {
		me := &watcher{tally: &r.tally, table: watchTable{}}
		w.watchers = append(w.watchers, me)
		r.spawn(longTimeout, func(c *client) error {
			if i == 0 {
				if err := w.change(c, me); err != nil {
					return err
				}
			} else if c.rng.IntN(30) == 0 {
				c.disconnect()
				c.pause()
			}
			_, err := me.do(c, w.randomRequest(c))
			return err
		})
	}
}

func pick[T any](c *client, choices ...T) T { return choices[c.rng.IntN(len(choices))] }

func (w *watches) randomRequest(c *client) wire.Request {
	p := path.Join(w.dir(), pick(c, "", "", "a", "b", "ephemeral", hidden))
	kind := pick(c, wire.WatchChild, wire.WatchData, wire.WatchAny, wire.WatchPersistent, wire.WatchRecursive)
	return pick(c,
		wire.GetData(p, true), wire.Exists(p, true), wire.GetChildren(p, true),
		wire.GetData(p, true), wire.Exists(p, true), wire.GetChildren(p, true),
		wire.Req(wire.OpAddWatch, p, pick(c, wire.ModePersistent, wire.ModeRecursive)),
		wire.Req(wire.OpCheckWatches, p, kind), wire.Req(wire.OpRemoveWatches, p, kind), wire.Req(wire.OpRemoveWatches, p, kind),
		wire.Req(wire.OpSetACL, w.dir(), wire.World(wire.PermAll), anyVersion),
	)
}

func (w *watches) change(c *client, me *watcher) error {
	do := func(req wire.Request) (wire.Reply, error) { return me.do(c, req) }
	if w.steps == 0 {
		return w.commit(c, do, []change{{kind: wire.Created, path: w.dir()}}, create(w.dir()))
	}
	if c.rng.IntN(20) == 0 {
		return w.comeAndGo(c)
	}
	var changes []change
	var reqs []wire.Request
	for range 1 + c.rng.IntN(2) {
		p := path.Join(w.dir(), pick(c, "a", "b", hidden))
		kind, req := wire.DataChanged, wire.SetData(p, nil)
		if !w.exists[p] {
			kind, req = wire.Created, create(p)
		} else if c.rng.IntN(3) == 0 {
			kind, req = wire.Deleted, wire.Delete(p)
		}
		w.exists[p] = kind != wire.Deleted
		changes, reqs = append(changes, change{kind: kind, path: p}), append(reqs, req)
	}
	return w.commit(c, do, changes, reqs...)
}

// commit makes the changes exactly once, however often it has to send them.
func (w *watches) commit(c *client, do func(wire.Request) (wire.Reply, error), changes []change, reqs ...wire.Request) error {
	multi := wire.Multi(append([]wire.Request{wire.Req(wire.OpSetData, w.root, []byte{}, w.steps)}, reqs...)...)
	var root wire.Reply
	err := c.retry(func() error {
		reply, err := do(multi)
		if err != nil {
			return err
		}
		if result(reply) == wire.OK {
			root = reply.Items[0]
			return nil
		}
		if err := expect(reply, wire.BadVersion); err != nil {
			return err
		}
		root, err = do(wire.Exists(w.root, false))
		return err
	})
	if err != nil {
		return err
	}
	w.steps++
	if root.Stat == nil || root.Stat.Version != w.steps {
		return fmt.Errorf("after %d steps: %v", w.steps, root)
	}
	for _, ch := range changes {
		ch.zxid = root.Stat.Mzxid
		w.changes = append(w.changes, ch)
	}
	return nil
}

// comeAndGo creates an ephemeral znode, and has it deleted by closing its session.
func (w *watches) comeAndGo(c *client) error {
	p, owner, witness := path.Join(w.dir(), "ephemeral"), c.another(longTimeout), c.another(longTimeout)
	defer owner.disconnect()
	err := w.commit(c, func(req wire.Request) (wire.Reply, error) {
		replies, err := owner.try(req)
		if err != nil {
			return wire.Reply{}, err
		}
		return replies[0], nil
	}, []change{{kind: wire.Created, path: p}}, wire.Create(p, nil, wire.Ephemeral))
	if err != nil {
		return err
	}
	c.pause()
	return errors.Join(c.retry(func() error {
		// The answer "expired" does not prove that the session has ended, because the leader that gives it may fall
		// before the close is committed.
		if _, err := owner.try(closeSession()); unlessExpired(err) != nil {
			return err
		}
		replies, err := witness.try(barrier(), wire.Exists(p, false), wire.Exists(w.dir(), false))
		if err != nil {
			return err
		}
		if replies[1].Err != wire.NoNode || replies[2].Err != wire.OK {
			return fmt.Errorf("%w: after a close: %v", errLost, replies)
		}
		w.changes = append(w.changes, change{replies[2].Stat.Pzxid, wire.Deleted, p})
		return nil
	}), witness.end())
}

func (w *watches) check(tree) error {
	for _, me := range w.watchers {
		for _, exchanges := range me.connections {
			if err := checkConnection(w.changes, exchanges); err != nil {
				return err
			}
		}
	}
	return nil
}

// A watcher keeps its watches from one connection to the next, as a client library does.
type watcher struct {
	tally       *tally
	table       watchTable
	connections [][]exchange
}

func (w *watcher) do(c *client, req wire.Request) (wire.Reply, error) {
	if c.conn == nil {
		if err := c.connect(); err != nil {
			return wire.Reply{}, err
		}
		w.connections = append(w.connections, nil)
		if _, err := w.do(c, w.table.setWatches(c.hello.LastZxid)); err != nil {
			return wire.Reply{}, err
		}
	}
	frames, err := c.try(req)
	x := exchange{req: req, events: frames}
	if err == nil {
		x.events, x.reply = frames[:len(frames)-1], &frames[len(frames)-1]
	}
	current := &w.connections[len(w.connections)-1]
	*current = append(*current, x)
	for _, e := range x.events {
		w.table.fire(e.Event, e.Path)
	}
	if req.Op == wire.OpSetWatches2 {
		w.tally.add(catchUpEvents, len(x.events))
	} else {
		w.tally.add(watchEvents, len(x.events))
	}
	if err != nil {
		return wire.Reply{}, err
	}
	w.table.update(req, x.reply.Err)
	return *x.reply, nil
}
