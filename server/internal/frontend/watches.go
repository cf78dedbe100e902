package frontend

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
)

// This file has the requests that only set, check or remove watches.

func (r *reader) addWatch(q *request) proto.Code {
	modes := [...]watch.Kinds{watch.Persistent, watch.Recursive}
	if q.Kind < 0 || int(q.Kind) >= len(modes) {
		return proto.MarshallingError
	}
	return q.client.watch(q.Path, modes[q.Kind])
}

// findWatches handles checkWatches and removeWatches.
func (r *reader) findWatches(q *request) proto.Code {
	types := [...]watch.Kinds{1: watch.Child, 2: watch.Data, 3: watch.Any, 4: watch.Persistent, 5: watch.Recursive}
	if q.Kind < 1 || int(q.Kind) >= len(types) {
		return proto.MarshallingError
	}
	find := r.watches.Has
	if q.Op == proto.OpRemoveWatches {
		find = r.watches.Remove
	}
	if !find(q.client, q.Path, types[q.Kind]) {
		return proto.NoWatcher
	}
	return proto.OK
}

// setWatches restores the watches of a client that has reconnected. One that
// would have fired in the meantime fires now, in place of being set, if the client
// may read the znode.
func (r *reader) setWatches(q *request) proto.Code {
	c, w := q.client, q.Watches
	const none proto.EventType = 0
	for _, list := range [...]struct {
		paths []string
		kind  watch.Kinds
		// The event if the znode is missing, and if it is newer than the client knows.
		missing, newer proto.EventType
	}{
		{w.Data, watch.Data, proto.NodeDeleted, proto.NodeDataChanged},
		{w.Exist, watch.Data, none, proto.NodeCreated},
		{w.Child, watch.Child, proto.NodeDeleted, proto.NodeChildrenChanged},
		{w.Persistent, watch.Persistent, none, none},
		{w.Recursive, watch.Recursive, none, none},
	} {
		if list.paths == nil {
			return proto.MarshallingError
		}
		for _, path := range list.paths {
			if path == proto.Null && list.newer != none {
				return proto.MarshallingError
			}
			event := list.missing
			if n, exists := r.view.Tree().Get(path); exists {
				stat := n.Stat()
				event = list.newer
				if event == proto.NodeDataChanged && stat.Mzxid <= w.RelativeZxid ||
					event == proto.NodeChildrenChanged && stat.Pzxid <= w.RelativeZxid ||
					event != none && !r.options.Auth.Allows(q.ids, n.ACL(), proto.PermRead) {
					event = none
				}
			}
			if event != none {
				r.stats.WatchBytes.Add(c.sendEvent(-1, event, path))
			} else if code := c.watch(path, list.kind); code != proto.OK {
				return code
			}
		}
	}
	return proto.OK
}
