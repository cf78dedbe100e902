package load

import (
	"maps"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// An Activity is the load of one session.
type Activity struct {
	control.Rates
	Idle time.Duration
}

// Merged is the load of an ensemble.
type Merged struct {
	Sampled   bool
	Total     control.Rates
	ByMember  map[int64]control.Rates
	ByPath    map[string]control.PathLoad
	BySession map[proto.SessionID]Activity
}

// Merge adds up the Sums of some members, so that each request counts once. memberOf tells which member a session's
// txns have come through.
func Merge(members map[int64]*[Kinds]Sums, window time.Duration, memberOf func(proto.SessionID) int64) Merged {
	m := Merged{ByMember: map[int64]control.Rates{}, ByPath: map[string]control.PathLoad{}, BySession: map[proto.SessionID]Activity{}}
	ids, seconds := slices.Sorted(maps.Keys(members)), window.Seconds()
	for _, id := range ids {
		for kind := range Write {
			m.add(kind, &members[id][kind], seconds, func(proto.SessionID) (int64, bool) { return id, true })
		}
	}
	for kind := Write; kind < Kinds && len(ids) > 0; kind++ {
		// A member that has restarted, or was cut off, has seen fewer txns than the others.
		fullest := &members[ids[0]][kind]
		for _, id := range ids {
			if sums := &members[id][kind]; sums.Count > fullest.Count {
				fullest = sums
			}
		}
		m.add(kind, fullest, seconds, func(session proto.SessionID) (int64, bool) {
			// A member that has answered has counted its clients' refusals itself, with their paths.
			through := memberOf(session)
			return through, kind != ForeignRefusal || members[through] == nil
		})
	}
	return m
}

func (m *Merged) add(kind Kind, sums *Sums, seconds float64, memberOf func(proto.SessionID) (id int64, counts bool)) {
	m.Sampled = m.Sampled || sums.Sampled
	for path, amount := range sums.ByPath {
		AddTo(m.ByPath, path, amount.Rates(kind, seconds), amount.Below)
	}
	for session, amount := range sums.BySession {
		id, counts := memberOf(session)
		if !counts {
			continue
		}
		rates := amount.Rates(kind, seconds)
		if m.Total.Add(rates); session == 0 { // The leader itself deletes containers and TTL nodes.
			continue
		}
		member := m.ByMember[id]
		member.Add(rates)
		m.ByMember[id] = member
		a, known := m.BySession[session]
		if a.Add(rates); !known || amount.Idle < a.Idle {
			a.Idle = amount.Idle
		}
		m.BySession[session] = a
	}
}
