// Package survey finds the members of an ensemble, ZabKeeper or Apache, and
// tells how each is doing.
package survey

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// These are the roles that the report depends on. A server reports the first four itself.
const (
	leader      = "leader"
	follower    = "follower"
	observer    = "observer"
	standalone  = "standalone"
	notServing  = "not-serving"
	unreachable = "unreachable"
	unknown     = "unknown"
	joining     = "joining"    // It is being brought up to date.
	nonVoting   = "non-voting" // It is up to date, but not in the membership.
)

// A Report is the state of an ensemble. A field is nil or empty if its value is not known.
type Report struct {
	Members    []*Member `json:"members"`
	Serving    bool      `json:"serving"`
	MayStopOne *bool     `json:"may_stop_one"` // Any one member may be stopped, whichever is chosen.
	Summary    string    `json:"summary"`

	WayBackOpen *bool  `json:"way_back_open"` // Every session would survive a move to Apache.
	WayBack     string `json:"way_back"`

	ElectionsHidden   *bool      `json:"elections_hidden"` // No member is known to lack continuity.
	WithoutContinuity []Holdback `json:"without_continuity"`
	Continuity        string     `json:"continuity"`
	LastElection      *Election  `json:"last_election"`

	Elections    []control.Election `json:"elections"` // The newest is first.
	Warnings     []string           `json:"warnings"`
	Verification *Verification      `json:"verification,omitempty"`

	Membership *quorum.Membership `json:"-"`
	tellers    []string           // The client addresses that have answered on a control connection.
}

// A Member is one server.
type Member struct {
	ID             *quorum.ServerID `json:"id"`
	Address        string           `json:"address"`
	Role           string           `json:"role"`
	Implementation string           `json:"implementation"`
	Version        string           `json:"version"`
	Zxid           string           `json:"zxid"`
	Lag            *int64           `json:"lag"` // In txns.
	Sessions       *int             `json:"sessions"`
	Connections    *int             `json:"connections"`
	Latency        *word.Latency    `json:"latency_ms"`
	MayStop        *bool            `json:"may_stop"`
	Error          string           `json:"error"`
	Waiting        string           `json:"waiting"` // What the member is waiting for, because going on could lose data.

	InMembership *bool                `json:"in_membership"`
	Voter        *bool                `json:"voter"`
	Joining      string               `json:"joining"` // How far a member has come that is catching up, or is not in the membership.
	AdminURL     string               `json:"admin_url"`
	Details      *control.OwnStatus   `json:"details"`
	Link         *control.LearnerLink `json:"link"`
	FsyncTotals  *FsyncTotals         `json:"fsync_totals,omitempty"`

	zxid            proto.Zxid
	toldLag         *int64
	syncedFollowers *int
	passwords       string
	secretSessions  int
	own             map[string]string // The answer to ZabKeeper's own word.
	ownIsLate       bool              // That answer did not come in time, so its lack says nothing about the version.
}

// FsyncTotals are what mntr shows.
type FsyncTotals struct {
	Count int64   `json:"count"`
	MaxMs float64 `json:"max_ms"`
}

// Follows reports whether the member is up to date with a leader, or leads.
func (m *Member) Follows() bool {
	return m.Role == leader || m.Role == follower || m.Role == observer || m.Role == nonVoting
}

// Survey finds the members from the client addresses of one or more of them, and asks each how it
// is doing.
func (a Asker) Survey(ctx context.Context, addrs []string) Report {
	given := make([]identity, len(addrs))
	each(addrs, func(n int, addr string) { given[n] = a.identify(ctx, addr) })
	var membership *quorum.Membership
	var source string
	var unknownBecause error
	for _, g := range given {
		unknownBecause = cmp.Or(unknownBecause, g.err)
		if g.membership != nil && (membership == nil || g.membership.Version() > membership.Version()) {
			membership, source = g.membership, g.addr
		}
	}
	r := Report{Membership: membership}
	told := r.hear(nil, given)
	if membership != nil {
		r.Members = make([]*Member, len(membership.Servers()))
		each(membership.Servers(), func(n int, s quorum.Server) {
			r.Members[n] = a.find(ctx, s, membership, source, given, told.about(s.ID))
		})
		told = r.hear(told, a.measureUntold(ctx, r.Members, told, given))
		r.addOutsiders(told, given)
	}
	var rest []*Member
	for _, g := range given {
		if slices.ContainsFunc(r.Members, func(m *Member) bool { return m.Address == g.addr || m.ID != nil && g.is(*m.ID) }) {
			continue
		}
		m := &Member{Address: g.addr}
		if r.Members = append(r.Members, m); g.told != nil && g.told.Standalone && len(g.told.Members) == 1 && g.told.Members[0].Own != nil {
			m.takeOwn(g.told.Members[0])
		} else {
			rest = append(rest, m)
		}
	}
	each(rest, func(_ int, m *Member) { a.measure(ctx, m) })
	r.take(told, membership)
	r.judge(membership, unknownBecause)
	r.judgeWayBack()
	r.judgeContinuity(membership)
	r.findLastElection()
	r.findWarnings()
	return r
}

// hear adds what some servers have told, and keeps their addresses. Those that see most come first.
func (r *Report) hear(told tellings, from []identity) tellings {
	for _, i := range from {
		switch told = told.with(i.told); {
		case i.told == nil:
		case told[0] == i.told:
			r.tellers = slices.Insert(r.tellers, 0, i.addr)
		default:
			r.tellers = append(r.tellers, i.addr)
		}
	}
	return told
}

// measureUntold goes to the client port of each member whose own word is still lacking. It returns what those tell
// that are ZabKeeper: the server that was asked first may be Apache, or cut off from them.
func (a Asker) measureUntold(ctx context.Context, members []*Member, told tellings, given []identity) []identity {
	more := make([]identity, len(members))
	each(members, func(n int, m *Member) {
		if m.Address == "" || told.about(*m.ID).Own != nil {
			return
		}
		a.measure(ctx, m)
		isAsked := slices.ContainsFunc(given, func(g identity) bool { return g.addr == m.Address })
		if !isAsked && m.own["role"] != "" {
			more[n] = identity{addr: m.Address, told: a.askEnsemble(ctx, m.Address)}
		}
	})
	return more
}

func (r *Report) addOutsiders(told tellings, given []identity) {
	for _, id := range told.outsiders(r.Membership) {
		m := &Member{ID: &id, Role: unknown}
		if at := slices.IndexFunc(given, func(g identity) bool { return g.is(id) }); at >= 0 {
			m.Address = given[at].addr
		}
		r.Members = append(r.Members, m)
	}
}

// Visit describes the server at a client address by itself. isOther reports whether it has said that its id is not the
// given one. membership is the one that it has, or nil if it does not tell.
func (a Asker) Visit(ctx context.Context, addr string, id quorum.ServerID) (m *Member, isOther bool, membership *quorum.Membership) {
	m = &Member{Address: addr}
	if a.measure(ctx, m); m.Role == unreachable {
		return m, false, nil
	}
	i := a.identify(ctx, addr)
	return m, i.id != nil && !i.is(id), i.membership
}

// find works out a member's client address. It never gives two members the address of the same
// server. That server would be counted twice, and the report could allow a stop that breaks the
// quorum.
func (a Asker) find(ctx context.Context, s quorum.Server, all *quorum.Membership, source string, given []identity, told control.MemberStatus) *Member {
	m := &Member{ID: &s.ID}
	others := func(same func(quorum.Server) bool) bool {
		return slices.ContainsFunc(all.Servers(), func(o quorum.Server) bool { return o.ID != s.ID && same(o) })
	}
	isOnly := func(i identity) bool { return i.is(s.ID) && !others(func(o quorum.Server) bool { return i.is(o.ID) }) }
	if at := slices.IndexFunc(given, isOnly); at >= 0 {
		m.Address = given[at].addr
		return m
	}
	if told.Own != nil {
		m.Address = a.addressIn(told)
		return m
	}
	addr := a.clientAddress(s, source)
	shared := others(func(o quorum.Server) bool { return a.clientAddress(o, source) == addr })
	usable := !shared
	if shared || s.ClientHost == "" || a.Secure {
		if there := a.identify(ctx, addr); there.id != nil {
			usable = there.is(s.ID) && (!shared || isOnly(there))
		}
	}
	if usable {
		m.Address = addr
	} else {
		m.Role, m.Error = unknown, fmt.Sprintf("the membership does not tell where server %d takes clients; add its host:port to the command", s.ID)
	}
	return m
}

func (a Asker) clientAddress(s quorum.Server, source string) string {
	return client.MemberAddress(s, source, a.Secure)
}

// each runs do on all items at once.
func each[T any](items []T, do func(int, T)) {
	var running sync.WaitGroup
	for n, item := range items {
		running.Go(func() { do(n, item) })
	}
	running.Wait()
}
