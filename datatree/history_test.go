package datatree

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

var extended = Options{ExtendedTypes: true}

// A history gives the same writes to a leader and to the model. The txn
// txns[i] has the zxid i+1, and leads from states[i] to states[i+1].
type history struct {
	*leader
	model   *model
	txns    []*txn.Txn
	effects []effect
	states  []*model
}

func newHistory(t failer) *history {
	return &history{leader: newLeader(t, New(extended)), model: newModel(), states: []*model{newModel()}}
}

func (h *history) record(x *txn.Txn, e effect) {
	h.txns, h.effects, h.states = append(h.txns, x), append(h.effects, e), append(h.states, h.model.clone())
}

func (h *history) write(requests ...proto.Request) {
	for _, q := range requests {
		want := h.model.write(h.next, &q, h.origin)
		x := h.prepare(q)
		equal(h.t, "result", x.Failure(), want.code)
		if x.Type == txn.CloseSession {
			// Even an empty list must be there, or Apache would read the digest as the list.
			equal(h.t, "closeSession has a list", x.Paths != nil, h.policy.ListEphemerals)
		}
		for i, path := range want.paths {
			got := x.Path
			if x.Type == txn.Multi {
				got = x.Parts[i].Path
			}
			equal(h.t, "path", got, path)
		}
		if q.Op == proto.OpMulti && want.code != proto.OK {
			codes := make([]proto.Code, want.failed, len(q.Ops))
			codes = slices.Concat(codes, []proto.Code{want.code}, slices.Repeat([]proto.Code{-2}, len(q.Ops)-want.failed-1))
			equal(h.t, "parts of a failed multi", len(x.Parts), len(codes))
			for i, code := range codes {
				equal(h.t, "result of a part", x.Parts[i].Err, code)
			}
		}
		h.record(x, want)
	}
}

// applyUntil applies proposals until at most that many are outstanding.
func (h *history) applyUntil(outstanding int) {
	for len(h.pending) > outstanding {
		h.apply()
		want := h.effects[h.tree.Zxid()-1]
		equal(h.t, "Stats", append([]proto.Stat(nil), h.out.Stats...), want.stats)
		equal(h.t, "events", append([]Event(nil), h.out.Events...), want.events)
		equal(h.t, "digest", h.tree.Digest(), h.applied().digest())
	}
}

func (h *history) applied() *model { return h.states[h.tree.Zxid()] }

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

// drawPath prefers paths that exist or could be created next. It uses few names, so that znodes are
// often deleted and created again.
func (h *history) drawPath(t *rapid.T, isNew bool) string {
	if pick(t, "odd path", false, false, false, false, false, false, false, false, false, true) {
		return pick(t, "path", "/", "", "a", "a/b", "/a/", "//a", "/a//b", "/a/..", "/a\x00", "/a/\x01", "/b/a", "/no/x", "/zookeeper", configPath)
	}
	paths := slices.DeleteFunc(h.model.paths(), func(path string) bool { return strings.HasPrefix(path, "/zookeeper") })
	if isNew || len(paths) == 1 {
		return pick(t, "parent", paths...) + pick(t, "name", "/a", "/b", "/ab")
	}
	return pick(t, "path", append(paths[1:], "/")...)
}

func (h *history) drawRequest(t *rapid.T, ops ...proto.OpCode) proto.Request {
	open := grant(proto.PermAll, "anyone")
	q := proto.Request{Op: pick(t, "op", ops...), TTL: -1}
	q.Path = h.drawPath(t, q.Op.IsCreate())
	q.Data = pick(t, "data", nil, []byte{}, []byte("x"), []byte("longer"), make([]byte, maxInline))
	q.ACL = pick(t, "acl", open, open, open, grant(proto.PermAll, "ann"), grant(proto.PermAll&^proto.PermWrite, "anyone"),
		append(grant(proto.PermRead, "anyone"), grant(proto.PermAll, "bob")...), open, nil)
	q.Version = pick[int32](t, "version", -1, -1, 0, -1, 1)
	q.Mode = pick[proto.CreateMode](t, "mode", 0, 1, 0, 3, 0, 2, 1, 0, 4, 5, 7)
	if q.Op == proto.OpCreateTTL {
		q.Mode = pick[proto.CreateMode](t, "mode", 5, 5, 6, 5, 0)
		q.TTL = pick[int64](t, "ttl", 1, 5, 1<<40-1, 5, 0, 1<<40)
	}
	return q
}

// step proposes something at random.
func (h *history) step(t *rapid.T) {
	h.next.Time += pick[int64](t, "delay", 1, 0, 4)
	h.next.Session = pick[proto.SessionID](t, "session", 1, 2, -1<<60)
	h.origin = pick(t, "caller", Caller{IDs: []proto.ID{user("ann"), user("bob")}}, Caller{IDs: []proto.ID{user("ann")}}, Caller{})
	parts := []proto.OpCode{proto.OpCreate, proto.OpDelete, proto.OpCreate2, proto.OpSetData, proto.OpCreateContainer, proto.OpCreateTTL}
	switch pick(t, "action", "write", "write", "multi", "write", "close", "write", "reap", "write", "multi", "open", "write", "quota", "expired",
		"keeper", "keeper multi") {
	case "write":
		h.write(h.drawRequest(t, append(parts, proto.OpDelete, proto.OpSetACL)...))
	case "multi":
		q := multi()
		for range pick(t, "parts", 2, 3, 1, 4, 0) {
			part := h.drawRequest(t, append(parts, proto.OpCheck)...)
			if len(q.Ops) > 0 && pick(t, "same path", false, true) {
				part.Path = q.Ops[0].Path
			}
			q.Ops = append(q.Ops, part)
		}
		h.write(q)
	case "keeper":
		h.write(h.drawKeeperRequest(t, nil, keeperWrites...))
	case "keeper multi":
		h.write(h.drawKeeperMulti(t))
	case "close":
		h.write(closeSession())
	case "open":
		timeout := 4000 + int32(h.next.Time)
		h.model.sessions[h.next.Session] = timeout
		h.record(h.propose(h.CreateSession(h.next, timeout)), effect{stats: []proto.Stat{{}}})
	case "reap":
		h.reap()
	case "quota":
		h.write(multi(quota(pick(t, "limited", "/a", "/b"), "count=1,bytes=1")...))
	case "expired":
		h.origin.Refusal = proto.SessionExpired
		h.write(h.drawRequest(t, append(parts, keeperWrites...)...))
	}
}

func (h *history) reap() {
	for _, path := range h.model.paths() {
		header := h.next
		encoded := h.Reap(header, path, at(header.Time), 0)
		equal(h.t, path+" is reaped", encoded != nil, h.model.isOverdue(path, header.Time))
		if encoded != nil {
			e := effect{stats: []proto.Stat{{}}}
			h.model.remove(header, path, &e)
			h.record(h.propose(encoded), e)
		}
	}
}

func TestTreeAgreesWithModel(t *testing.T) {
	reached := map[proto.Code]int{}
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		h.policy.ListEphemerals = pick(t, "list ephemerals", true, false)
		h.wideFrom = pick(t, "parents of a wide close", 1, manyParents)
		for range pick(t, "steps", 60, 30, 10) {
			h.step(t)
			h.applyUntil(pick(t, "outstanding", 100, 100, 3, 0, 100, 1, 8))
			if pick(t, "compare", false, false, false, true) {
				compare(t, h.tree, h.applied())
			}
		}
		h.applyUntil(0)
		compare(t, h.tree, h.model)
		h.begin()
		equal(t, "futures, changes and owners left", []int{len(h.futures), len(h.changes), len(h.created), len(h.closed), len(h.wide.paths)}, make([]int, 5))
		for _, e := range h.effects {
			reached[e.code]++
		}
	})
	for _, code := range []proto.Code{0, -8, -101, -102, -103, -108, -110, -111, -112, -114} {
		if reached[code] == 0 {
			t.Errorf("no write ended in %d; reached %v", code, reached)
		}
	}
}
