package orderer

import "time"

// A reaper deletes the containers that have become empty and the TTL nodes whose time is up, as
// Apache's ContainerManager does.
type reaper struct {
	overdue  []string // Found by the last step of a scan, and not yet deleted.
	resumeAt string   // The path from which the scan goes on, or "" once it is over.
	nextScan time.Duration
	nextReap time.Duration
}

// Reap proposes the deletions that are due, at no more than the permitted rate.
func (o *Orderer) Reap() {
	r, now, maxNeverUsed := &o.reaper, o.clock.Elapsed, o.options.MaxNeverUsed.Milliseconds()
	if len(r.overdue) == 0 && now >= o.NextReap() {
		if r.resumeAt == "" {
			r.nextScan = now + o.options.ReapInterval
		}
		r.overdue, r.resumeAt = o.preparer.Overdue(r.resumeAt, o.clock.Age, maxNeverUsed)
		r.nextReap = max(r.nextReap, now)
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
	if len(o.reaper.overdue) > 0 || o.reaper.resumeAt != "" {
		return o.reaper.nextReap
	}
	return o.reaper.nextScan
}
