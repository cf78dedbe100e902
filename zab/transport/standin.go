package transport

import "time"

// longestBatch is how long the Node's goroutine may be busy with one batch before its peers are left to
// take it for dead.
const longestBatch = 3 * time.Second

// A standIn sends empty heartbeats on a link while the Node is too busy to send its own. Otherwise one long
// batch, such as the end of a session with very many ephemerals, would cost an election. They renew no lease.
type standIn struct {
	ticks   <-chan time.Time // nil on a link without heartbeats
	batches int64            // Transport.batches at the last tick
	busy    time.Duration    // for how long that has not changed
}

// tick reports whether a heartbeat is to be sent.
func (s *standIn) tick(t *Transport) bool {
	if batches := t.batches.Load(); batches != s.batches {
		s.batches, s.busy = batches, 0
		return false
	}
	s.busy += t.options.Heartbeat
	return s.busy <= longestBatch
}
