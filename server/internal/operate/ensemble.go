package operate

import (
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file puts together what the members say of themselves and of each other.

// surveyLimit ends a survey that no caller may be waiting for any more.
const surveyLimit = 3 * memberSilence

// Ensemble answers control.Ensemble. Callers that come while the members are being asked share that answer, so that
// any number of them cost one connection to each member. They must not change it.
func (s *Service) Ensemble(ctx context.Context, _ *Call, _ struct{}) (control.EnsembleStatus, error) {
	shared := s.surveys.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), surveyLimit)
		defer cancel()
		return s.survey(ctx), nil
	})
	select {
	case done := <-shared:
		return done.Val.(control.EnsembleStatus), nil
	case <-ctx.Done():
		return control.EnsembleStatus{}, context.Cause(ctx)
	}
}

func (s *Service) survey(ctx context.Context) control.EnsembleStatus {
	asked := time.Now()
	answers, unseen := askAll(ctx, s, askHealth, s.health, struct{}{})
	status := s.Status()
	e := control.EnsembleStatus{
		Server: int64(s.Config.ID), Standalone: !status.Ensemble, Elections: mergeElections(answers, asked), Unseen: unseen,
	}
	t := testimony{answers: answers, membership: status.Membership}
	for _, a := range answers {
		// Of equal versions this server's own counts, since members may know each other by different addresses.
		if m, err := quorum.Parse(a.Result.Membership); err == nil && m.Version() > t.membership.Version() && s.Config.Ensemble.ReconfigEnabled {
			t.membership = m
		}
	}
	if status.Ensemble {
		e.Membership = t.membership.String()
	}
	for _, id := range t.ids() {
		e.Members = append(e.Members, t.describe(id))
	}
	return e
}

// testimony is what the members have answered.
type testimony struct {
	answers    []answer[health]
	membership *quorum.Membership
}

// ids lists the members, and then all other servers that have answered or are somebody's learners.
func (t testimony) ids() (ids []quorum.ServerID) {
	for _, member := range t.membership.Servers() {
		ids = append(ids, member.ID)
	}
	var others []quorum.ServerID
	for _, a := range t.answers {
		others = append(others, a.ID)
		for _, l := range a.Result.Learners {
			others = append(others, l.ID)
		}
	}
	slices.Sort(others)
	return append(ids, slices.DeleteFunc(slices.Compact(others), func(id quorum.ServerID) bool { return slices.Contains(ids, id) })...)
}

func (t testimony) own(id quorum.ServerID) *health {
	if i := slices.IndexFunc(t.answers, func(a answer[health]) bool { return a.ID == id }); i >= 0 {
		return &t.answers[i].Result
	}
	return nil
}

// leader returns nil unless a leader has answered. A deposed one may not know it yet, so the latest counts.
func (t testimony) leader() (leader *health) {
	for i := range t.answers {
		if h := &t.answers[i].Result; h.Role == "leader" && (leader == nil || h.Zxid > leader.Zxid) {
			leader = h
		}
	}
	return leader
}

// link returns a learner as its master sees it. A master that it has left may still list it, as silent.
func (t testimony) link(id quorum.ServerID) (link *learnerHealth) {
	for _, a := range t.answers {
		for i, l := range a.Result.Learners {
			if l.ID == id && (link == nil || link.Silent) {
				link = &a.Result.Learners[i]
			}
		}
	}
	return link
}

func (t testimony) describe(id quorum.ServerID) control.MemberStatus {
	line, isMember := t.membership.Server(id)
	m := control.MemberStatus{ID: int64(id), InMembership: isMember, Voter: t.membership.IsVoter(id)}
	own, link, leader := t.own(id), t.link(id), t.leader()
	if link != nil {
		m.Link = &link.LearnerLink
		if !link.Observer { // An observer acknowledges nothing.
			m.Zxid, m.Lag = link.Acked.String(), &link.Lag
		}
	}
	if own == nil {
		m.Role, m.ClientAddress = t.roleByHearsay(id, link), reachable(line.ClientAddress(), line)
		return m
	}
	m.Own, m.Role = &own.OwnStatus, own.Role
	m.Zxid = max(own.Zxid, 0).String()
	if m.Lag == nil && leader != nil && own.Leader != nil {
		m.Lag = lagBehind(leader.Zxid, own.Zxid)
	}
	m.ClientAddress, m.SecureAddress = reachable(own.Client, line), reachable(own.Secure, line)
	if own.Admin != "" {
		m.AdminURL = map[bool]string{false: "http://", true: "https://"}[own.AdminTLS] + reachable(own.Admin, line) + "/"
	}
	return m
}

func (t testimony) roleByHearsay(id quorum.ServerID, link *learnerHealth) string {
	isFollowed := slices.ContainsFunc(t.answers, func(a answer[health]) bool { return a.Result.Leader != nil && *a.Result.Leader == int64(id) })
	switch {
	case link == nil && t.leader() != nil && t.membership.IsVoter(id), link != nil && link.Silent:
		return "absent"
	case link == nil && isFollowed && t.leader() == nil:
		return "leader"
	case link == nil:
		return "unknown"
	case !link.Synced:
		return "syncing"
	case link.Observer:
		return "observer"
	}
	return "follower"
}

// lagBehind returns nil across epochs. The two zxids are not of the same instant, so the learner's may be the later.
func lagBehind(leader, learner proto.Zxid) *int64 {
	if leader.Epoch() != learner.Epoch() {
		return nil
	}
	return new(max(int64(leader-learner), 0))
}

// reachable puts the host of a server's line in the place of a wildcard. A standalone server has no line, and keeps that.
func reachable(bound string, line quorum.Server) string {
	host, port, err := net.SplitHostPort(bound)
	if err != nil {
		return ""
	}
	var named string
	for _, a := range line.Addresses {
		named = cmp.Or(named, a.Host)
	}
	for _, candidate := range []string{host, line.ClientHost, named} {
		if candidate != "" && !net.ParseIP(candidate).IsUnspecified() {
			return net.JoinHostPort(candidate, port)
		}
	}
	return bound
}
