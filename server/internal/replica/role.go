package replica

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file is the Replica as zab sees it, and what changes with the role.

const (
	never = time.Duration(math.MaxInt64)

	// minReadOnlyDelay lets an ordinary election pass without read-only mode.
	minReadOnlyDelay = 2 * time.Second
)

// A mode is what srvr shows.
type mode string

const (
	notServing mode = ""
	readOnly   mode = "read-only"
	following  mode = "follower"
)

func (r *Replica) modeIn(role zab.Role) mode {
	switch {
	case role == zab.Leading && r.options.Zab.Standalone:
		return "standalone"
	case role == zab.Leading && r.options.LeaderServes:
		return "leader"
	case role == zab.Following:
		return following
	case role == zab.Observing:
		return "observer"
	}
	return notServing
}

type machine Replica

func (m *machine) Enter(role zab.Role) {
	r := (*Replica)(m)
	if role == zab.Looking && (r.readOnlyAt != never || r.mode == readOnly) {
		return // One election has given way to another.
	}
	r.closeAll()
	r.leader, r.sessions, r.readOnlyAt = nil, newSessions(), never
	r.resetSessionIDs()
	status := r.node.Status()
	switch {
	case role == zab.Looking && r.options.ReadOnlyMode:
		r.readOnlyAt = r.now.Elapsed + max(minReadOnlyDelay, r.options.Tick)
	case role == zab.Leading:
		r.leader, r.diverged = newLeader(r), false
	}
	if role >= zab.Leading && !r.options.Zab.Standalone {
		r.stats.ElectionTime.AddTime(status.ElectionTime, 1)
	}
	r.setMode(r.modeIn(role), status.Epoch)
}

func (r *Replica) setMode(mode mode, epoch int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mode, r.floor = mode, proto.NewZxid(epoch, 0)
	if !r.options.Zab.Standalone {
		// The membership files decide this node, and not the snapshot.
		m := r.node.Membership()
		r.tree().SetConfig(m.String(), m.Version(), r.now.UnixMs)
	}
}

// closeAll closes every session's connection: what they were waiting for may
// or may not happen, and that is what a lost connection tells a client.
func (r *Replica) closeAll() {
	for _, id := range slices.Sorted(maps.Keys(r.clients)) {
		r.close(r.clients[id])
	}
	for r.resumes.len() > 0 {
		r.turnAway(r.resumes.pop(), "")
	}
	for r.syncs.len() > 0 {
		if q := r.syncs.pop(); q.connect != nil {
			r.turnAway(q, "")
		}
	}
	r.writes, r.syncs = fifo[*request]{}, fifo[*request]{}
}

func (r *Replica) runTimers() {
	now := r.now.Elapsed
	if now >= r.readOnlyAt {
		r.readOnlyAt = never
		if r.tree().Zxid() >= 0 {
			r.log.Warn().Msg("no quorum; serving read-only clients")
			r.setMode(readOnly, 0)
		}
	}
	if now >= r.sessions.nextExpiry {
		// After a stall of our own, pings lie unread. They get one tick to come in.
		s := &r.sessions
		if s.stalled = now > s.nextExpiry+r.options.Tick/2 && !s.stalled; !s.stalled {
			r.expireSessions()
		}
		s.nextExpiry = now + r.options.Tick
	}
	if r.leader != nil {
		r.leader.reap()
	}
}

func (r *Replica) nextTimer() time.Duration {
	next := min(r.readOnlyAt, r.sessions.nextExpiry)
	if r.leader != nil {
		return min(next, r.leader.reapDue())
	}
	return next
}

func (m *machine) Inspect(t zab.Txn) ([]byte, error) {
	x := &m.inspected
	switch err := x.Decode(t.Bytes); {
	case err != nil:
		return nil, fmt.Errorf("txn %v: %w", t.Zxid, err)
	case x.Zxid != t.Zxid:
		return nil, fmt.Errorf("txn %v comes as %v", x.Zxid, t.Zxid)
	case len(t.Bytes) > m.options.MaxTxnBytes:
		return nil, fmt.Errorf("txn %v has %d bytes, which is more than jute.maxbuffer allows here", t.Zxid, len(t.Bytes))
	case x.Type == txn.Reconfig:
		return x.Data, nil
	}
	return nil, nil
}

func (m *machine) Apply(txns []zab.Txn) { (*Replica)(m).applyAll(txns) }

func (m *machine) Snapshot() zab.Snapshot { return m.state.Snapshot() }

func (m *machine) Replace(state zab.State) {
	(*Replica)(m).closeAll() // Read-only clients may be there.
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state, m.diverged = state.(*replicated.State), false
}

func (m *machine) Write(from zab.Link, f peer.Forwarded) { m.leader.forwarded(from, f) }

func (m *machine) Resume(from zab.Link, s peer.Session) bool { return m.leader.resume(from, s) }

func (m *machine) Moving(to zab.Link, id proto.SessionID) {
	r := (*Replica)(m)
	if r.options.Zab.ObserverMasterPort != 0 && r.tree().HasSession(id) {
		r.sessions.routes[id] = to
	}
	if old := r.clients[id]; old != nil {
		r.close(old)
	}
}

func (m *machine) Moved(from zab.Link, id proto.SessionID) bool {
	route, known := m.sessions.routes[id]
	return known && route != from
}

func (m *machine) Touch(sessions []peer.Session) {
	for _, s := range sessions {
		if m.leader != nil {
			m.leader.touch(s)
		} else {
			m.sessions.touched[s.ID] = s.Timeout // An observer's, to be passed on.
		}
	}
}

func (m *machine) Touched() []peer.Session { return (*Replica)(m).takeTouched() }

func (m *machine) Synced() {
	q := m.syncs.pop()
	q.synced = true
	if q.connect != nil {
		(*Replica)(m).resume(q)
		return
	}
	(*Replica)(m).runQueue(q.client)
}

func (m *machine) Revalidated(valid bool) { (*Replica)(m).revalidated(m.resumes.pop(), valid) }
