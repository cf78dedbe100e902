package survey

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is what a ZabKeeper member tells of the whole ensemble. The words are left for the members that it cannot ask.

func (a Asker) target(login client.Login, addrs ...string) client.Target {
	return client.Target{Servers: addrs, Dial: a.Dial, Secure: a.Secure, Login: login, Timeout: a.Timeout}
}

// askEnsemble returns nil if the server does not tell. It sends a password only to a server that needs one.
func (a Asker) askEnsemble(ctx context.Context, addr string) *control.EnsembleStatus {
	var told control.EnsembleStatus
	call := func(login client.Login) error {
		return (&client.Control{Target: a.target(login, addr)}).Call(ctx, control.Ensemble, nil, &told)
	}
	err := call(client.Login{})
	if client.CauseOf(err) == client.NoAuth && !a.Login.IsEmpty() {
		err = call(a.Login)
	}
	if err != nil {
		return nil
	}
	return &told
}

// tellings are the answers of several members, of which some may be cut off from others.
type tellings []*control.EnsembleStatus

// with adds an answer, unless it is nil. Those that cover most members come first.
func (t tellings) with(told *control.EnsembleStatus) tellings {
	if told != nil {
		t = append(t, told)
		slices.SortStableFunc(t, func(a, b *control.EnsembleStatus) int { return len(a.Unseen) - len(b.Unseen) })
	}
	return t
}

// about returns all that is told of a member, and prefers its own word.
func (t tellings) about(id quorum.ServerID) (best control.MemberStatus) {
	var link *control.LearnerLink
	for _, told := range t {
		for _, m := range told.Members {
			if m.ID == int64(id) && !told.Standalone {
				link = cmp.Or(link, m.Link)
				if best.Role == "" || best.Own == nil && (m.Own != nil || best.Link == nil && m.Link != nil) {
					best = m
				}
			}
		}
	}
	best.Link = link
	return best
}

// outsiders lists the servers that take part without being in the membership.
func (t tellings) outsiders(membership *quorum.Membership) (ids []quorum.ServerID) {
	for _, told := range t {
		for _, m := range told.Members {
			if _, isMember := membership.Server(quorum.ServerID(m.ID)); !isMember && !told.Standalone && (m.Own != nil || m.Link != nil) {
				ids = append(ids, quorum.ServerID(m.ID))
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (t tellings) elections() []control.Election {
	all := []control.Election{}
	for _, told := range t {
		all = append(all, told.Elections...)
	}
	slices.SortStableFunc(all, func(a, b control.Election) int { return cmp.Compare(b.Epoch, a.Epoch) })
	return slices.CompactFunc(all, func(a, b control.Election) bool { return a.Epoch == b.Epoch })
}

// addressIn returns where a member that has answered takes clients like this one, or "".
func (a Asker) addressIn(told control.MemberStatus) string {
	if a.Secure {
		return cmp.Or(told.SecureAddress, told.ClientAddress)
	}
	return told.ClientAddress
}

// takeOwn fills in m from the member's own word.
func (m *Member) takeOwn(told control.MemberStatus) {
	own := told.Own
	m.Details, m.AdminURL, m.Role, m.Error, m.Waiting = own, told.AdminURL, told.Role, "", own.Waiting
	m.Implementation, m.Version = "ZabKeeper", own.Version
	m.Sessions, m.Connections, m.Latency = &own.Sessions, &own.Connections, new(word.Latency(own.Latency))
	m.takeZxid(told)
	m.passwords, m.secretSessions = map[bool]string{false: "apache", true: "secret"}[own.SecretPasswords], own.SecretSessions
	var without []string
	for _, id := range own.WithoutContinuity {
		without = append(without, fmt.Sprint(id))
	}
	m.own = map[string]string{ // As the word zabk would give them.
		"continuity": map[bool]string{false: "off", true: "on"}[own.Continuity], "without_continuity": strings.Join(without, ","),
	}
	switch {
	case m.Role == "syncing" && m.Waiting == "":
		m.Role = joining
	case m.Role == "syncing", m.Role == "looking":
		m.Role, m.Error = notServing, "it runs, but is in no quorum"
	}
}

func (m *Member) takeZxid(told control.MemberStatus) {
	if zxid, err := strconv.ParseUint(told.Zxid, 0, 64); err == nil {
		m.Zxid, m.zxid, m.toldLag = told.Zxid, proto.Zxid(zxid), told.Lag
	}
}

// takeHearsay fills in what its master knows of a learner that has not answered. An Apache learner that froze still
// seems well for a tick, so it is not counted if it has just failed to answer on its client port.
func (m *Member) takeHearsay(told control.MemberStatus) {
	switch link := told.Link; {
	case link == nil || link.Silent || m.Implementation != "":
		return
	case !link.Synced:
		m.Role, m.Error = joining, ""
	case m.Role == unreachable && link.RoundTripMs == nil:
		m.Error += fmt.Sprintf("; server %d still has it as a learner", link.Master)
	case m.Role != notServing:
		m.Role, m.Error = told.Role, fmt.Sprintf("server %d is shown as server %d sees it", told.ID, link.Master)
	}
	m.takeZxid(told)
}

// take completes the report with what the members have told.
func (r *Report) take(t tellings, membership *quorum.Membership) {
	r.Elections = t.elections()
	for _, m := range r.Members {
		if m.ID == nil {
			continue
		}
		told := t.about(*m.ID)
		if m.Link = told.Link; told.Own != nil {
			m.takeOwn(told)
		} else {
			m.takeHearsay(told)
		}
		_, isMember := membership.Server(*m.ID)
		m.InMembership, m.Voter = &isMember, new(membership.IsVoter(*m.ID))
		if !isMember && (m.Role == follower || m.Role == observer) {
			m.Role, m.Error = nonVoting, ""
		}
		m.describeJoining()
	}
	for _, m := range r.Members {
		if m.Role == leader && m.Details != nil {
			m.syncedFollowers = new(r.countSynced())
		}
	}
}

// countSynced counts the voters that follow, both by their own word and by the leader's.
func (r *Report) countSynced() (n int) {
	for _, m := range r.Members {
		if m.Role == follower && m.ID != nil && *m.Voter && m.Link != nil && m.Link.Synced && !m.Link.Silent {
			n++
		}
	}
	return n
}

func (m *Member) describeJoining() {
	var facts []string
	switch {
	case m.Role == joining && m.Link != nil && m.Link.Catching != "":
		facts = append(facts, fmt.Sprintf("is taking a %s from server %d", m.Link.Catching, m.Link.Master))
	case m.Role == joining:
		facts = append(facts, "is synchronizing with its leader")
	case m.Role == nonVoting:
		facts = append(facts, "follows without a vote")
	default:
		return
	}
	if !*m.InMembership {
		facts = append(facts, "is not in the membership")
	}
	from := ""
	if m.Link != nil && m.Link.Host != "" {
		from = " on " + m.Link.Host
	}
	m.Joining = fmt.Sprintf("Server %d%s %s.", *m.ID, from, strings.Join(facts, ", and "))
}

// Tellers returns the client addresses that have answered on a control connection. Those that see most members come first.
func (r *Report) Tellers() []string { return r.tellers }
