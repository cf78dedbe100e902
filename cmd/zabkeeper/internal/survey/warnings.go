package survey

import (
	"fmt"
	"time"
)

// This file points at what is wrong with a member that may well serve.

// slowSyncMemory is how long a slow sync is pointed at.
const slowSyncMemory = time.Hour

// Span rounds milliseconds to whole seconds, for people to read.
func Span(ms int64) time.Duration { return (time.Duration(ms) * time.Millisecond).Round(time.Second) }

// Name is how a sentence refers to the member.
func (m *Member) Name() string {
	if m.ID == nil {
		return m.Address
	}
	return fmt.Sprint("server ", *m.ID)
}

// DiskHangs reports whether the member has acknowledged nothing for so long that no quorum should depend on it.
func (m *Member) DiskHangs() bool {
	return m.Details != nil && Span(m.Details.Disk.BusyMs) > time.Second
}

func (r *Report) findWarnings() {
	r.Warnings = []string{}
	warn := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	for _, m := range r.Members {
		own := m.Details
		if own == nil {
			continue
		}
		if o := own.Outage; o != nil && m.Role != joining {
			warn("For %v %s has had no leader. The cause was %s (%s).", Span(o.ForMs), m.Name(), o.Cause, o.Detail)
		}
		if own.Disk.Hanging {
			warn("The disk of %s hangs, or is very busy: its present work began %d ms ago.", m.Name(), own.Disk.BusyMs)
		}
		if slow := own.Disk.Slow; len(slow) > 0 && Span(slow[0].AgoMs) < slowSyncMemory {
			worst := slow[0]
			for _, sync := range slow {
				if sync.TookMs > worst.TookMs && Span(sync.AgoMs) < slowSyncMemory {
					worst = sync
				}
			}
			warn("An fsync on %s took %.0f ms, %v ago; see --latency.", m.Name(), worst.TookMs, Span(worst.AgoMs))
		}
		if own.DigestMismatches > 0 {
			warn("The tree of %s has at some time not matched its digest; see --verify.", m.Name())
		}
	}
}
