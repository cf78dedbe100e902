package zab

// A snapshotSchedule decides when to take a snapshot. One runs at a time.
type snapshotSchedule struct {
	txns, bytes int64 // that make the next one due; 0 bytes is no limit
	running     bool
}

// scheduleSnapshot picks between half and all of each amount, so that the
// members of an ensemble do not take their snapshots at once.
func (n *Node) scheduleSnapshot() {
	count, bytes := n.options.SnapCount, max(n.options.SnapBytes, 0)
	n.snapshots.txns = count - n.random.Int64N(count/2+1)
	n.snapshots.bytes = bytes - n.random.Int64N(bytes/2+1)
}

// snapshotIfDue takes none unless the Node serves: until then the Machine may
// hold txns that were never committed.
func (n *Node) snapshotIfDue() {
	s, h := &n.snapshots, n.history
	due := h.txnsApplied >= s.txns || s.bytes > 0 && h.bytesApplied >= s.bytes
	if !due || s.running || n.status.Role < Leading {
		return
	}
	s.running, h.txnsApplied, h.bytesApplied = true, 0, 0
	n.scheduleSnapshot()
	n.disk.Snapshot(n.machine.Snapshot())
}

// SnapshotStored answers Disk.Snapshot.
func (n *Node) SnapshotStored() { n.snapshots.running = false }
