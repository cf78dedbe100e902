package operate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// This file answers `zabkeeper top`. Reads and events are known only to their client's member, and are added up. Every
// member applies every write, so those are taken from one.

const (
	askLoad = "load"

	// A session that has gone quiet is mentioned if it has had at least earlierLeast requests and events.
	earlierLeast = 100
	earlierRows  = 5
)

// A memberLoad is what one member has recorded.
type memberLoad struct {
	Window [load.Kinds]load.Sums `json:"window"`
	// Earlier covers all that the member remembers, but only the busiest sessions that it has not seen in the window.
	Earlier [load.Kinds]load.Sums `json:"earlier"`
}

func (s *Service) recordedLoad(_ context.Context, _ *Call, in load.Scope) (memberLoad, error) {
	recorder, now := s.Replica.Frontend().Load(), s.Status().Uptime
	m := memberLoad{recorder.Sum(now, in), recorder.Sum(now, load.Scope{Window: load.Memory, Top: in.Top, SessionsOnly: true})}
	for _, sums := range m.Earlier {
		quiet := sums.BySession
		maps.DeleteFunc(quiet, func(_ proto.SessionID, a load.Amount) bool { return a.Idle <= in.Window })
		busiest := slices.SortedFunc(maps.Keys(quiet), func(a, b proto.SessionID) int { return cmp.Compare(quiet[b].Count, quiet[a].Count) })
		for _, id := range busiest[min(len(busiest), spareRows):] {
			delete(quiet, id)
		}
	}
	return m, nil
}

// Top tells what load the ensemble has had of late, as far as the caller may see.
func (s *Service) Top(ctx context.Context, call *Call, q control.TopQuery) (control.Load, error) {
	q.Path, q.Order, q.Limit = cmp.Or(q.Path, "/"), cmp.Or(q.Order, control.ByRequests), cmp.Or(q.Limit, control.DefaultRows)
	l := control.Load{WindowMs: cmp.Or(q.WindowMs, control.DefaultWindowMs), Administrator: call.Caller.Administers()}
	if err := checkQuery(q.Path, q.Depth, q.Limit, q.Order, control.LoadOrders()); err != nil {
		return l, err
	}
	if l.WindowMs < 0 || l.WindowMs > control.MaxWindowMs {
		return l, control.Errorf(control.Failure, "the window must be above 0, and at most %v", load.Memory)
	}
	done, err := s.topTurns.take(ctx, l.Administrator)
	if err != nil {
		return l, err
	}
	defer done()
	// Whoever may not even list the root is still shown the whole load, and all of it counts for the root.
	sight := sightOf(call.Caller)
	if err := sight.check(q.Path); err != nil && q.Path != "/" {
		return l, refusalAt(q.Path, err)
	}

	s.auditLook(call, "top", q.Path)
	window := time.Duration(l.WindowMs) * time.Millisecond
	answers, unseen := askAll(ctx, s, askLoad, s.recordedLoad, load.Scope{Window: window, Top: q.Path, Depth: q.Depth})
	recent, earlier := map[int64]*[load.Kinds]load.Sums{}, map[int64]*[load.Kinds]load.Sums{}
	sessions := map[proto.SessionID]bool{}
	for _, a := range answers {
		recent[int64(a.ID)], earlier[int64(a.ID)] = &a.Result.Window, &a.Result.Earlier
		for _, sums := range slices.Concat(a.Result.Window[:], a.Result.Earlier[:]) {
			for id := range sums.BySession {
				sessions[id] = true
			}
		}
	}
	who := s.whereabouts(ctx, l.Administrator, slices.Collect(maps.Keys(sessions)))
	memberOf := func(id proto.SessionID) int64 { return who[id].member }
	now, before := load.Merge(recent, window, memberOf), load.Merge(earlier, load.Memory, memberOf)

	l.Exact, l.Total, l.Unseen = !now.Sampled, now.Total, unseen
	for _, id := range s.memberIDs() {
		l.Members = append(l.Members, control.MemberLoad{ID: int64(id), Rates: now.ByMember[int64(id)]})
	}
	visible := map[string]control.PathLoad{}
	for path, row := range now.ByPath {
		nearest := sight.nearest(path, q.Path)
		load.AddTo(visible, nearest, row.Rates, row.Below || nearest != path)
	}
	l.Paths = load.Rows(visible, q.Path, q.Order, q.Limit)
	l.Sessions, l.Clients = s.busiestSessions(now.BySession, who, q.Order, q.Limit), []control.ClientLoad{}
	if l.Administrator {
		l.Clients = busiestClients(now.BySession, who, q)
	}
	maps.DeleteFunc(before.BySession, func(id proto.SessionID, a load.Activity) bool {
		_, isActive := now.BySession[id]
		return isActive || (a.By(control.ByRequests)+a.Events)*load.Memory.Seconds() < earlierLeast-0.5
	})
	l.Earlier = s.busiestSessions(before.BySession, who, q.Order, min(q.Limit, earlierRows))
	return l, context.Cause(ctx)
}

func (s *Service) busiestSessions(all map[proto.SessionID]load.Activity, who map[proto.SessionID]whereabout, order string, limit int) []control.SessionLoad {
	ids := slices.SortedFunc(maps.Keys(all), func(a, b proto.SessionID) int {
		return cmp.Or(load.Busier(all[a].Rates, all[b].Rates, order), cmp.Compare(a, b))
	})
	rows, v := []control.SessionLoad{}, s.Replica.Inspector().View
	for _, id := range ids[:min(len(ids), limit)] {
		w, isGlobal := who[id], view.Read(v, func() bool { return v.Tree().HasSession(id) })
		rows = append(rows, control.SessionLoad{
			Session: id.String(), Member: w.member, Address: w.address, Identities: w.identities,
			Ended: !isGlobal && !w.connected, IdleMs: all[id].Idle.Milliseconds(), Rates: all[id].Rates,
		})
	}
	return rows
}

func busiestClients(all map[proto.SessionID]load.Activity, who map[proto.SessionID]whereabout, q control.TopQuery) []control.ClientLoad {
	clients := map[[2]string]control.ClientLoad{}
	for id, a := range all {
		host, _, _ := net.SplitHostPort(who[id].address) // It is empty if the address is.
		key := [2]string{host, fmt.Sprintf("%q", who[id].identities)}
		c := clients[key]
		c.Host, c.Identities, c.Sessions = host, who[id].identities, c.Sessions+1
		c.Add(a.Rates)
		clients[key] = c
	}
	rows := slices.AppendSeq([]control.ClientLoad{}, maps.Values(clients))
	slices.SortFunc(rows, func(a, b control.ClientLoad) int {
		return cmp.Or(load.Busier(a.Rates, b.Rates, q.Order), cmp.Compare(a.Host, b.Host), slices.Compare(a.Identities, b.Identities))
	})
	return rows[:min(len(rows), q.Limit)]
}
