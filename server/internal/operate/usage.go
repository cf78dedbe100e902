package operate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
)

// This file answers `zabkeeper du`. The tree is the same on every member, so this one measures its own. Watches are on
// the member of their client, and are too many to send. So the rows are chosen first, and every member then counts
// its watches for those rows.

// maxRowPath is the longest path that gets a row, so that the size of an answer is bounded.
const maxRowPath = 4096

// Usage tells what a subtree holds, as far as the caller may see.
func (s *Service) Usage(ctx context.Context, call *Call, q control.UsageQuery) (control.Usage, error) {
	q.Path, q.Order, q.Limit = cmp.Or(q.Path, "/"), cmp.Or(q.Order, control.ByBytes), cmp.Or(q.Limit, control.DefaultRows)
	u := control.Usage{Administrator: call.Caller.Administers(), Sessions: []control.SessionUsage{}}
	if err := checkQuery(q.Path, q.Depth, q.Limit, q.Order, control.UsageOrders()); err != nil {
		return u, err
	}
	u.Stale = !s.catchUp(ctx)
	done, err := s.usageTurns.take(ctx, u.Administrator)
	if err != nil {
		return u, err
	}
	defer done()

	holdings := map[proto.SessionID]control.Holding{}
	if q.Order == control.ByWatches {
		u.Subtrees, err = s.watchedSubtrees(ctx, call, q, holdings)
	} else {
		largest := control.Largest{Order: q.Order, Limit: q.Limit}
		err = measure(ctx, call, q, holdings, largest.Offer)
		u.Subtrees = largest.Rows()
	}
	if err != nil {
		return u, doubtMissing(err, u.Stale)
	}
	u.Unseen = s.addWatches(ctx, call, q.Path, u.Subtrees, holdings)
	u.Subtrees = finalRows(u.Subtrees, q)

	s.auditLook(call, "du", q.Path)
	holders := control.LargestHolders(holdings, q.Limit)
	who := s.whereabouts(ctx, u.Administrator, holders)
	for _, id := range holders {
		u.Sessions = append(u.Sessions, control.SessionUsage{
			Session: id.String(), Member: who[id].member, Address: who[id].address, Identities: who[id].identities,
			Ephemerals: holdings[id].Ephemerals, Watches: holdings[id].Watches,
		})
	}
	return u, context.Cause(ctx)
}

// finalRows ranks the rows again, now that they have their watches. It drops those that have none of what is asked for.
func finalRows(rows []control.SubtreeUsage, q control.UsageQuery) []control.SubtreeUsage {
	largest := control.Largest{Order: q.Order, Limit: q.Limit}
	for _, row := range rows {
		if row.By(q.Order) > 0 || row.Path == q.Path {
			largest.Offer([]byte(row.Path), row)
		}
	}
	return largest.Rows()
}

// measure offers each subtree that could be a row, and adds the ephemerals to their owners' holdings.
func measure(
	ctx context.Context, call *Call, q control.UsageQuery, holdings map[proto.SessionID]control.Holding, offer func([]byte, control.SubtreeUsage),
) error {
	var total int64
	err := call.Caller.Measure(q.Path, datatree.Measurer{
		Depth: q.Depth,
		Subtree: func(path []byte, size datatree.Size) {
			if len(path) <= max(maxRowPath, len(q.Path)) {
				offer(path, control.SubtreeUsage{Znodes: size.Znodes, Bytes: size.Bytes, Ephemerals: size.Ephemerals})
			}
		},
		Ephemeral: func(owner proto.SessionID) {
			holdings[owner] = control.Holding{Ephemerals: holdings[owner].Ephemerals + 1}
		},
		Progress: func(znodes int64) bool {
			call.Progress(control.Progress{Stage: "znodes", Done: znodes, Total: total})
			return ctx.Err() == nil
		},
	}, func(znodes int) { total = int64(znodes) })
	return cmp.Or(refusalAt(q.Path, err), context.Cause(ctx))
}

// refusalAt gives an error of package inspect its path and its code.
func refusalAt(path string, err error) error {
	switch {
	case errors.Is(err, inspect.ErrNoAuth):
		return control.Errorf(control.NoAuth, "%s: permission denied; it takes the read permission on the znode and its ancestors", path)
	case errors.Is(err, inspect.ErrNoNode):
		return control.Errorf(control.NoNode, "%s: node does not exist", path)
	}
	return err
}

// watchedSubtrees returns the subtrees that may have the most watches, with all but their watches.
func (s *Service) watchedSubtrees(
	ctx context.Context, call *Call, q control.UsageQuery, holdings map[proto.SessionID]control.Holding,
) ([]control.SubtreeUsage, error) {
	call.Progress(control.Progress{Stage: "watches"})
	answers, _ := askAll(ctx, s, askMostWatched, s.mostWatched, q) // The count that follows names the unseen members.
	estimates, sight := map[string]int64{}, sightOf(call.Caller)
	for _, a := range answers {
		for path, watches := range a.Result {
			estimates[path] += watches
		}
	}
	maps.DeleteFunc(estimates, func(path string, _ int64) bool { return !load.Within(path, q.Path) || !sight.sees(path) })
	rows := map[string]control.SubtreeUsage{q.Path: {Path: q.Path}}
	for _, path := range mostOf(estimates, spareRows+2*q.Limit) {
		rows[path] = control.SubtreeUsage{Path: path}
	}
	err := measure(ctx, call, q, holdings, func(path []byte, size control.SubtreeUsage) {
		if row, wanted := rows[string(path)]; wanted {
			row.Add(size)
			rows[row.Path] = row
		}
	})
	return slices.Collect(maps.Values(rows)), err
}

// addWatches adds the watches of all members to the rows and the holdings.
func (s *Service) addWatches(
	ctx context.Context, call *Call, top string, rows []control.SubtreeUsage, holdings map[proto.SessionID]control.Holding,
) []control.Unseen {
	call.Progress(control.Progress{Stage: "watches"})
	q := watchesQuery{Top: top}
	for _, row := range rows {
		q.Subtrees, q.Longest = append(q.Subtrees, pathHash(0).add(row.Path)), max(q.Longest, len(row.Path))
	}
	answers, unseen := askAll(ctx, s, askWatches, s.countWatches, q)
	for _, a := range answers {
		for i := range rows {
			rows[i].Watches += a.Result.BySubtree[q.Subtrees[i]]
		}
		for id, watches := range a.Result.BySession {
			holdings[id] = control.Holding{Ephemerals: holdings[id].Ephemerals, Watches: holdings[id].Watches + watches}
		}
	}
	return unseen
}
