package frontend

import (
	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// A notifier is what sending watch events needs between them: memory to reuse, and this batch's counts.
type notifier struct {
	fired    []*Client
	watchers [4]metrics.Batch // By the type of event.
	bytes    int64
	sent     int64 // The events of all batches.
}

// Announce sends the events of the txn that is being applied. A txn with very many hands them over in several
// lots, of which Applied gets the last. The view must be locked.
func (f *Frontend) Announce(x *txn.Txn, events []datatree.Event) {
	for i := range events {
		f.notify(x.Zxid, &events[i])
	}
	if x.Type == txn.CloseSession {
		f.auditor.recordClose(x.Session, events)
	}
}

// notify sends an event to those of its watchers who may read the znode. The one-shot watches of the others
// are used up all the same.
func (f *Frontend) notify(zxid proto.Zxid, event *datatree.Event) {
	n := &f.notifier
	n.fired = f.watches.Trigger(n.fired[:0], event.Type, event.Path)
	if len(n.fired) == 0 {
		return
	}
	for _, c := range n.fired {
		if f.options.Auth.Allows(*c.ids.Load(), event.ACL, proto.PermRead) {
			bytes := c.sendEvent(zxid, event.Type, event.Path)
			n.bytes, n.sent = n.bytes+bytes, n.sent+1
			f.load[load.Event].Add(f.clock.Elapsed, c.session, n.sent, event.Path, 1, bytes)
			f.wake(c)
		}
	}
	n.watchers[event.Type-proto.NodeCreated].Add(float64(len(n.fired)), 1)
	clear(n.fired)
}

func (n *notifier) report(stats *metrics.Stats) {
	for i := range n.watchers {
		stats.Watchers[i].Take(&n.watchers[i])
	}
	if n.bytes > 0 {
		stats.WatchBytes.Add(n.bytes)
		n.bytes = 0
	}
}

func (c *Client) sendEvent(zxid proto.Zxid, event proto.EventType, path string) (bytes int64) {
	frames := c.Outbox.Begin()
	frames.Buf = proto.AppendEvent(c.appendHighXid(frames.Buf, int64(proto.EventXid)), zxid, event, path)
	bytes = c.Outbox.Length()
	c.endFrame()
	return bytes
}
