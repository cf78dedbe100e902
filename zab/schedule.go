package zab

import "math/rand/v2"

// A snapshotSchedule decides when to take a snapshot. One runs at a time.
type snapshotSchedule struct {
	maxTxns, maxBytes   int64
	txnsLeft, bytesLeft int64
	running             bool
	random              *rand.Rand
}

func newSnapshotSchedule(o Options, random *rand.Rand) snapshotSchedule {
	s := snapshotSchedule{maxTxns: o.SnapCount, maxBytes: o.SnapBytes, random: random}
	s.reset()
	return s
}

func (s *snapshotSchedule) reset() {
	s.txnsLeft = s.maxTxns - s.random.Int64N(s.maxTxns/2+1)
	if s.maxBytes > 0 {
		s.bytesLeft = s.maxBytes - s.random.Int64N(s.maxBytes/2+1)
	}
}

func (s *snapshotSchedule) add(txns, bytes int64) {
	s.txnsLeft -= txns
	s.bytesLeft -= bytes
}

// begin reports whether a snapshot is due, and if so counts it as running.
func (s *snapshotSchedule) begin() bool {
	if s.running || s.txnsLeft > 0 && (s.maxBytes <= 0 || s.bytesLeft > 0) {
		return false
	}
	s.running = true
	s.reset()
	return true
}
