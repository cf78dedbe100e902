package reconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file carries out a change, and waits until it is in force.

const (
	surveyInterval = 100 * time.Millisecond
	answerTimeout  = 3 * time.Second
)

// A Listing is a membership.
type Listing struct {
	Version string   `json:"version"`
	Members []Listed `json:"members"`
	Summary string   `json:"summary"`

	// These are set after a Change.
	Change   string   `json:"change,omitempty"`
	DryRun   bool     `json:"dry_run,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// A Listed is a member, or a server that follows without being one.
type Listed struct {
	ID   quorum.ServerID `json:"id"`
	Kind string          `json:"kind"` // participant, observer or none.
	Role string          `json:"role"`
	Line string          `json:"line"`
}

func askerOf(t client.Target) survey.Asker {
	return survey.Asker{Dial: t.Dial, Secure: t.Secure, Login: t.Login, Timeout: t.Timeout}
}

// Survey finds the members of the target's ensemble, and asks each how it is doing.
func Survey(ctx context.Context, t client.Target) survey.Report {
	return askerOf(t).Survey(ctx, t.Servers)
}

func lacksMembership(r survey.Report) error {
	switch {
	case r.Membership != nil:
		return nil
	case !slices.ContainsFunc(r.Members, func(m *survey.Member) bool { return m.Role != "unreachable" }):
		return client.Because(client.Unreachable, fmt.Errorf("no server answers: %s: %s", r.Members[0].Address, r.Members[0].Error))
	case r.Members[0].Role == "standalone":
		return errors.New("a standalone server has no membership. To make it an ensemble, give it and two empty servers three server lines, and restart it")
	}
	return errors.New(r.Summary)
}

// List returns the present membership.
func List(ctx context.Context, t client.Target) (Listing, error) {
	r := askerOf(t).Survey(ctx, t.Servers)
	if r.Membership == nil && r.Members[0].Role == "standalone" {
		return Listing{Members: []Listed{}, Summary: "A standalone server has no membership."}, nil
	}
	if err := lacksMembership(r); err != nil {
		return Listing{}, err
	}
	return listingOf(r, r.Membership), nil
}

func listingOf(r survey.Report, membership *quorum.Membership) Listing {
	l := Listing{Version: r.Membership.Version().String(), Summary: r.Summary}
	for _, s := range membership.Servers() {
		listed := Listed{s.ID, map[bool]string{false: "participant", true: "observer"}[s.Observer], "unknown", s.String()}
		if m := (situation{Report: r}).member(s.ID); m != nil {
			listed.Role = m.Role
		}
		l.Members = append(l.Members, listed)
	}
	for _, m := range r.Members {
		if m.ID != nil && !slices.ContainsFunc(l.Members, func(listed Listed) bool { return listed.ID == *m.ID }) {
			l.Members = append(l.Members, Listed{ID: *m.ID, Kind: "none", Role: m.Role})
		}
	}
	return l
}

// Apply checks a change, makes it unless dryRun is set, and waits until it is in force, but no longer than wait.
func Apply(ctx context.Context, t client.Target, c Change, dryRun bool, wait time.Duration) (l Listing, err error) {
	asker := askerOf(t)
	before := situation{Report: asker.Survey(ctx, t.Servers)}
	if before.Membership != nil && c.Kind == Add {
		if _, isMember := before.Membership.Server(c.ID); !isMember {
			before.visited, before.isOther, before.theirs = asker.Visit(ctx, clientAddress(c.server), c.ID)
		}
	}
	p, refusal := before.plan(c)
	if err := announce(ctx, t, before.Tellers(), control.Announcement{Change: c.String(), Refused: refusal != nil, DryRun: dryRun}); err != nil {
		return l, err
	}
	switch {
	case refusal != nil:
		return l, refusal
	case dryRun:
		l = listingOf(before.Report, p.next)
		if i := slices.IndexFunc(l.Members, func(m Listed) bool { return m.ID == c.ID && m.Role == "unknown" }); i >= 0 && before.visited != nil {
			l.Members[i].Role = before.visited.Role
		}
		l.Summary = "The change would be made. Nothing has been changed."
	default:
		after, err := before.carryOut(ctx, t, p, c.Check, wait)
		if err != nil {
			return l, err
		}
		l = listingOf(after, after.Membership)
	}
	l.Change, l.DryRun, l.Warnings = c.String(), dryRun, p.warnings
	return l, nil
}

// announce has a ZabKeeper member check the caller's rights and write the audit log. Apache does both only in the reconfig.
func announce(ctx context.Context, t client.Target, tellers []string, a control.Announcement) error {
	if t.Servers = tellers; len(tellers) == 0 {
		return ctx.Err()
	}
	return (&client.Control{Target: t}).Call(ctx, control.AnnounceReconfig, a, nil)
}

func (s situation) carryOut(ctx context.Context, t client.Target, p plan, check func(*client.Client) error, wait time.Duration) (survey.Report, error) {
	given := t.Servers
	for _, m := range s.Members { // The server that was named may not serve.
		if m.Address != "" && m.Follows() && !slices.Contains(t.Servers, m.Address) {
			t.Servers = append(slices.Clip(t.Servers), m.Address)
		}
	}
	session, err := t.Open(ctx)
	if err != nil {
		return survey.Report{}, err
	}
	if check != nil {
		if err := check(session); err != nil {
			session.Close()
			return survey.Report{}, err
		}
	}
	_, err = session.Reconfig(p.joining, p.leaving, s.Membership.Version())
	session.Close()
	if err != nil && client.CauseOf(err) != client.ConnectionLoss { // A member that changes its role may hang up.
		return survey.Report{}, explain(err, p)
	}
	asker := askerOf(t)
	asker.Timeout = min(asker.Timeout, answerTimeout)
	for deadline := time.Now().Add(wait); ; time.Sleep(surveyInterval) {
		after := situation{Report: asker.Survey(ctx, given)}
		if !after.Serving { // A removed Apache server may have stopped answering.
			after.Report = asker.Survey(ctx, t.Servers)
		}
		switch pending := after.pending(s, p.next); {
		case pending == "":
			return after.Report, nil
		case ctx.Err() == nil && time.Now().Before(deadline):
		case err != nil:
			return after.Report, client.Because(client.ConnectionLoss, fmt.Errorf("the connection was lost during the reconfig, and %s; see member list", pending))
		default:
			return after.Report, fmt.Errorf("the change has been committed, but %s; see status", pending)
		}
	}
}

func explain(err error, p plan) error {
	switch code := client.CodeOf(err); {
	case code == proto.ReconfigDisabled:
		return errDisabled("")
	case code == proto.BadVersion:
		return client.Because(client.BadVersion, errors.New("the membership has changed since it was checked, so nothing was done; run this again"))
	case code == proto.BadArguments && len(p.next.Voters()) == 1:
		return errTwoVoters
	case code == proto.BadArguments && p.next.MultiAddress():
		return errors.New("a line with several addresses needs multiAddress.enabled=true on every member")
	case code == proto.NoAuth:
		return client.Because(client.NoAuth, errors.New("only an administrator may change the membership. To become one, put the output of "+
			"`zabkeeper digest super` in each server's DigestAuthenticationProvider.superDigest, and set ZABKEEPER_AUTH=digest:super:PASSWORD"))
	}
	return err
}

// pending returns "" once the change is in force: every member that served before it serves again, in its new role.
func (s situation) pending(before situation, next *quorum.Membership) string {
	if s.Membership == nil || s.Membership.Version() <= before.Membership.Version() {
		return "no member shows a new membership"
	}
	if s.Membership.WithVersion(0).String() != next.String() {
		return "the membership is now another"
	}
	if leader := s.leader(); leader == nil || !s.Serving || leader.ID != nil && !next.IsVoter(*leader.ID) {
		return "the new membership has no leader yet"
	}
	for _, server := range next.Servers() {
		m := s.member(server.ID)
		isThere := m.Follows() && (m.Role == "observer") == server.Observer && (m.Details == nil || m.Details.ConfigVersion == s.Membership.Version().String())
		if before.isUp(server.ID) && !isThere {
			return fmt.Sprintf("server %d does not serve as %s yet", server.ID, roleOf(server))
		}
	}
	return ""
}
