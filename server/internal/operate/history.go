package operate

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/clients"
	"github.com/zabkeeper/zabkeeper/server/internal/history"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file tells what became of a znode, and exports a subtree as it once was.

const (
	askHistory = "history"
	askExport  = "export_as_of"

	// These bound an answer. Many strangers may each hold one while they are slow to read it.
	historyBytes, strangersHistoryBytes = 32 << 20, 1 << 20
)

// A historyQuestion carries the caller's identities, since the member that reads its files has to judge each change.
type historyQuestion struct {
	Query         control.HistoryQuery `json:"query"`
	IDs           [][2][]byte          `json:"ids"` // Each scheme and id is bytes, which JSON leaves as they are.
	Administrator bool                 `json:"administrator"`
	Through       proto.Zxid           `json:"through"`
}

// History returns the changes to a znode or a subtree that the caller may see.
func (s *Service) History(ctx context.Context, call *Call, q control.HistoryQuery) (h control.ZnodeHistory, err error) {
	if _, err := history.Parse(q); err != nil {
		return h, err
	}
	defer func() { s.audit(call, audit.Event{Operation: "history", Znode: q.Path}, err) }()
	question := historyQuestion{Query: q, Administrator: call.Caller.Administers()}
	for _, id := range call.Caller.IDs() {
		question.IDs = append(question.IDs, [2][]byte{[]byte(id.Scheme), []byte(id.ID)})
	}
	if !call.Caller.Served() {
		return h, control.Errorf(control.NoAuth, "the server requires an authentication that the caller lacks")
	}
	sources, err := s.sources(ctx, call)
	if err != nil {
		return h, err
	}
	question.Through = sources.committed
	if h, err = s.bestHistory(ctx, call, sources, question); err != nil {
		return h, err
	}
	if h.Unseen = sources.unseen; !sources.serving {
		h.Notes = append(h.Notes, fmt.Sprintf("No member that answered is serving, so there may be changes after %s.", h.Through))
	}
	if question.Administrator {
		s.addClients(ctx, &h)
	} else if len(h.Changes) > 0 {
		h.Notes = append(h.Notes, "Only an administrator sees addresses and identities. "+becomeAdministrator+".")
	}
	return h, nil
}

// bestHistory asks the member whose files begin first. If they turn out to have a gap, it asks the next too.
func (s *Service) bestHistory(ctx context.Context, call *Call, from sources, q historyQuestion) (control.ZnodeHistory, error) {
	var best *control.ZnodeHistory
	var failure error
	for _, m := range from.members {
		if best != nil && (best.Reach != control.ReachFiles || m.Result.Oldest+1 >= reachOf(best)) {
			break
		}
		h, err := ask(ctx, s, &Call{progress: call.progress}, m.ID, askHistory, s.searchFiles, q)
		switch refusal, _ := errors.AsType[*control.Error](err); {
		case ctx.Err() != nil, refusal != nil && refusal.Code == control.NoAuth:
			return h, errors.Join(err, ctx.Err())
		case err != nil:
			failure = errors.Join(failure, fmt.Errorf("server %d: %w", m.ID, err))
		case best == nil || h.Reach != control.ReachFiles || reachOf(&h) < reachOf(best):
			best = &h
		}
	}
	if best == nil {
		return control.ZnodeHistory{}, failure
	}
	return *best, nil
}

// reachOf returns the first txn that was searched.
func reachOf(h *control.ZnodeHistory) proto.Zxid {
	if h.From.Zxid == "" {
		return proto.Zxid(fromHex(h.Through)) + 1
	}
	return proto.Zxid(fromHex(h.From.Zxid))
}

// fromHex reads a zxid or a session id that a member has written.
func fromHex(text string) int64 {
	n, _ := strconv.ParseUint(text, 0, 64)
	return int64(n)
}

func (s *Service) searchFiles(ctx context.Context, call *Call, question historyQuestion) (h control.ZnodeHistory, err error) {
	q, err := history.Parse(question.Query)
	if err != nil {
		return h, err
	}
	var ids []proto.ID
	for _, id := range question.IDs {
		ids = append(ids, proto.ID{Scheme: string(id[0]), ID: string(id[1])})
	}
	caller := s.Replica.Inspector().CallerWith(ids)
	if acl, exists := caller.CurrentACL(question.Query.Path); exists && !caller.Allows(acl, proto.PermRead) {
		return h, control.Errorf(control.NoAuth, "%v: the history of a znode is only for those who may read it", inspect.ErrNoAuth)
	}
	room := strangersHistoryBytes
	if question.Administrator {
		room = historyBytes
	}
	err = s.withFiles(ctx, call, question.Administrator, question.Through, func(files *history.Files, through proto.Zxid) (err error) {
		h, err = files.Search(q, caller, through, room)
		return err
	})
	h.Server = int64(s.Config.ID)
	return h, err
}

// addClients says who made each change, as far as any member has a record of that.
func (s *Service) addClients(ctx context.Context, h *control.ZnodeHistory) {
	moments := make([]clients.Moment, len(h.Changes))
	for i, c := range h.Changes {
		moments[i] = clients.Moment{Session: proto.SessionID(fromHex(c.Session)), Zxid: proto.Zxid(fromHex(c.Zxid)), Time: c.Time}
	}
	found, unseen := s.Clients(ctx, moments)
	// Apache records no connection. Nor does a member that was killed, or replaced by Apache, tell that its own have ended.
	besideApache := slices.ContainsFunc(unseen, func(u control.Unseen) bool { return u.Lacks })
	for i, client := range found {
		if c := &h.Changes[i]; client != nil && c.Session != "" {
			c.Address, c.Identities, c.Member = client.Address, client.Identities, &client.Member
			c.LastKnown = client.Disconnected || besideApache && isUnseen(unseen, quorum.ServerID(client.Member))
		}
	}
	if slices.ContainsFunc(h.Changes, func(c control.Change) bool { return c.LastKnown }) {
		h.Notes = append(h.Notes, "An address in brackets is that of the last known connection. The session may have lost it, or moved to Apache, before the change.")
	}
	if slices.ContainsFunc(h.Changes, func(c control.Change) bool { return c.Session != "" && c.Member == nil }) {
		h.Notes = append(h.Notes, "No member has a record of the sessions without an address. They were on Apache, or are too old.")
	}
}

type exportQuestion struct {
	Query   control.ExportQuery `json:"query"`
	Through proto.Zxid          `json:"through"`
}

// exportAsOf does not judge each znode, since an export with holes would pass for a whole one.
func (s *Service) exportAsOf(ctx context.Context, call *Call, q control.ExportQuery) (done control.Exported, err error) {
	defer func() { s.audit(call, audit.Event{Operation: "export", Znode: q.Path}, err) }()
	if err := call.RequireAdministrator("export the past from a running server"); err != nil {
		return done, err
	}
	if !call.Caller.Allows(nil, proto.PermRead) {
		return done, control.Errorf(control.NoAuth, "only the super user may export the past from a running server, since that ignores ACLs; use --from")
	}
	sources, err := s.sources(ctx, call)
	if err != nil {
		return done, err
	}
	for _, m := range sources.members {
		sent := &sentWriter{Writer: call.Data}
		done, err = ask(ctx, s, &Call{Data: sent, progress: call.progress}, m.ID, askExport, s.exportFiles, exportQuestion{q, sources.committed})
		if refusal, _ := errors.AsType[*control.Error](err); err == nil || sent.any || ctx.Err() != nil || refusal != nil && refusal.Code == control.NoNode {
			break
		}
	}
	return done, err
}

// A sentWriter remembers whether it was written to.
type sentWriter struct {
	io.Writer
	any bool
}

func (w *sentWriter) Write(b []byte) (int, error) {
	w.any = true
	return w.Writer.Write(b)
}

func (s *Service) exportFiles(ctx context.Context, call *Call, q exportQuestion) (done control.Exported, err error) {
	out := bufio.NewWriterSize(call.Data, dataChunk)
	lines := json.NewEncoder(out)
	err = s.withFiles(ctx, call, true, q.Through, func(files *history.Files, through proto.Zxid) error {
		zxid, err := files.Export(q.Query, through, func(n *control.PastZnode) error { return lines.Encode(n) })
		done = control.Exported{Server: int64(s.Config.ID), Zxid: zxid.String()}
		return err
	})
	if err != nil {
		return done, err
	}
	return done, out.Flush()
}
