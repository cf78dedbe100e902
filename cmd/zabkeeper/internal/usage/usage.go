// Package usage measures a subtree through a session, for a server that cannot be asked to do that itself.
package usage

import (
	"context"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// batch is the number of znodes that are read before their children are looked at.
const batch = 1024

// Walk answers a query with one request for each znode, and so not as of one moment. It sees no watch. Its paths are
// the server's, whatever the chroot. If the error is client.IsPartial, all that may be read has been measured.
func Walk(ctx context.Context, c *client.Client, q control.UsageQuery, bar *progress.Bar) (control.Usage, error) {
	c = c.Unrooted()
	below, err := c.Descendants(q.Path)
	if client.CauseOf(err) == client.NoNode || client.CauseOf(err) == client.NoAuth {
		return control.Usage{}, err
	} else if err != nil { // Apache has that request from 3.6 on, and only the bar needs it.
		below = -2
	}
	bar.Items("znodes", below+1)
	w := walk{query: q, subtrees: map[string]control.SubtreeUsage{}, holdings: map[proto.SessionID]control.Holding{}}
	unreadable := client.Unreadable{}
	for pending := []string{q.Path}; len(pending) > 0; {
		rest := max(len(pending)-batch, 0)
		paths := slices.Clone(pending[rest:])
		pending = pending[:rest]
		names, stats, errs := make([][]string, len(paths)), make([]proto.Stat, len(paths)), make([]error, len(paths))
		if err := client.Each(ctx, len(paths), bar, func(i int) error {
			names[i], stats[i], errs[i] = c.Children(paths[i])
			if cause := client.CauseOf(errs[i]); paths[i] != q.Path && (cause == client.NoNode || cause == client.NoAuth) {
				return nil
			}
			return errs[i]
		}); err != nil {
			return control.Usage{}, err
		}
		for i, path := range paths {
			if errs[i] == nil {
				w.add(path, stats[i])
			} else if client.CauseOf(errs[i]) == client.NoAuth {
				unreadable[path] = errs[i]
			}
			for _, name := range names[i] {
				pending = append(pending, znode.Child(path, name))
			}
		}
	}
	if len(unreadable) > 0 {
		return w.result(), client.Because(client.NoAuth, unreadable)
	}
	return w.result(), nil
}

type walk struct {
	query    control.UsageQuery
	subtrees map[string]control.SubtreeUsage
	holdings map[proto.SessionID]control.Holding
}

// add counts a znode for each subtree that has it and could be a row.
func (w *walk) add(path string, stat proto.Stat) {
	own := control.SubtreeUsage{Znodes: 1, Bytes: int64(len(path)) + int64(stat.DataLength)}
	if owner := stat.EphemeralOwner; owner != 0 {
		own.Ephemerals, w.holdings[owner] = 1, control.Holding{Ephemerals: w.holdings[owner].Ephemerals + 1}
	}
	for level, end := 0, len(w.query.Path); level <= w.query.Depth; level++ {
		sum := w.subtrees[path[:end]]
		sum.Add(own)
		w.subtrees[path[:end]] = sum
		if end == len(path) {
			return
		}
		name, _, _ := strings.Cut(path[end+1:], "/")
		end += 1 + len(name)
	}
}

func (w *walk) result() control.Usage {
	largest := control.Largest{Order: w.query.Order, Limit: w.query.Limit}
	for path, sum := range w.subtrees {
		if sum.By(w.query.Order) > 0 || path == w.query.Path {
			largest.Offer([]byte(path), sum)
		}
	}
	u := control.Usage{Subtrees: largest.Rows(), Sessions: []control.SessionUsage{}, Unseen: []control.Unseen{}}
	for _, id := range control.LargestHolders(w.holdings, w.query.Limit) {
		u.Sessions = append(u.Sessions, control.SessionUsage{Session: id.String(), Member: int64(byte(id >> 56)), Ephemerals: w.holdings[id].Ephemerals})
	}
	return u
}
