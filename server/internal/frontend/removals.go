package frontend

import "github.com/zabkeeper/zabkeeper/jute/proto"

// This file paces recursive removals.
//
// A request of a few bytes can make the leader walk tens of thousands of znodes, while all other writes wait. If it is
// then refused, the next can do the same. The leader must take a server's writes in their order, so only the server
// that has the connection can let others go first. It stops reading a connection that has much to remove in flight.

const (
	// maxPendingRemovals bounds the znodes that one connection's unanswered removals may make the leader look at.
	maxPendingRemovals = 8192

	// unseenZnodes is how many a request is taken to remove at least, if its limits allow that many. This server's
	// tree lacks the znodes that are only proposed.
	unseenZnodes = 512
)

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
