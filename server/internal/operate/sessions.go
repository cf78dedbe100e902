package operate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/clients"
)

// This file lists the sessions. The tree has the global ones, and each member knows its own clients and local sessions.

const askSessions = "sessions"

// A servedSession is connected to a member, or is one of its local sessions. Its names are short, since there may be very many.
type servedSession struct {
	ID        proto.SessionID `json:"s"`
	TimeoutMs int32           `json:"t"`
	Watches   int             `json:"w,omitempty"`
	Connected bool            `json:"c,omitempty"`
	Local     bool            `json:"l,omitempty"`
}

// servedSessions lists only the given session, unless that is 0.
func (s *Service) servedSessions(ctx context.Context, _ *Call, only proto.SessionID) (served []servedSession, err error) {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	local, err := fromReplica(ctx, s, s.Replica.LocalSessions)
	if err != nil {
		return nil, err
	}
	watches := map[proto.SessionID]int{}
	s.Replica.Frontend().AllWatches(func(id proto.SessionID, _ string, n int) bool {
		watches[id] += n
		return ctx.Err() == nil
	})
	for _, c := range s.Port.Connections() {
		if _, isLocal := local[c.Session]; c.Session != 0 {
			served = append(served, servedSession{c.Session, int32(c.Timeout.Milliseconds()), watches[c.Session], true, isLocal})
			delete(local, c.Session)
		}
	}
	for id, timeout := range local {
		served = append(served, servedSession{ID: id, TimeoutMs: timeout, Local: true})
	}
	return slices.DeleteFunc(served, func(s servedSession) bool { return only != 0 && s.ID != only }), ctx.Err()
}

// fromReplica returns what ask does on the replica's goroutine.
func fromReplica[T any](ctx context.Context, s *Service, ask func() T) (answer T, err error) {
	answered := make(chan T, 1)
	if err := s.Server.Call(ctx, func() { answered <- ask() }); err != nil {
		return answer, err
	}
	return <-answered, nil
}

func (s *Service) sessions(ctx context.Context, call *Call, _ struct{}) (list control.SessionList, err error) {
	defer func() { s.audit(call, audit.Event{Operation: "sessionList"}, err) }()
	if err := call.RequireAdministrator("list the sessions"); err != nil {
		return list, err
	}
	return s.listSessions(ctx, 0), context.Cause(ctx)
}

// listSessions lists only the given session, unless that is 0.
func (s *Service) listSessions(ctx context.Context, only proto.SessionID) control.SessionList {
	stale := !s.catchUp(ctx)
	answers, unseen := askAll(ctx, s, askSessions, s.servedSessions, only)
	known := map[proto.SessionID]servedSession{}
	for id, timeout := range s.Replica.Inspector().Sessions() {
		if only == 0 || id == only {
			known[id] = servedSession{ID: id, TimeoutMs: timeout}
		}
	}
	for _, a := range answers {
		for _, served := range a.Result {
			known[served.ID] = served
		}
	}
	ids := slices.SortedFunc(maps.Keys(known), func(a, b proto.SessionID) int { return cmp.Compare(uint64(a), uint64(b)) })
	moments := make([]clients.Moment, len(ids))
	for i, id := range ids {
		moments[i].Session = id
	}
	found, unseen := s.findClients(ctx, moments, unseen)
	ephemerals, now := s.Replica.Inspector().CountEphemerals(ids), time.Now()

	list := control.SessionList{Sessions: make([]control.LiveSession, len(ids)), Stale: stale, Unseen: unseen}
	for i, id := range ids {
		served := known[id]
		row := control.LiveSession{
			Session: id.String(), State: control.Disconnected, Local: served.Local, TimeoutMs: int64(served.TimeoutMs),
			Ephemerals: &ephemerals[i], Watches: &served.Watches, Client: found[i],
		}
		if served.Connected {
			row.State = control.Connected
		} else if !served.Local && len(unseen) > 0 {
			row.State, row.Watches = control.Unlocated, nil
		}
		if row.Client != nil && !row.Client.Opened.IsZero() {
			row.AgeMs = new(max(0, now.Sub(row.Client.Opened).Milliseconds()))
		}
		list.Sessions[i] = row
	}
	return list
}
