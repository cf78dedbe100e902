package zab

// Unless the operator has said when, a snapshot waits until the log is between minLogRatio and
// maxLogRatio times as large as the state. Higher ratios write less, and make the slowest restart slower.
// These are the lowest at which snapshots write hardly more to the disk than the log does.
const minLogRatio, maxLogRatio = 0.9, 1.0

// A Size measures a state in znodes and the bytes of its snapshot, or a log in txns and their bytes.
type Size struct{ Count, Bytes int64 }

// A snapshotSchedule decides when to take a snapshot. One runs at a time.
//
// Apache takes one after a fixed amount of log, so a write costs more the larger the tree is. Here a
// limit that is only a default also waits until the log is about as large as the state. Snapshots then cost each
// write the same on any tree, and a restart replays a log in proportion to the snapshot that it loads.
type snapshotSchedule struct {
	limit   Size // Either amount of log makes the next one due. With 0 bytes only txns count.
	ratio   float64
	last    Size // Of the state in the last snapshot.
	running bool
}

// scheduleSnapshot picks between half and all of each limit, so that the members of an ensemble do
// not take their snapshots at once. The ratio varies with the number of txns that was picked.
func (n *Node) scheduleSnapshot() {
	s, count, bytes := &n.snapshots, n.options.SnapCount, max(n.options.SnapBytes, 0)
	early := n.random.Int64N(count/2 + 1)
	s.limit = Size{count - early, bytes - n.random.Int64N(bytes/2+1)}
	s.ratio = maxLogRatio - (maxLogRatio-minLogRatio)*float64(early)/float64(count/2+1)
}

// snapshotIfDue takes none unless the Node serves. A restart replays the whole log, so until then
// the state may hold txns that were never committed. A later TRUNC could not take them out of a
// snapshot (ZOOKEEPER-4837).
func (n *Node) snapshotIfDue() {
	s, h := &n.snapshots, n.history
	if s.running || n.status.Role < Leading || !n.isSnapshotDue(Size{h.txnsApplied, h.bytesApplied}) {
		return
	}
	s.running, s.last, h.txnsApplied, h.bytesApplied = true, n.state.Size(), 0, 0
	n.scheduleSnapshot()
	n.out.add(&TakeSnapshot{})
}

func (n *Node) isSnapshotDue(log Size) bool {
	s, o := &n.snapshots, &n.options
	byCount, byBytes := log.Count >= s.limit.Count, s.limit.Bytes > 0 && log.Bytes >= s.limit.Bytes
	if byCount && !o.DefaultSnapCount || byBytes && !o.DefaultSnapBytes {
		return true
	}
	return (byCount || byBytes) && s.isLarge(log, n.state.Size())
}

// isLarge compares the log with the smaller of the state now and the state in the last snapshot. A log
// of nothing but creates adds as much to the first, and the second is out of date after a large delete.
func (s *snapshotSchedule) isLarge(log, now Size) bool {
	return float64(log.Count) >= s.ratio*float64(min(now.Count, s.last.Count)) ||
		float64(log.Bytes) >= s.ratio*float64(min(now.Bytes, s.last.Bytes))
}

// SnapshotStored answers a TakeSnapshot.
func (n *Node) SnapshotStored() { n.snapshots.running = false }
