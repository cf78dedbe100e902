package page

import (
	"fmt"
	"slices"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// The page shows a warning once a disk has spent longer than stallLimitMs on one batch.
const stallLimitMs = 2000

// A verdict is what the page's header says of an ensemble.
type verdict struct {
	Members  int      `json:"members"`
	Serving  int      `json:"serving"`
	Down     int      `json:"down"` // Of the rest nothing is known, as of an Apache follower of an Apache leader.
	Fragile  bool     `json:"fragile"`
	Warnings []string `json:"warnings"`
}

func judge(e *control.EnsembleStatus) verdict {
	v, up := verdict{Warnings: []string{}}, map[quorum.ServerID]bool{}
	for _, m := range e.Members {
		subject := fmt.Sprint("Server ", m.ID)
		if e.Standalone {
			subject = "This server"
		}
		for _, trouble := range troubles(m.Own) {
			v.Warnings = append(v.Warnings, subject+trouble+".")
		}
		if !m.InMembership || e.Standalone {
			continue
		}
		v.Members++
		why := whyDown(m, e.Unseen)
		up[quorum.ServerID(m.ID)] = why == ""
		switch {
		case why != "":
			v.Down++
			if m.ID != e.Server { // The header has newer word of this server.
				v.Warnings = append(v.Warnings, subject+" "+why+".")
			}
		case m.Role != "unknown":
			v.Serving++
		}
	}
	if membership, err := quorum.Parse(e.Membership); err == nil && !e.Standalone {
		v.Fragile = fragile(membership, up)
	}
	return v
}

// whyDown completes "Server 2 …" if a member is known not to serve, and is otherwise empty.
func whyDown(m control.MemberStatus, unseen []control.Unseen) string {
	i := slices.IndexFunc(unseen, func(u control.Unseen) bool { return u.ID == m.ID })
	switch {
	case slices.Contains([]string{"leader", "follower", "observer"}, m.Role):
		return ""
	case m.Role == "syncing":
		return "is catching up with the leader"
	case m.Own != nil:
		return "has no leader"
	case i >= 0 && !unseen[i].Lacks:
		return unseen[i].Reason
	case m.Role == "absent":
		return "is not in touch with the leader"
	}
	return ""
}

func troubles(own *control.OwnStatus) (all []string) {
	if own == nil {
		return nil
	}
	if own.Damaged {
		all = append(all, " has lost its data, and does not count in a quorum until a leader has sent it again")
	}
	if own.Disk.BusyMs > stallLimitMs {
		all = append(all, fmt.Sprintf("'s disk has been at one batch of work for %d s", own.Disk.BusyMs/1000))
	}
	if own.DigestMismatches > 0 {
		all = append(all, "'s tree has differed from what its leader or its log describes. The first such zxid is in its log")
	}
	return all
}

// fragile reports whether there is a quorum that the failure of a single member could end.
func fragile(m *quorum.Membership, up map[quorum.ServerID]bool) bool {
	return m.IsQuorum(func(id quorum.ServerID) bool { return up[id] }) && slices.ContainsFunc(m.Voters(), func(failed quorum.ServerID) bool {
		return !m.IsQuorum(func(id quorum.ServerID) bool { return up[id] && id != failed })
	})
}
