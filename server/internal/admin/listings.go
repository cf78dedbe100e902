package admin

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/session"
)

// This file lists watches, sessions, ephemerals and digests. The replica hands them over a few at a
// time, and they are sorted and printed without the tree's lock.

// group returns the values of each key, sorted and without repeats.
func group[K comparable, V cmp.Ordered](pairs iter.Seq2[K, V]) map[K][]V {
	groups := map[K][]V{}
	for key, value := range pairs {
		groups[key] = append(groups[key], value)
	}
	for key, values := range groups {
		slices.Sort(values)
		groups[key] = slices.Compact(values)
	}
	return groups
}

func byPath(watches iter.Seq2[proto.SessionID, string]) map[string][]proto.SessionID {
	return group(func(yield func(string, proto.SessionID) bool) {
		watches(func(session proto.SessionID, path string) bool { return yield(path, session) })
	})
}

// outline prints each key followed by afterKey, and under it the key's values, indented.
func outline[K cmp.Ordered, V any](groups map[K][]V, afterKey string) string {
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		b.WriteString(oneLine(fmt.Sprint(key)) + afterKey + "\n")
		for _, value := range groups[key] {
			b.WriteString("\t" + oneLine(fmt.Sprint(value)) + "\n")
		}
	}
	return b.String()
}

func (r *Reporter) wchc(*metrics.Status) string {
	return outline(group(r.Replica.Frontend().Watches), "") + "\n"
}

func (r *Reporter) wchp(*metrics.Status) string {
	return outline(byPath(r.Replica.Frontend().Watches), "") + "\n"
}

func (c *call) watches() (object, error) {
	return object{"session_id_to_watched_paths": group(c.listable(c.Replica.Frontend().Watches))}, nil
}

func (c *call) watchesByPath() (object, error) {
	return object{"path_to_session_ids": byPath(c.listable(c.Replica.Frontend().Watches))}, nil
}

func (r *Reporter) countWatches() (connections, paths, watches int) {
	sessions, watched := map[proto.SessionID]struct{}{}, map[string]struct{}{}
	for session, path := range r.Replica.Frontend().Watches {
		sessions[session], watched[path] = struct{}{}, struct{}{}
		watches++
	}
	return len(sessions), len(watched), watches
}

func (r *Reporter) wchs(*metrics.Status) string {
	connections, paths, watches := r.countWatches()
	return fmt.Sprintf("%d connections watching %d paths\nTotal watches:%d\n", connections, paths, watches)
}

func (c *call) watchSummary() (object, error) {
	connections, paths, watches := c.countWatches()
	return object{"num_connections": connections, "num_paths": paths, "num_total_watches": watches}, nil
}

// byExpiry groups the sessions that this server is to expire. The key is the Unix time, in
// milliseconds, of the tick at which they expire.
func (r *Reporter) byExpiry(status *metrics.Status, sessions []session.Status) map[int64][]proto.SessionID {
	start, tick := wallClock(status, 0), r.Config.TickTime
	return group(func(yield func(int64, proto.SessionID) bool) {
		for _, s := range sessions {
			if s.Expires != 0 && !yield(start.Add(s.Expires.Truncate(tick)+tick).UnixMilli(), s.ID) {
				return
			}
		}
	})
}

func (c *call) sessions() (object, error) {
	sessions, err := onReplica(c.Reporter, c.Replica.Sessions)
	if err != nil {
		return nil, err
	}
	return object{
		"expiry_time_to_session_ids": c.byExpiry(&c.status, sessions), "session_id_to_ephemeral_paths": group(c.listable(c.Replica.Inspector().Ephemerals)),
	}, nil
}

func (r *Reporter) dump(status *metrics.Status) string {
	sessions, err := onReplica(r, r.Replica.Sessions)
	if err != nil {
		return notServing
	}
	local := slices.DeleteFunc(slices.Clone(sessions), func(s session.Status) bool { return !s.Local })
	global := slices.DeleteFunc(sessions, func(s session.Status) bool { return s.Local })
	var b strings.Builder
	b.WriteString("SessionTracker dump:\n")
	hasLocal := status.Ensemble && r.Config.Session.Local
	if hasLocal {
		b.WriteString("Local " + r.sessionSets(status, local))
	}
	switch {
	case status.Ensemble && status.Mode != "leader":
		slices.SortFunc(global, func(a, b session.Status) int { return cmp.Compare(a.ID, b.ID) })
		fmt.Fprintf(&b, "Global Sessions(%d):\n", len(global))
		for _, s := range global {
			fmt.Fprintf(&b, "%v\t%dms\n", s.ID, s.Timeout.Milliseconds())
		}
	case hasLocal:
		b.WriteString("Global " + r.sessionSets(status, global))
	default:
		b.WriteString(r.sessionSets(status, global))
	}
	ephemerals, connections := group(r.Replica.Inspector().Ephemerals), r.Port.Connections()
	fmt.Fprintf(&b, "ephemeral nodes dump:\nSessions with Ephemerals (%d):\n%s", len(ephemerals), outline(ephemerals, ":"))
	fmt.Fprintf(&b, "Connections dump:\nConnections (%d):\n", len(connections))
	for _, c := range connections {
		fmt.Fprintf(&b, "\tip: /%s sessionId: %v\n", socketAddress(c.Address), c.Session)
	}
	return b.String()
}

func (r *Reporter) sessionSets(status *metrics.Status, sessions []session.Status) string {
	var b strings.Builder
	sets := r.byExpiry(status, sessions)
	fmt.Fprintf(&b, "Session Sets (%d)/(%d):\n", len(sets), len(sessions))
	for _, at := range slices.Sorted(maps.Keys(sets)) {
		fmt.Fprintf(&b, "%d expire at %s:\n", len(sets[at]), time.UnixMilli(at).Format("Mon Jan 02 15:04:05 MST 2006"))
		for _, id := range sets[at] {
			fmt.Fprintf(&b, "\t%v\n", id)
		}
	}
	return b.String()
}

func (r *Reporter) hash(*metrics.Status) string {
	var b strings.Builder
	for _, d := range r.Replica.Inspector().Digests() {
		fmt.Fprintf(&b, "%x: %d\n", uint64(d.Zxid), int64(d.Sum))
	}
	return b.String()
}

// digests lists the recent tree digests. The caller needs the right to read every znode, because a
// short value could be guessed from them.
func (c *call) digests() (object, error) {
	digests := []object{}
	for _, d := range c.Replica.Inspector().Digests() {
		digests = append(digests, object{"zxid": d.Zxid, "digest": int64(d.Sum), "digest_version": 2})
	}
	return object{"digests": digests}, nil
}
