package orderer

import "time"

// A reaper deletes the containers that have become empty and the TTL nodes whose time is up, as
// Apache's ContainerManager does.
type reaper struct {
	overdue  []string // Found by the last scan, and not yet deleted.
	nextScan time.Duration
	nextReap time.Duration
}

// Reap proposes the deletions that are due, at no more than the permitted rate.
func (o *Orderer) Reap() {
	r, now, maxNeverUsed := &o.reaper, o.clock.Elapsed, o.options.MaxNeverUsed.Milliseconds()
	if len(r.overdue) == 0 && now >= r.nextScan {
		r.overdue = o.preparer.Overdue(o.clock.Age, maxNeverUsed)
		r.nextScan, r.nextReap = now+o.options.ReapInterval, max(r.nextReap, now)
	}
	for ; len(r.overdue) > 0 && now >= r.nextReap; r.overdue = r.overdue[1:] {
		h := o.nextHeader(0, 0)
		// The znode may have been used again since the scan, and then there is no txn.
		if encoded := o.preparer.Reap(h, r.overdue[0], o.clock.Age, maxNeverUsed); encoded != nil {
			o.propose(h, encoded)
			r.nextReap += time.Minute / time.Duration(o.options.ReapsPerMinute)
		}
	}
}

// NextReap returns when Reap is next needed.
func (o *Orderer) NextReap() time.Duration {
	if len(o.reaper.overdue) > 0 {
		return o.reaper.nextReap
	}
	return o.reaper.nextScan
}
