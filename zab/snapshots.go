package zab

// A snapshotSchedule decides when to take a snapshot. One runs at a time.
type snapshotSchedule struct {
	txns, bytes int64 // Either amount makes the next one due. With 0 bytes only txns count.
	running     bool
}

// scheduleSnapshot picks between half and all of each amount, so that the
// members of an ensemble do not take their snapshots at once.
func (n *Node) scheduleSnapshot() {
	count, bytes := n.options.SnapCount, max(n.options.SnapBytes, 0)
	n.snapshots.txns = count - n.random.Int64N(count/2+1)
	n.snapshots.bytes = bytes - n.random.Int64N(bytes/2+1)
}

// snapshotIfDue takes none unless the Node serves. A restart replays the whole log, so until then
// the state may hold txns that were never committed. A later TRUNC could not take them out of a
// snapshot (ZOOKEEPER-4837).
func (n *Node) snapshotIfDue() {
	s, h := &n.snapshots, n.history
	due := h.txnsApplied >= s.txns || s.bytes > 0 && h.bytesApplied >= s.bytes
	if !due || s.running || n.status.Role < Leading {
		return
	}
	s.running, h.txnsApplied, h.bytesApplied = true, 0, 0
	n.scheduleSnapshot()
	n.out.add(&TakeSnapshot{})
}

// SnapshotStored answers a TakeSnapshot.
func (n *Node) SnapshotStored() { n.snapshots.running = false }
