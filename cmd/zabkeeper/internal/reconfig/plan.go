package reconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file judges a change by what a survey has found. When in doubt, it refuses.

// maxLag is how many txns a server may lack, and still count as caught up. Under load every learner lacks some.
const maxLag = 10_000

// A plan is a change that has been found safe.
type plan struct {
	joining, leaving []string
	next             *quorum.Membership
	warnings         []string
}

// A situation is what is known before a change.
type situation struct {
	survey.Report
	// These describe whoever answers on the client port of the line that is to be added, if its id is new.
	visited *survey.Member
	isOther bool
	theirs  *quorum.Membership
}

func (s situation) member(id quorum.ServerID) *survey.Member {
	if i := slices.IndexFunc(s.Members, func(m *survey.Member) bool { return m.ID != nil && *m.ID == id }); i >= 0 {
		return s.Members[i]
	}
	return nil
}

func (s situation) leader() *survey.Member {
	if i := slices.IndexFunc(s.Members, func(m *survey.Member) bool { return m.Role == "leader" }); i >= 0 {
		return s.Members[i]
	}
	return nil
}

// whyNotUp returns "" for a server that is up to date with the leader. Otherwise the result completes "server 4 …".
func (s situation) whyNotUp(id quorum.ServerID) string {
	m, leader := s.member(id), s.leader()
	_, isMember := s.Membership.Server(id)
	if m == nil && !isMember && leader.Details == nil && s.visitedKnows(leader) { // An Apache leader does not tell who its learners are.
		m = s.visited
	}
	switch {
	case m == nil && s.visited != nil && s.visited.Role != "unreachable":
		return "runs, but is not connected to this ensemble's leader"
	case m == nil, m.Role == "unreachable", m.Role == "unknown":
		return "is not running, or cannot be reached"
	case !m.Follows():
		return "has not caught up with the leader"
	case m.Link != nil && m.Link.Silent, leader.Details != nil && m.Role == "follower" && m.Link == nil:
		return "is cut off from the leader"
	case m.DiskHangs():
		return "has a disk that hangs"
	}
	if lag := cmp.Or(m.Lag, m.LagBehind(leader)); lag == nil {
		return "has a history that is not this ensemble's"
	} else if *lag > maxLag {
		return fmt.Sprintf("has not caught up, and lacks %d txns", *lag)
	}
	return ""
}

// visitedKnows is false if the server that is to be added shows a membership without this leader, and so is of another ensemble.
func (s situation) visitedKnows(leader *survey.Member) bool {
	if s.theirs == nil || leader.ID == nil {
		return true
	}
	ours, _ := s.Membership.Server(*leader.ID)
	theirs, _ := s.theirs.Server(*leader.ID)
	return slices.Equal(ours.Addresses, theirs.Addresses)
}

func (s situation) isUp(id quorum.ServerID) bool { return s.whyNotUp(id) == "" }

func errDisabled(where string) error {
	return fmt.Errorf("reconfigEnabled is false%s. Add reconfigEnabled=true to every member's zoo.cfg, restart them one at a time, each when "+
		"`zabkeeper status` says that it may stop, and run this again. Or change the server lines in every zoo.cfg, with the same restarts", where)
}

var errTwoVoters = errors.New("with standaloneEnabled=true, which is the default, an ensemble keeps at least two voters")

// checkEnsemble returns why no change at all can be made.
func (s situation) checkEnsemble() error {
	if err := lacksMembership(s.Report); err != nil {
		return err
	}
	for _, m := range s.Members {
		if m.ID != nil && m.Details != nil && !m.Details.ReconfigEnabled {
			return errDisabled(" on " + m.Name())
		}
	}
	if !s.Serving || s.leader() == nil {
		return fmt.Errorf("no single leader is seen to serve, and a reconfig needs a quorum of the present members. %s", s.Summary)
	}
	return nil
}

func (s situation) plan(c Change) (p plan, err error) {
	if err := s.checkEnsemble(); err != nil {
		return p, err
	}
	now := s.Membership
	if c.Kind == Remove {
		if _, isMember := now.Server(c.ID); !isMember {
			return p, noSuchServer(c.ID)
		}
		p.leaving = []string{fmt.Sprint(c.ID)}
		p.next, err = now.Reconfigure(nil, []byte(p.leaving[0]), nil)
	} else {
		var server quorum.Server
		if server, err = c.joining(now); err != nil {
			return p, err
		}
		if p.warnings, err = s.checkJoiner(server); err != nil {
			return p, err
		}
		p.joining = []string{server.String()}
		p.next, err = now.Reconfigure([]byte(p.joining[0]), nil, nil)
	}
	if err == nil {
		err = s.checkQuorum(p.next)
	}
	if err != nil {
		return p, err
	}
	p.warnings = append(p.warnings, s.warnOfQuorum(p.next)...)
	return p, nil
}

func (s situation) checkJoiner(server quorum.Server) (warnings []string, err error) {
	switch why := s.whyNotUp(server.ID); {
	case s.isOther:
		return nil, fmt.Errorf("the server at %s does not have the id %d", clientAddress(server), server.ID)
	case why != "" && !server.Observer:
		return nil, fmt.Errorf("server %d %s. A voter must be up to date first: start it with its myid, the present server lines and its own, "+
			"and wait until it follows", server.ID, why)
	case why != "":
		return []string{fmt.Sprintf("Server %d %s.", server.ID, why)}, nil
	case s.visited != nil && s.visited.Role == "unreachable":
		return []string{fmt.Sprintf("Server %d follows the leader, but %s does not answer from here. Check its line.", server.ID, clientAddress(server))}, nil
	}
	return nil, nil
}

func (s situation) checkQuorum(next *quorum.Membership) error {
	voters, leader := next.Voters(), s.leader()
	// An observer acknowledges nothing until the change is in force.
	acknowledges := func(id quorum.ServerID) bool {
		old, _ := s.Membership.Server(id)
		return s.isUp(id) && !old.Observer
	}
	switch {
	case len(voters) == 0:
		return errors.New("that is the last voter")
	case !next.IsQuorum(s.isUp):
		var reasons []string
		for _, id := range voters {
			if why := s.whyNotUp(id); why != "" {
				reasons = append(reasons, fmt.Sprintf("server %d %s", id, why))
			}
		}
		return fmt.Errorf("that would lose the quorum: only %d of the %d voters would serve, since %s",
			len(voters)-len(reasons), len(voters), strings.Join(reasons, ", and "))
	case !next.IsQuorum(acknowledges):
		return errors.New("an observer cannot acknowledge its own promotion, and the voters that serve are no quorum of the new membership. " +
			"Bring back the voters that are down, or remove the observer and add it as a voter")
	case len(voters) == 1 && leader.Details != nil && leader.Details.StandaloneEnabled:
		return errTwoVoters
	}
	return nil
}

func (s situation) warnOfQuorum(next *quorum.Membership) []string {
	voters := next.Voters()
	up := slices.DeleteFunc(slices.Clone(voters), func(id quorum.ServerID) bool { return !s.isUp(id) })
	switch {
	case !next.IsQuorum(func(id quorum.ServerID) bool { return slices.Contains(up[1:], id) }):
		return []string{fmt.Sprintf("The new membership tolerates no failure: %d of its %d voters serve, and a quorum is %d.", len(up), len(voters), len(voters)/2+1)}
	case len(voters)%2 == 0:
		return []string{fmt.Sprintf("%d voters tolerate no more failures than %d.", len(voters), len(voters)-1)}
	}
	return nil
}
