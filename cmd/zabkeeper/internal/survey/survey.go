// Package survey finds the members of an ensemble, ZabKeeper or Apache, and
// tells how each is doing.
package survey

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/jute/proto"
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

	zxid            proto.Zxid
	syncedFollowers *int
	passwords       string
	secretSessions  int
	own             map[string]string // The answer to ZabKeeper's own word.
	ownIsLate       bool              // That answer did not come in time, so its lack says nothing about the version.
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
	var r Report
	if membership != nil {
		r.Members = make([]*Member, len(membership.Servers()))
		each(membership.Servers(), func(n int, s quorum.Server) { r.Members[n] = a.find(ctx, s, membership, source, given) })
	}
	for _, g := range given {
		if !slices.ContainsFunc(r.Members, func(m *Member) bool { return m.Address == g.addr || m.ID != nil && g.is(*m.ID) }) {
			r.Members = append(r.Members, &Member{Address: g.addr})
		}
	}
	each(r.Members, func(_ int, m *Member) {
		if m.Address != "" {
			a.measure(ctx, m)
		}
	})
	r.judge(membership, unknownBecause)
	r.judgeWayBack()
	r.judgeContinuity(membership)
	r.findLastElection()
	return r
}

// find works out a member's client address. It never gives two members the address of the same
// server. That server would be counted twice, and the report could allow a stop that breaks the
// quorum.
func (a Asker) find(ctx context.Context, s quorum.Server, all *quorum.Membership, source string, given []identity) *Member {
	m := &Member{ID: &s.ID}
	others := func(same func(quorum.Server) bool) bool {
		return slices.ContainsFunc(all.Servers(), func(o quorum.Server) bool { return o.ID != s.ID && same(o) })
	}
	isOnly := func(i identity) bool { return i.is(s.ID) && !others(func(o quorum.Server) bool { return i.is(o.ID) }) }
	if at := slices.IndexFunc(given, isOnly); at >= 0 {
		m.Address = given[at].addr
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

// clientAddress returns the client address in a server's line. If the line lacks the host or the
// port, it takes that from source, the address of the member that reported the membership.
func (a Asker) clientAddress(s quorum.Server, source string) string {
	host, port, _ := net.SplitHostPort(source)
	for _, named := range []string{s.Addresses[0].Host, s.ClientHost} {
		if named != "" && !net.ParseIP(named).IsUnspecified() {
			host = named
		}
	}
	if s.ClientHost != "" && !a.Secure {
		port = strconv.Itoa(s.ClientPort)
	}
	return net.JoinHostPort(host, port)
}

// each runs do on all items at once.
func each[T any](items []T, do func(int, T)) {
	var running sync.WaitGroup
	for n, item := range items {
		running.Go(func() { do(n, item) })
	}
	running.Wait()
}
