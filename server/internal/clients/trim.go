package clients

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file bounds the record, so that one client cannot push out the others.
//
// Sessions that are alive have a budget of their own. Within a budget, each address has one share for its sessions that
// have written, and one for the rest. The largest shares lose their oldest sessions. So a client that opens sessions in
// a loop displaces only its own.

// maxConnections bounds those that are kept for one session.
const maxConnections = 32

// A budget is in bytes of memory.
type budget struct {
	alive, ended int
	slack        int // The record may grow by this much before it is trimmed again.
}

func defaultBudget() budget { return budget{alive: 40 << 20, ended: 12 << 20, slack: 4 << 20} }

// weight estimates the memory that a session takes.
func weight(all []Connection) (bytes int) {
	if len(all) == 0 {
		return 0
	}
	const mapEntry, connection, identity = 64, 112, 32
	for i := range all {
		for _, id := range all[i].Identities {
			bytes += identity + len(id.Name)
		}
	}
	return bytes + mapEntry + connection*cap(all)
}

// thinned drops a connection if a session has too many: the oldest that has not written, or else the oldest. The first
// stays, since it tells the session's age, and so do the last two, whose writes may still be on their way.
func thinned(all []Connection) []Connection {
	if len(all) < maxConnections {
		return all
	}
	i := 1 + max(0, slices.IndexFunc(all[1:len(all)-2], func(c Connection) bool { return !c.Wrote }))
	return slices.Delete(all, i, i+1)
}

type shareKey struct {
	network netip.Prefix
	wrote   bool
}

type share struct {
	sessions []weighed
	bytes    int
}

type weighed struct {
	id    proto.SessionID
	seen  int64
	bytes int
}

func (r *Record) trimIfDue() {
	if r.grown < r.budget.slack {
		return
	}
	r.grown = 0
	global := r.options.Sessions()
	alive, ended := map[shareKey]*share{}, map[shareKey]*share{}
	for id, all := range r.histories {
		last, shares := &all[len(all)-1], ended
		if _, isGlobal := global[id]; isGlobal || last.Ended == 0 && (last.Local || last.Member == r.options.Member) {
			shares = alive
		}
		key := shareKey{networkOf(last.Address.Addr()), slices.ContainsFunc(all, func(c Connection) bool { return c.Wrote })}
		s := shares[key]
		if s == nil {
			s = new(share)
			shares[key] = s
		}
		w := weighed{id, max(last.Since, last.Ended), weight(all)}
		s.sessions, s.bytes = append(s.sessions, w), s.bytes+w.bytes
	}
	// Of the sessions that are alive, the newest go first. Otherwise a flood would displace the one that has long held a lock.
	r.trim(alive, r.budget.alive, func(a, b weighed) int { return cmp.Compare(b.seen, a.seen) })
	r.trim(ended, r.budget.ended, func(a, b weighed) int { return cmp.Compare(a.seen, b.seen) })
}

// networkOf takes a whole /64 for one client, since a host can use any address in its own.
func networkOf(address netip.Addr) netip.Prefix {
	network, _ := address.Prefix(min(address.BitLen(), 64)) // That length fits.
	return network
}

// trim gives each share, from the smallest on, an equal part of the room that is left.
func (r *Record) trim(shares map[shareKey]*share, room int, firstToGo func(a, b weighed) int) {
	bySize := slices.SortedFunc(maps.Values(shares), func(a, b *share) int { return cmp.Compare(a.bytes, b.bytes) })
	for i, s := range bySize {
		allowed := room / (len(bySize) - i)
		if s.bytes > allowed {
			slices.SortFunc(s.sessions, firstToGo)
		}
		for ; s.bytes > allowed; s.sessions = s.sessions[1:] {
			delete(r.histories, s.sessions[0].id)
			s.bytes -= s.sessions[0].bytes
		}
		room -= s.bytes
	}
}
