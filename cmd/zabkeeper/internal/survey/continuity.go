package survey

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file works out whether clients would notice an election, and what the last one was.

// A Holdback is a member that lacks continuity.
type Holdback struct {
	ID     quorum.ServerID `json:"id"`
	Reason string          `json:"reason"` // One of the keys of reasons.
}

var reasons = map[string]string{
	"apache":         "is Apache",
	"older":          "is an older ZabKeeper",
	"heartbeats_off": "has zabkeeper.heartbeatMs=0",
	"reported":       "was Apache or an older ZabKeeper, or had heartbeats turned off, when it was last heard",
}

// An Election is the one that made the present leader, as one member saw it.
type Election struct {
	Cause  zab.Cause `json:"cause"`
	Detail string    `json:"detail"`
	TookMs int64     `json:"took_ms"`
	AgoMs  int64     `json:"ago_ms"`
}

// String describes the election in a sentence.
func (e *Election) String() string {
	ago := (time.Duration(e.AgoMs) * time.Millisecond).Round(time.Second)
	return fmt.Sprintf("The last election was %v ago and took %d ms. Its cause was %s (%s).", ago, e.TookMs, e.Cause, e.Detail)
}

// judgeContinuity takes each member's own word where it has it, because what the others remember may be from
// before a restart. It reports nothing without a membership, since no member has an id then.
func (r *Report) judgeContinuity(membership *quorum.Membership) {
	r.WithoutContinuity = []Holdback{}
	var causes []string
	informed, onlyObservers := false, true
	for _, m := range r.Members {
		if m.ID == nil || m.InMembership != nil && !*m.InMembership {
			continue
		}
		informed = informed || m.own["continuity"] != ""
		if reason := r.lacksContinuity(m); reason != "" {
			r.WithoutContinuity = append(r.WithoutContinuity, Holdback{*m.ID, reason})
			causes = append(causes, fmt.Sprintf("server %d %s", *m.ID, reasons[reason]))
			onlyObservers = onlyObservers && !membership.IsVoter(*m.ID)
		}
	}
	switch {
	case causes != nil && onlyObservers:
		r.Continuity = "Elections are hidden from clients, except those of some observers: " + strings.Join(causes, "; ") + "."
	case causes != nil:
		r.Continuity = "Elections are not hidden from clients: " + strings.Join(causes, "; ") + "."
	case informed:
		r.Continuity = "Elections are hidden from clients."
	default:
		return
	}
	r.ElectionsHidden = new(causes == nil)
}

// lacksContinuity returns the reason, or "" if nothing says that the member lacks it.
func (r *Report) lacksContinuity(m *Member) string {
	switch own := m.own["continuity"]; {
	case own == "on":
		return ""
	case own == "off":
		return "heartbeats_off"
	case m.Implementation == "Apache":
		return "apache"
	case m.Implementation == "ZabKeeper" && !m.ownIsLate:
		return "older"
	case slices.ContainsFunc(r.Members, func(other *Member) bool {
		return slices.Contains(strings.Split(other.own["without_continuity"], ","), fmt.Sprint(*m.ID))
	}):
		return "reported"
	}
	return ""
}

// findLastElection takes the newest that the members have put together, unless that is of an earlier epoch. Of their
// answers to the word it prefers the leader's, since only the leader is sure to have taken part. A learner that has
// started or come back since knows nothing of the election.
func (r *Report) findLastElection() {
	if len(r.Elections) > 0 && !slices.ContainsFunc(r.Members, func(m *Member) bool { return m.Role == leader && m.zxid.Epoch() > r.Elections[0].Epoch }) {
		e := r.Elections[0]
		r.LastElection = &Election{zab.Cause(e.Cause), e.Detail, e.TookMs, e.AgoMs}
		return
	}
	for _, m := range r.Members {
		e := Election{Cause: zab.Cause(m.own["outage_cause"]), Detail: m.own["outage_detail"]}
		e.TookMs, _ = strconv.ParseInt(m.own["outage_ms"], 10, 64)
		e.AgoMs, _ = strconv.ParseInt(m.own["serving_ms"], 10, 64)
		switch {
		case e.Cause == "":
		case m.own["role"] == leader:
			r.LastElection = &e
			return
		case e.Cause != zab.Started && m.own["outage_rejoined"] == "false":
			r.LastElection = &e
		}
	}
}
