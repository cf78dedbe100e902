// Package quorum describes who belongs to an ensemble and which sets of its
// members may decide: ZooKeeper's membership text, with majority and
// hierarchical quorums.
package quorum

import (
	"cmp"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Membership is one version of an ensemble's configuration. It never
// changes, and callers must not change the slices that it returns.
type Membership struct {
	version proto.Zxid
	servers []Server   // Sorted by id.
	voters  []ServerID // Sorted.

	// Both are empty for majority quorums.
	groups  []group
	weights map[ServerID]int64
}

// A group is one group.N line.
type group struct {
	id      int64
	members []member
	weight  int64 // Of all members, whether they vote or not.
}

type member struct {
	id   ServerID
	vote int64 // The member's weight, or 0 if it is not a voter.
}

// Alone returns the membership of a standalone server: a quorum of one, with
// no addresses. Its text is for logs only; Parse does not accept it.
func Alone(id ServerID) *Membership { return majority([]Server{{ID: id}}) }

// majority returns a membership with majority quorums. It keeps the slice, and the ids must be
// distinct.
func majority(servers []Server) *Membership {
	slices.SortFunc(servers, func(a, b Server) int { return cmp.Compare(a.ID, b.ID) })
	m := &Membership{servers: slices.Clip(servers)}
	for _, s := range servers {
		if !s.Observer {
			m.voters = append(m.voters, s.ID)
		}
	}
	m.voters = slices.Clip(m.voters)
	return m
}

// Version returns the zxid that introduced m, or 0 if none did.
func (m *Membership) Version() proto.Zxid { return m.version }

// WithVersion returns the same members under another version.
func (m *Membership) WithVersion(v proto.Zxid) *Membership {
	next := *m
	next.version = v
	return &next
}

// Servers returns voters and observers, sorted by id.
func (m *Membership) Servers() []Server { return m.servers }

// Voters returns the ids of the participants, sorted.
func (m *Membership) Voters() []ServerID { return m.voters }

// Server returns the member with the given id, if there is one.
func (m *Membership) Server(id ServerID) (Server, bool) {
	i, ok := slices.BinarySearchFunc(m.servers, id, func(s Server, id ServerID) int { return cmp.Compare(s.ID, id) })
	if !ok {
		return Server{}, false
	}
	return m.servers[i], true
}

// IsVoter reports whether id is a participant.
func (m *Membership) IsVoter(id ServerID) bool {
	_, ok := slices.BinarySearch(m.voters, id)
	return ok
}

// Weight returns a server's weight. A server of weight 0 is never elected. With majority quorums the
// weight is 1 for every id, even a stranger's, as in Apache's QuorumMaj: an election may have to
// choose a server that only a proposed membership names.
func (m *Membership) Weight(id ServerID) int64 {
	if len(m.groups) == 0 {
		return 1
	}
	return m.weights[id]
}

// IsQuorum reports whether the voters for which has is true form a quorum. It
// does not allocate.
func (m *Membership) IsQuorum(has func(ServerID) bool) bool {
	won := 0
	if len(m.groups) == 0 {
		for _, id := range m.voters {
			if has(id) {
				won++
			}
		}
		return won > len(m.voters)/2
	}
	counted := 0
	for _, g := range m.groups {
		if g.weight == 0 {
			continue
		}
		counted++
		var held int64
		for _, s := range g.members {
			if s.vote > 0 && has(s.id) {
				held += s.vote
			}
		}
		if held > g.weight/2 {
			won++
		}
	}
	return won > counted/2
}

// MultiAddress reports whether some server has more than one address.
func (m *Membership) MultiAddress() bool {
	return slices.ContainsFunc(m.servers, func(s Server) bool { return len(s.Addresses) > 1 })
}
