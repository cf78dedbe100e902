package frontend

import "github.com/zabkeeper/zabkeeper/jute/proto"

// This file paces recursive removals.
//
// A request of a few bytes can make the leader walk tens of thousands of znodes, while all other writes wait. If it is
// then refused, the next can do the same. The leader must take a server's writes in their order, so only the server
// that has the connection can let others go first. It stops reading a connection that has much to remove in flight. And
// since many connections could each send one at the same moment, large removals take turns among all of them.

const (
	// maxPendingRemovals bounds the znodes that one connection's unanswered removals may make the leader look at.
	maxPendingRemovals = 8192

	// unseenZnodes is how many a request is taken to remove at least, if its limits allow that many. This server's
	// tree lacks the znodes that are only proposed.
	unseenZnodes = 512

	// A removal of more than largeRemoval znodes waits while all connections together are at maxPendingRemovals. That is
	// above the limit with which ClickHouse drops a table.
	largeRemoval = 1024
)

// HasRemovalWaiting reports whether the last request is not in the batch yet, because it is a removal that waits its turn.
func (c *Client) HasRemovalWaiting() bool { return c.removal != nil }

// TryRemoval puts that request in the batch if its turn has come, and reports whether it has.
func (c *Client) TryRemoval() bool {
	all, weight := &c.reader.allRemovals, int64(c.removal.removals)
	for {
		before := all.Load()
		if weight > largeRemoval && before >= maxPendingRemovals {
			return false
		}
		if all.CompareAndSwap(before, before+weight) {
			break
		}
	}
	c.pendingRemovals.Add(weight)
	c.batch.add(c.removal)
	c.removal = nil
	return true
}

// weighRemovals estimates how many znodes the leader will look at for the recursive removals of a request.
func (c *Client) weighRemovals(q *proto.Request) int32 {
	var seen, limits int64
	weigh := func(item *proto.Request) {
		if item.Op == proto.OpRemoveRecursive {
			seen, limits = seen+min(int64(item.Limit), c.countZnodes(item.Path)), limits+int64(item.Limit)
		}
	}
	weigh(q)
	for i := range q.Ops {
		weigh(&q.Ops[i])
	}
	return int32(min(max(seen, min(limits, unseenZnodes)), maxPendingRemovals))
}

// countZnodes returns the size of a subtree.
func (c *Client) countZnodes(path string) int64 {
	shard := c.reader.view.Shard(c.shard)
	shard.RLock()
	defer shard.RUnlock()
	if n, ok := c.reader.view.Tree().Get(path); ok {
		return int64(n.Descendants()) + 1
	}
	return 0
}
