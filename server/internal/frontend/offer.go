package frontend

import (
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file keeps the checks and writes of ClickHouse Keeper away from a leader that does not know them. Apache's
// PrepRequestProcessor would make no txn of such a request, or one that harms every server.

// SetKeeperWrites says whether the leader judges those requests. While connections are held, what was said of the
// last leader stands. If the next one cannot, the connections that were offered them are closed before anything is sent
// again. A client learns what a server can do only when it connects.
func (f *Frontend) SetKeeperWrites(judged bool) {
	f.view.Lock()
	f.keeperWrites = judged
	f.view.Unlock()
	if judged {
		return
	}
	closed := 0
	for _, id := range slices.Sorted(maps.Keys(f.clients)) {
		if c := f.clients[id]; c.hasKeeperWrites() {
			f.close(c)
			closed++
		}
	}
	if closed > 0 {
		f.stats.ConnectionsLetGo.Add(int64(closed))
		f.options.Log.Warn().Int("connections", closed).
			Msg("closing the connections that were offered ClickHouse Keeper's writes: the new leader does not know them")
	}
}

// HasKeeperWrites returns what SetKeeperWrites was told last.
func (f *Frontend) HasKeeperWrites() bool { return f.keeperWrites }

func (c *Client) hasKeeperWrites() bool { return c.features()&proto.WriteFeatures != 0 }
