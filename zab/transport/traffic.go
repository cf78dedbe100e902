package transport

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// Traffic describes a learner's link, as its leader or observer master sees it.
type Traffic struct {
	Address                    string
	Established                time.Time
	Received, Sent, Requests   int64 // packets
	QueuedPackets, QueuedBytes int
	LastZxid                   proto.Zxid // the highest zxid that was sent
}

// Traffic returns a link's counters, and whether the link is open. If reset is true,
// it first sets the packet counts to zero. Only the goroutine that owns the Node may
// call it.
func (t *Transport) Traffic(id zab.Link, reset bool) (traffic Traffic, open bool) {
	l := t.links[id]
	if l == nil {
		return traffic, false
	}
	if reset {
		l.traffic.Received, l.traffic.Sent, l.traffic.Requests = 0, 0, 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	traffic = l.traffic
	traffic.QueuedPackets, traffic.QueuedBytes = l.packets, l.bytes
	return traffic, true
}
