package datatree

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// sample is a history with every kind of znode and of txn.
func sample(t failer) *history {
	h := newHistory(t)
	h.write(mkdir("/a"), multi(quota("/a", "countHardLimit=4")...), create("/a/e", "data", proto.Ephemeral), closeSession(),
		create("/a/e", "data", proto.Ephemeral), create("/c", "", proto.Container), createTTL("/t", 1), mkdir("/c/x"), remove("/c/x"),
		setData("/", "root"), setACL("/t", grant(proto.PermRead, "ann")), mkdir("/a"), multi(mkdir("/b"), remove("/no")))
	h.applyUntil(0)
	return h
}

// exercise does everything to a tree that a server would do.
func exercise(t *testing.T, tree *Tree) {
	p := NewPreparer(tree, Policy{Authorizer: byName{}, MaxTxnBytes: maxBuffer, ListEphemerals: true, OnQuotaExcess: func(QuotaExcess) {}})
	tree.SetZxid(100)
	l := &leader{Preparer: p, t: t, next: txn.Header{Session: 1, Zxid: 101, Time: 1 << 50}}
	for _, path := range l.overdue(at(l.next.Time), 1) {
		l.reapAt(l.next.Time, path)
	}
	for _, q := range []proto.Request{mkdir("/a/new"), setData("/a", "x"), remove("/a/new"), closeSession()} {
		l.prepare(q)
	}
	for l.next.Session = range tree.ephemerals {
		l.prepare(closeSession())
	}
	l.settle()
	loaded := decode(t, encode(tree.Snapshot()), extended)
	if tree.find(systemPath).exists() { // Otherwise loading has put the system znodes back.
		equal(t, "digest from scratch", tree.Digest(), loaded.Digest())
	}
}

func FuzzDecode(f *testing.F) {
	h := sample(f)
	f.Add(exactFile(newModel()))
	f.Add(encode(h.tree.Snapshot()))
	f.Add(fuzzyFile(h.states[0], func(string) *model { return h.model }))
	f.Add([]byte("\x7f\xff\xff\xff"))
	f.Add([]byte("\x00\x00\x00\x00\x7f\xff\xff\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f\xff\xff\xff\x00\x00\x00\x01\x10\x00\x00\x00"))
	f.Add(jute.AppendString(appendNode(make([]byte, 8), "", modelNode{storedOwner: 1}, -1), "/"))
	f.Fuzz(func(t *testing.T, b []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		tree, err := Decode(bytes.NewReader(b), extended, 1<<30)
		runtime.ReadMemStats(&after)
		if n := after.TotalAlloc - before.TotalAlloc; n > uint64(1<<20+100*len(b)) {
			t.Fatalf("%d bytes took %d of memory", len(b), n)
		}
		if err == nil {
			exercise(t, tree)
		}
	})
}

func FuzzApply(f *testing.F) {
	h := sample(f)
	for _, x := range h.txns {
		f.Add(x.Append(nil))
	}
	for _, path := range []string{"/", "//", "/a/", "/zookeeper", "/zookeeper/quota/a"} {
		for _, op := range []txn.Type{txn.Create, txn.Delete, txn.SetData, txn.SetACL} {
			f.Add((&txn.Txn{Op: txn.Op{Type: op, Path: path, ACL: []byte(openACL)}}).Append(nil))
		}
	}
	file := encode(h.tree.Snapshot())
	f.Fuzz(func(t *testing.T, b []byte) {
		var x txn.Txn
		if x.Decode(b) == nil {
			tree := decode(t, file, extended)
			tree.Apply(&x, &Outcome{})
			exercise(t, tree)
		}
	})
}

func FuzzPrepare(f *testing.F) {
	path, data := jute.AppendString(nil, "/a/e"), jute.AppendString(nil, "data")
	creation := appendNumbers(bytes.Join([][]byte{jute.AppendString(nil, "/a/n"), data, []byte(openACL)}, nil), int32(6), int64(10))
	for _, op := range []proto.OpCode{proto.OpCreate, proto.OpCreateContainer, proto.OpCreateTTL, proto.OpCreateIfNotExists} {
		f.Add(int16(op), creation)
	}
	f.Add(int16(proto.OpDelete), appendNumbers(bytes.Clone(path), int32(0)))
	f.Add(int16(proto.OpSetData), appendNumbers(append(bytes.Clone(path), data...), int32(0)))
	f.Add(int16(proto.OpSetACL), appendNumbers(append(bytes.Clone(path), readOnlyACL...), int32(0)))
	parts := append(proto.AppendMultiResult(nil, proto.OpCreateTTL), creation...)
	parts = appendNumbers(append(proto.AppendMultiResult(parts, proto.OpDelete), path...), int32(-1))
	f.Add(int16(proto.OpMulti), proto.AppendMultiEnd(bytes.Clone(parts)))
	for _, op := range []proto.OpCode{proto.OpCheckNotExists, proto.OpTryRemove, proto.OpRemoveRecursive} {
		body := appendNumbers(jute.AppendString(nil, "/a"), int32(9))
		f.Add(int16(op), body)
		parts = append(proto.AppendMultiResult(parts, op), body...)
	}
	parts = new(anyStat()).Append(appendNumbers(jute.AppendString(proto.AppendMultiResult(parts, proto.OpCheckStat), "/c"), int32(-1)))
	f.Add(int16(proto.OpMulti), proto.AppendMultiEnd(parts))

	file := encode(sample(f).tree.Snapshot())
	f.Fuzz(func(t *testing.T, op int16, body []byte) {
		var q proto.Request
		if q.DecodeWith(proto.WriteFeatures, proto.OpCode(op), body) != nil || !q.Op.IsWrite() || q.Op == proto.OpReconfig {
			return
		}
		tree := decode(t, file, extended)
		tree.SetZxid(50)
		tree.EagerCheck(byName{}, nil, &q)
		l := newLeader(t, tree)
		l.prepare(q)
		l.prepare(q)
		l.settle()
		exercise(t, tree)
	})
}
