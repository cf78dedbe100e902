package quorum

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A seat is a server as twinIsQuorum sees it.
type seat struct {
	observer      bool
	group, weight int
}

// twinIsQuorum is a slow IsQuorum that follows the definition word for word. A majority quorum is the
// case of one group in which every voter weighs 1.
func twinIsQuorum(seats []seat, set uint) bool {
	total, held := map[int]int{}, map[int]int{}
	for id, s := range seats {
		if s.observer {
			continue
		}
		total[s.group] += s.weight
		if set&(1<<id) != 0 {
			held[s.group] += s.weight
		}
	}
	groups, won := 0, 0
	for g := range total {
		if total[g] > 0 {
			groups++
		}
		if held[g] > total[g]-held[g] {
			won++
		}
	}
	return won > groups-won
}

func randomSeats(r *rand.Rand) (seats []seat, text string) {
	hierarchical := r.IntN(3) > 0
	groups := map[int][]string{}
	for id := range 1 + r.IntN(7) {
		s, role := seat{weight: 1}, "participant"
		if id > 0 && r.IntN(5) == 0 {
			s.observer, role = true, "observer"
		} else if hierarchical {
			s.group, s.weight = r.IntN(4), r.IntN(4)
			groups[s.group] = append(groups[s.group], fmt.Sprint(id))
			if s.weight != 1 {
				text += fmt.Sprintf("weight.%d=%d\n", id, s.weight)
			}
		}
		seats = append(seats, s)
		text += fmt.Sprintf("server.%d=h%[1]d:1:2:%s\n", id, role)
	}
	for g, ids := range groups {
		text += fmt.Sprintf("group.%d=%s\n", g, strings.Join(ids, ":"))
	}
	return seats, text
}

func TestIsQuorumAgreesWithItsTwin(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		seats, text := randomSeats(r)
		m := mustParse(t, text)
		checkRoundTrip(t, m)
		isQuorum := func(set uint) bool { return m.IsQuorum(func(id ServerID) bool { return set&(1<<id) != 0 }) }
		for set := range uint(1) << len(seats) {
			if got := isQuorum(set); got != twinIsQuorum(seats, set) {
				t.Fatalf("IsQuorum(%b) = %v for\n%s", set, got, text)
			}
			if isQuorum(set) && isQuorum(^set) {
				t.Fatalf("%b and the rest are both quorums of\n%s", set, text)
			}
		}
	}
}

func TestObserverInAGroupAddsWeightButNoVote(t *testing.T) {
	m := mustParse(t, "server.1=a:1:2\nserver.2=b:1:2:observer\ngroup.1=1:2\nweight.2=1")
	if m.IsQuorum(func(ServerID) bool { return true }) {
		t.Error("half of the group's weight is a quorum")
	}
}

func TestLookups(t *testing.T) {
	m := mustParse(t, "server.9=a:1:2\nserver.10=b:1:2\nserver.3=c:1:2:observer\nversion=5")
	if !slices.Equal(m.Voters(), []ServerID{9, 10}) || m.Servers()[0].ID != 3 {
		t.Errorf("voters %v, servers %v", m.Voters(), m.Servers())
	}
	if _, ok := m.Server(4); ok || m.IsVoter(3) || m.IsVoter(4) || !m.IsVoter(10) {
		t.Error("Server or IsVoter is wrong about an observer, a stranger or a voter")
	}
	if next := m.WithVersion(6); next.Version() != 6 || m.Version() != 5 {
		t.Errorf("versions %v and %v, want 6 and 5", next.Version(), m.Version())
	}
	h := mustParse(t, "server.1=a:1:2\nserver.2=b:1:2\ngroup.1=1:2\nweight.2=3")
	if got := []int64{m.Weight(9), m.Weight(4), h.Weight(1), h.Weight(2), h.Weight(4)}; !slices.Equal(got, []int64{1, 1, 1, 3, 0}) {
		t.Errorf("weights %v", got)
	}
}

func TestAlone(t *testing.T) {
	m := Alone(4)
	if !m.IsQuorum(func(id ServerID) bool { return id == 4 }) || m.IsQuorum(func(id ServerID) bool { return id != 4 }) {
		t.Error("the quorum of a standalone server is not itself")
	}
}

func TestCommitPathDoesNotAllocate(t *testing.T) {
	for _, text := range []string{"server.1=a:1:2", "server.1=a:1:2\ngroup.1=1"} {
		m := mustParse(t, text)
		n := testing.AllocsPerRun(100, func() {
			acked := m.Servers()[0].ID
			if !m.IsVoter(m.Voters()[0]) || !m.IsQuorum(func(id ServerID) bool { return id == acked }) {
				t.Fatal("no quorum")
			}
		})
		if n != 0 {
			t.Errorf("%q: %v allocations, want 0", text, n)
		}
	}
}
