package sim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// This file has the clients that use ClickHouse Keeper's writes. The ledger works out the txn of each such request from
// the txns that were committed before it, though most of those were only proposed when the leader judged it.

const featureFlags = "/keeper/feature_flags"

func discover() *call { return getData(featureFlags, false) }

func (c *client) discovered(r *jute.Reader) {
	c.conn.keeperWrites = proto.Features(binary.BigEndian.Uint16(r.Buffer()))&proto.WriteFeatures != 0
	if !c.conn.keeperWrites {
		c.world.reach("Keeper's writes not offered")
	}
}

func createIfNotExists(path, data string, mode proto.CreateMode) *call {
	k := create(path, data, mode)
	k.op = proto.OpCreateIfNotExists
	return k
}

func withNumber(op proto.OpCode, path string, number int32) *call {
	return &call{op: op, path: path, number: number, body: jute.AppendInt(jute.AppendString(nil, path), number)}
}

func removeRecursive(path string, limit int32) *call {
	return withNumber(proto.OpRemoveRecursive, path, limit)
}

func checkChildren(path string, children int32) *call {
	k := withNumber(proto.OpCheckStat, path, -1)
	k.number = children
	k.body = append(jute.AppendInt(append(k.body, bytes.Repeat([]byte{0xff}, 56)...), children), bytes.Repeat([]byte{0xff}, 8)...)
	return k
}

func (k *call) isKeepers() bool {
	return k.op.IsKeepers() || slices.ContainsFunc(k.items, (*call).isKeepers)
}

func (k *call) itemsOrSelf() []*call {
	if k.op == proto.OpMulti {
		return k.items
	}
	return []*call{k}
}

func (w *world) randomKeeperWrite(data string) *call {
	item := func(kinds int) *call {
		switch path := pick(w, paths); w.random.IntN(kinds) {
		case 0, 1, 2:
			return createIfNotExists(path, data, pick(w, []proto.CreateMode{proto.Persistent, proto.Persistent, proto.Ephemeral}))
		case 3:
			return removeRecursive(pick(w, []string{"/a", path}), pick(w, []int32{0, 2, 100}))
		case 4:
			return withNumber(proto.OpTryRemove, path, -1)
		case 5:
			return withNumber(proto.OpCheckNotExists, path, -1)
		case 6:
			return checkChildren(path, int32(w.random.IntN(2)))
		default:
			return remove(path)
		}
	}
	if w.chance(0.5) {
		return item(5)
	}
	items := []*call{item(7)}
	for range w.random.IntN(4) {
		items = append(items, item(8))
	}
	return multi(items...)
}

// fitsKeepers is fits for a txn that is no Error.
func (k *call) fitsKeepers(x *txn.Txn) bool {
	items := k.itemsOrSelf()
	switch {
	case x.Type != txn.Multi:
		return x.Path == k.path && (x.Type == txn.Create && string(x.Data) == k.data || x.Type == txn.Delete && k.op == proto.OpTryRemove)
	case x.Failure() != proto.OK:
		return len(x.Parts) == len(k.items)
	}
	return x.Parts[len(x.Parts)-1].Path == items[len(items)-1].path
}

// znodes says of each znode whether it is ephemeral.
type znodes map[string]bool

func (z znodes) below(top string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(z)), func(path string) bool { return !strings.HasPrefix(path, top+"/") })
}

// do carries out one item, and returns its parts. The workload's znodes are at most two deep.
func (z znodes) do(k *call) (parts []txn.Op, code proto.Code) {
	_, exists := z[k.path]
	parentIsEphemeral, hasParent := z[path.Dir(k.path)]
	children := z.below(k.path)
	switch op := k.op; {
	case op.IsCreate() && !hasParent, !exists && (op == proto.OpDelete || op == proto.OpCheckStat):
		return nil, proto.NoNode
	case op.IsCreate() && parentIsEphemeral:
		return nil, proto.NoChildrenForEphemerals
	case op.IsCreate() && !exists:
		z[k.path] = k.ephemeral
		return []txn.Op{{Type: txn.Create, Path: k.path}}, proto.OK
	case op == proto.OpCheckNotExists && exists:
		return nil, proto.NodeExists
	case op == proto.OpCheckStat && len(children) != int(k.number):
		return nil, proto.BadVersion
	case len(children) > 0 && (op == proto.OpDelete || op == proto.OpRemoveRecursive && len(children) >= int(k.number)):
		return nil, proto.NotEmpty
	case exists && (op == proto.OpDelete || op == proto.OpRemoveRecursive || op == proto.OpTryRemove && len(children) == 0):
		for _, gone := range append(children, k.path) {
			delete(z, gone)
			parts = append(parts, txn.Op{Type: txn.Delete, Path: gone})
		}
		return parts, proto.OK
	}
	return []txn.Op{{Type: txn.Check, Path: k.path}}, proto.OK
}

// txnOf returns the types, paths and codes of the txn that a request has to make.
func (z znodes) txnOf(k *call) txn.Op {
	want, items := txn.Op{Type: txn.Multi}, k.itemsOrSelf()
	for i, item := range items {
		parts, code := z.do(item)
		if code == proto.OK {
			want.Parts = append(want.Parts, parts...)
			continue
		}
		if k.op != proto.OpMulti {
			return txn.Op{Type: txn.Error, Err: code}
		}
		want.Parts = slices.Repeat([]txn.Op{{Type: txn.Error, Err: proto.RuntimeInconsistency}}, len(items))
		for j := range i {
			want.Parts[j] = txn.Op{Type: txn.Check, Path: items[j].path}
		}
		want.Parts[i].Err = code
		return want
	}
	if k.op != proto.OpMulti && k.op != proto.OpRemoveRecursive && want.Parts[0].Type != txn.Check {
		return want.Parts[0]
	}
	return want
}

func outline(op txn.Op) string {
	text := fmt.Sprintf("%d %s %d", op.Type, op.Path, op.Err)
	for _, part := range op.Parts {
		text += " [" + outline(part) + "]"
	}
	return text
}

// checkKeepersTxn takes a txn that is being committed, before the model has it.
func (l *ledger) checkKeepersTxn(w *world, k *call, x *txn.Txn) {
	if got, want := outline(x.Op), outline(maps.Clone(l.model.znodes).txnOf(k)); got != want {
		w.failf("%v is write %d of session %v, and is %s in place of %s", x.Zxid, k.xid, x.Session, got, want)
	}
	if k.op == proto.OpRemoveRecursive && len(x.Parts) > 1 {
		w.reach("subtree removed")
	}
}

// checkKeepersReply checks every byte of a reply's body, given the codes of the txn's parts.
func (c *client) checkKeepersReply(k *call, body []byte, txn author) {
	var want []byte
	for i, item := range k.itemsOrSelf() {
		switch {
		case k.code != proto.OK:
			continue
		case txn.failure != proto.OK:
			want = proto.AppendMultiError(want, txn.codes[i])
			continue
		case k.op == proto.OpMulti:
			want = proto.AppendMultiResult(want, item.op)
		}
		if item.op.IsCreate() {
			want = jute.AppendString(want, item.path)
		}
	}
	if k.op == proto.OpMulti && k.code == proto.OK {
		want = proto.AppendMultiEnd(want)
	}
	if !bytes.Equal(body, want) {
		c.world.failf("%v: write %d is answered with %x in place of %x", c, k.xid, body, want)
	}
	switch {
	case k.heldIn != 0 && k.zxid.Epoch() > k.heldIn:
		c.world.reach("Keeper's write sent again")
	case k.heldIn != 0:
		c.world.reach("Keeper's write held and answered")
	}
}
