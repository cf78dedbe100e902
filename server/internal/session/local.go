package session

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Local yields the local sessions with their timeouts, in no order.
func (t *Table) Local(yield func(proto.SessionID, time.Duration) bool) {
	for id, s := range t.local {
		if !yield(id, s.timeout) {
			return
		}
	}
}
