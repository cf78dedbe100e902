package client

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// A Change describes what has happened to a znode.
type Change struct {
	// Event is exists or absent at first, then created, deleted, changed or children.
	Event string      `json:"event"`
	Path  string      `json:"path"`
	Stat  *znode.Stat `json:"stat,omitempty"`
}

// Watch reports the state of a znode, and then its changes, until report returns false or ctx
// ends. It finds changes by comparing Stats, so it may merge several into one, but it misses none
// that shows in the Stat. It sets the next watch before it reports, so a change that is made in
// response to a report is seen.
func (c *Client) Watch(ctx context.Context, path string, report func(Change) bool) error {
	w := watcher{client: c, path: path}
	var before *zk.Stat
	for started := false; ctx.Err() == nil; {
		now, err := w.look()
		if errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) || errors.Is(err, zk.ErrNoNode) {
			continue // The library waits between its attempts to reconnect, so this does not spin.
		} else if err != nil {
			return Explain(path, err)
		}
		for _, event := range events(started, before, now) {
			change := Change{Event: event, Path: path}
			if now != nil && event != "deleted" {
				change.Stat = new(znode.StatOf(StatOf(now)))
			}
			if !report(change) {
				return nil
			}
		}
		before, started = now, true
		if err := w.wait(ctx); err != nil {
			return Explain(path, err)
		}
	}
	return nil
}

func events(started bool, before, now *zk.Stat) (list []string) {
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

// A watcher holds the watches that have not fired yet.
type watcher struct {
	client         *Client
	path           string
	data, children <-chan zk.Event
}

// look sets the watches that are missing, and returns the znode's Stat, or nil if there is no such
// znode.
func (w *watcher) look() (stat *zk.Stat, err error) {
	var exists bool
	if w.data == nil {
		exists, stat, w.data, err = w.client.ExistsW(w.path)
	} else {
		exists, stat, err = w.client.Exists(w.path)
	}
	if err != nil || !exists {
		return nil, err
	}
	if w.children == nil {
		_, stat, w.children, err = w.client.ChildrenW(w.path)
	}
	return stat, err
}

func (w *watcher) wait(ctx context.Context) error {
	var e zk.Event
	select {
	case e = <-w.data:
		w.data = nil
	case e = <-w.children:
		w.children = nil
	case <-ctx.Done():
	}
	return e.Err
}
