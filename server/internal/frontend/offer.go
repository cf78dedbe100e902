package frontend

import (
	"maps"
	"slices"
)

// This file keeps the checks and writes of ClickHouse Keeper away from a leader that does not know them. Apache's
// PrepRequestProcessor would make no txn of such a request, or one that harms every server.

// SetKeeperWrites says whether the leader judges those requests. While connections are held, what was said of the
// last leader stands. If the next one cannot, the connections that count on them are closed before anything is sent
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
		if c := f.clients[id]; c.usesKeeperWrites.Load() {
			f.close(c)
			closed++
		}
	}
	if closed > 0 {
		f.stats.ConnectionsLetGo.Add(int64(closed))
		f.options.Log.Warn().Int("connections", closed).
			Msg("closing the connections that use ClickHouse Keeper's writes: the new leader does not know them")
	}
}

// offerKeeperWrites reports whether the client may use those requests. If so, its connection lasts only as long as
// that stays true. The view must be locked, unless this is the replica's goroutine.
func (c *Client) offerKeeperWrites() bool {
	if c.reader.keeperWrites {
		c.usesKeeperWrites.Store(true)
	}
	return c.reader.keeperWrites
}
