package datatree

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// This file adds ClickHouse Keeper's checks and writes to the model, and draws them.

var keeperWrites = []proto.OpCode{proto.OpRemoveRecursive, proto.OpCreateIfNotExists, proto.OpTryRemove}

func (m *model) has(path string) bool {
	_, ok := m.nodes[keyOf(path)]
	return ok && path != ""
}

func (m *model) allows(c Caller, path string, perms proto.Perms) bool {
	return byName{}.Allows(c.IDs, m.nodes[keyOf(path)].acl, perms)
}

func (m *model) createIfNotExists(h txn.Header, q *proto.Request, c Caller, e *effect) proto.Code {
	switch {
	case q.Mode < 0 || q.Mode > 4:
		return proto.BadArguments
	case c.Refusal != proto.OK:
		return c.Refusal
	case !strings.Contains(q.Path, "/") || strings.Contains(q.Path, "\x00"):
		return proto.BadArguments
	}
	switch parent, ok := m.nodes[keyOf(parentOf(q.Path))]; {
	case !ok:
		return proto.NoNode
	case !m.allows(c, parentOf(q.Path), proto.PermCreate):
		return proto.NoAuth
	case parent.stat.EphemeralOwner != 0:
		return proto.NoChildrenForEphemerals
	case q.Mode == 2 || q.Mode == 3:
		return proto.BadArguments
	case m.has(q.Path):
		return proto.OK
	}
	return m.create(h, q, c, e)
}

func (m *model) keeperStep(h txn.Header, q *proto.Request, c Caller, e *effect) proto.Code {
	switch {
	case !plainPath.MatchString(q.Path):
		return proto.BadArguments
	case q.Op == proto.OpCheckNotExists || q.Op == proto.OpCheckStat:
		return m.check(q, c)
	case newModel().has(q.Path):
		return proto.BadArguments
	case !m.has(parentOf(q.Path)) && parentOf(q.Path) != "":
		return proto.OK
	case !m.allows(c, parentOf(q.Path), proto.PermDelete):
		return proto.NoAuth
	case !m.has(q.Path):
		return proto.OK
	case q.Op == proto.OpTryRemove:
		m.delete(h, q, c, e)
		return proto.OK
	}
	all := m.childrenFirst(q.Path)
	switch {
	case m.allows(c, q.Path, proto.PermDelete) && len(all) > max(int(q.Limit), 1):
		return proto.NotEmpty
	case slices.ContainsFunc(all, func(path string) bool { return !m.allows(c, path, proto.PermDelete) }):
		return proto.NoAuth
	}
	for _, path := range all {
		m.remove(h, path, e)
		if path != q.Path { // The caller adds the last part.
			e.paths, e.stats = append(e.paths, path), append(e.stats, proto.Stat{})
		}
	}
	return proto.OK
}

func (m *model) childrenFirst(path string) (paths []string) {
	for _, name := range m.children(path) {
		paths = append(paths, m.childrenFirst(path+"/"+name)...)
	}
	return append(paths, path)
}

func (m *model) check(q *proto.Request, c Caller) proto.Code {
	switch {
	case !m.has(q.Path) && q.Op == proto.OpCheckStat:
		return proto.NoNode
	case !m.has(q.Path):
		return proto.OK
	case !m.allows(c, q.Path, proto.PermRead):
		return proto.NoAuth
	}
	stat := m.stat(keyOf(q.Path))
	sameVersion := q.Version == -1 || q.Version == stat.Version
	if q.Op == proto.OpCheckNotExists {
		return map[bool]proto.Code{true: proto.NodeExists}[sameVersion]
	}
	for i, wanted := range fieldsOf(q.Stat) {
		if !sameVersion || wanted.Int() != -1 && wanted.Int() != fieldsOf(&stat)[i].Int() {
			return proto.BadVersion
		}
	}
	return proto.OK
}

// drawKeeperRequest draws a request that is to come after the earlier items of a multi.
func (h *history) drawKeeperRequest(t *rapid.T, earlier []proto.Request, ops ...proto.OpCode) proto.Request {
	before := h.model
	defer func() { h.model = before }()
	h.model = before.clone()
	h.model.write(h.next, new(multi(earlier...)), h.origin)

	q := h.drawRequest(t, ops...)
	q.Limit = pick[uint32](t, "limit", 100, 1<<32-1, 100, 0, 1, 2, 3, 4, 6)
	if pick(t, "tidy", true, true, false) { // Otherwise few multis would succeed.
		q.ACL, q.Version, q.Mode = grant(proto.PermAll, "anyone"), -1, pick(t, "mode", proto.Persistent, proto.Persistent, proto.Ephemeral)
	}
	if q.Op == proto.OpCheckNotExists || q.Op == proto.OpRemoveRecursive {
		q.Path = h.drawPath(t, q.Op == proto.OpCheckNotExists || pick(t, "perhaps missing", false, false, true))
	}
	if len(earlier) > 0 && pick(t, "same path", false, false, true) {
		q.Path = pick(t, "item", earlier...).Path
	}
	if q.Op == proto.OpCheckStat {
		q.Stat = new(h.model.stat(keyOf(q.Path)))
		field := pick(t, "field", fieldsOf(q.Stat)...)
		field.SetInt(pick(t, "value", field.Int(), -1, field.Int()+1, field.Int()))
	}
	return q
}

func (h *history) drawKeeperMulti(t *rapid.T) proto.Request {
	q := multi()
	for range pick(t, "items", 3, 2, 5, 1) {
		q.Ops = append(q.Ops, h.drawKeeperRequest(t, q.Ops, proto.OpCreateIfNotExists, proto.OpRemoveRecursive, proto.OpCreate,
			proto.OpCheckStat, proto.OpCreateIfNotExists, proto.OpTryRemove, proto.OpCheckNotExists, proto.OpDelete, proto.OpSetData))
	}
	return q
}

// This is TestTreeAgreesWithModel with deeper trees, and with far more of Keeper's requests among the proposals.
func TestKeepersWritesAgreeWithModel(t *testing.T) {
	largest := 0
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		h.wideFrom = pick(t, "parents of a wide close", 1, manyParents)
		for range 25 {
			h.step(t)
			switch pick(t, "action", "grow", "multi", "alone", "grow", "read") {
			case "grow":
				for range 3 {
					h.write(create(h.drawPath(t, true), "", pick(t, "mode", proto.Persistent, proto.Persistent, proto.Ephemeral)))
				}
			case "multi":
				h.write(h.drawKeeperMulti(t))
			case "alone":
				h.write(h.drawKeeperRequest(t, nil, proto.OpRemoveRecursive))
				largest = max(largest, len(h.txns[len(h.txns)-1].Parts))
			case "read":
				q := h.drawKeeperRequest(t, nil, proto.OpCheckStat, proto.OpCheckNotExists)
				c := Caller{IDs: h.origin.IDs}
				equal(t, "result of a check alone", h.tree.Check(byName{}, c.IDs, &q), h.applied().keeperStep(h.next, &q, c, nil))
			}
			h.applyUntil(pick(t, "outstanding", 100, 100, 3, 0, 100, 8))
		}
		h.applyUntil(0)
		compare(t, h.tree, h.model)
		h.begin()
		equal(t, "futures and parents left", len(h.futures)+len(h.childIndex.byParent), 0)
	})
	if largest < 6 {
		t.Errorf("the largest removal took only %d znodes", largest)
	}
}
