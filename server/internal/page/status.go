package page

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/admin"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// The page shows a warning once the disk has spent longer than stallLimit on one batch.
const stallLimit = 2 * time.Second

// status serves the server's state and its new samples. Unlike the monitor command, it also answers
// without a quorum.
func (p *Page) status(w http.ResponseWriter, r *http.Request) {
	var after int64
	if r.FormValue("run") == p.run {
		after, _ = strconv.ParseInt(r.FormValue("after"), 10, 64) // An invalid number gives 0, which asks for all samples.
	}
	samples := p.history.after(after)
	s, stats := p.server.Status(), p.server.Stats
	answer := map[string]any{
		"run": p.run, "version": admin.Version, "uptimeMs": s.Uptime.Milliseconds(), "samples": samples,
		"role": s.Role(), "zxid": s.Zxid.String(), "warnings": warnings(&s, stats), "outstanding": s.Outstanding,
		"znodes": s.Counts.Znodes, "ephemerals": s.Counts.Ephemerals, "dataBytes": s.Counts.DataBytes,
	}
	var free []float64
	for _, dir := range p.server.FreeBytes() {
		free = append(free, dir.Value)
	}
	if len(free) > 0 {
		answer["freeBytes"] = slices.Min(free)
	}
	if s.Ensemble {
		answer["id"], answer["fragile"] = fmt.Sprint(p.server.Config.ID), fragile(&s)
		answer["elections"] = elections(&s)
		answer["membersURL"] = "." + (&url.URL{Path: p.server.Config.Admin.CommandURL + "/members"}).EscapedPath()
	}
	reply(w, answer)
}

func warnings(s *metrics.Status, stats *metrics.Stats) []string {
	all := []string{}
	if s.Peer.Damaged {
		all = append(all, "This member has lost its data, and does not count in a quorum until a leader has sent it again.")
	}
	if s.DiskStall > stallLimit {
		all = append(all, fmt.Sprintf("The disk has been at one batch of work for %d s.", s.DiskStall/time.Second))
	}
	if stats.DigestMismatches.Load() > 0 {
		all = append(all, "This server's tree has differed from what its leader or its log describes. The first such zxid is in its log.")
	}
	return all
}

// elections says whether clients would notice an election, and why this member last began to serve.
func elections(s *metrics.Status) string {
	var without []string
	for _, id := range s.WithoutContinuity() {
		without = append(without, fmt.Sprint("server ", id))
	}
	text := "Elections are hidden from clients."
	if without != nil {
		text = fmt.Sprintf("Elections are not hidden from all clients, because of %s (Apache, an older ZabKeeper, or zabkeeper.heartbeatMs=0).",
			strings.Join(without, " and "))
	}
	o, ago := s.Peer.LastOutage, (s.Uptime - s.Peer.Since).Round(time.Second)
	switch {
	case s.Peer.Role < zab.Leading:
		return text
	case o.Cause == zab.Started:
		return text + " This server has seen none since it joined."
	case o.Rejoined:
		return text + fmt.Sprintf(" This server came back to its leader %v ago, after %d ms without it (%s).", ago, o.Took.Milliseconds(), o.Detail)
	}
	return text + fmt.Sprintf(" The last was %v ago and took %d ms. Its cause was %s (%s).", ago, o.Took.Milliseconds(), o.Cause, o.Detail)
}

// fragile reports whether this server leads a quorum that the failure of a single member could end.
func fragile(s *metrics.Status) bool {
	if s.Peer.Role != zab.Leading {
		return false
	}
	up := map[quorum.ServerID]bool{s.Peer.Leader: true}
	for _, l := range s.Learners {
		up[l.ID] = up[l.ID] || l.Synced
	}
	return slices.ContainsFunc(s.Membership.Voters(), func(failed quorum.ServerID) bool {
		return !s.Membership.IsQuorum(func(id quorum.ServerID) bool { return up[id] && id != failed })
	})
}
