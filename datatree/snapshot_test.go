package datatree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// fuzzyFile writes a snapshot as Apache does while writes go on. It takes the sessions and ACLs from
// the first state, and each znode from the state that moment returns when the walk reaches it.
func fuzzyFile(first *model, moment func(path string) *model) []byte {
	b := appendNumbers(nil, int32(len(first.sessions)))
	for _, id := range slices.Sorted(maps.Keys(first.sessions)) {
		b = appendNumbers(b, int64(id), first.sessions[id])
	}
	ids, table := map[string]int64{openACL: -1}, []byte{}
	idOf := func(n modelNode) int64 {
		encoded := string(proto.AppendACLs(nil, n.acl))
		if ids[encoded] == 0 {
			ids[encoded] = int64(len(ids))
			table = append(appendNumbers(table, ids[encoded]), encoded...)
		}
		return ids[encoded]
	}
	for _, path := range first.paths() {
		idOf(first.nodes[path])
	}
	b = append(appendNumbers(b, int32(len(ids)-1)), table...)

	var walk func(path string)
	walk = func(path string) {
		m := moment(path)
		if n, ok := m.nodes[path]; ok {
			b = appendNode(b, path, n, idOf(n))
			for _, name := range slices.Backward(m.children(path)) {
				walk(path + "/" + name)
			}
		}
	}
	walk("")
	return jute.AppendString(b, "/")
}

func exactFile(m *model) []byte { return fuzzyFile(m, func(string) *model { return m }) }

func appendNode(b []byte, path string, n modelNode, aclID int64) []byte {
	s := n.stat
	return appendNumbers(jute.AppendBuffer(jute.AppendString(b, path), n.data),
		aclID, int64(s.Czxid), int64(s.Mzxid), s.Ctime, s.Mtime, s.Version, n.creates, s.Aversion, n.storedOwner, int64(s.Pzxid))
}

func (h *history) replay(tree *Tree, from int) *Tree {
	for _, x := range h.txns[from:] {
		tree.Apply(x, &Outcome{})
	}
	return tree
}

func TestSnapshotsStayExactWhileWritesGoOn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		var snapshots []*Snapshot
		for range 3 {
			snapshots = append(snapshots, h.tree.Snapshot())
			for range pick(t, "steps", 10, 20, 1) {
				h.step(t)
			}
			h.applyUntil(0)
		}
		compare(t, h.tree, h.model)
		for _, s := range snapshots[1:] {
			tree := decode(t, encode(s), extended)
			equal(t, "digest of the snapshot", s.Digest, tree.Digest())
			compare(t, tree, h.states[s.Zxid])
			compare(t, h.replay(tree, int(s.Zxid)), h.model)
		}
	})
}

func TestFrozenViewsAreReadBesideApply(t *testing.T) {
	l := newLeader(t, New(Options{}))
	const children = 300 // Enough for a B-tree of several pages.
	name := func(i int) string { return fmt.Sprintf("/p/%d", i) }
	l.do(mkdir("/p"))
	for i := range children {
		l.do(mkdir(name(i)))
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	for round := range 10 {
		file, beside, after := encode(l.tree.Snapshot()), l.tree.Snapshot(), l.tree.Snapshot()
		readers.Go(func() {
			if !bytes.Equal(encode(beside), file) {
				t.Error("a snapshot changed")
			}
		})
		l.do(setData(name(children-1), name(round)))
		parent := l.node("/p")
		names, frozen := slices.Collect(parent.Children), parent.FreezeChildren()
		check := func() {
			if !slices.Equal(texts(frozen), names) {
				t.Error("a frozen listing changed")
			}
		}
		readers.Go(check)
		for i := round * 20; i < round*20+20; i++ {
			l.do(setData(name(i+1), "x"), setACL(name(i+1), grant(proto.PermAll+proto.Perms(i<<5), "anyone")),
				remove(name(i)), mkdir(name(i+children)))
		}
		check()
		equal(t, "the snapshot after the writes", encode(after), file)
	}
}

func TestFuzzySnapshotsConverge(t *testing.T) {
	lacking := 0
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		for range pick(t, "steps", 60, 30) {
			h.step(t)
		}
		for range 3 {
			start := rapid.IntRange(0, len(h.txns)).Draw(t, "start")
			now := start
			tree := decode(t, fuzzyFile(h.states[start], func(string) *model {
				now = min(now+pick(t, "writes meanwhile", 2, 0, 5, 1, 15), len(h.txns))
				return h.states[now]
			}), extended)
			if tree.Resolved() != nil {
				lacking++
			}
			compare(t, h.replay(tree, start), h.model)
		}
	})
	if lacking == 0 {
		t.Error("no snapshot lacked an ACL")
	}
}

// Each close lists only what it would if its session had very many ephemerals.
func TestFuzzySnapshotsConvergeWithShortLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		h.write(mkdir("/p"), mkdir("/q"))
		for range 60 {
			h.next.Session = pick[proto.SessionID](t, "session", 1, 1, 2)
			path := pick(t, "path", "/p/b", "/p/a", "/p/c", "/q/a", "/p/b/x")
			lock, data := create(path, "", proto.Ephemeral), fmt.Sprint(h.next.Zxid)
			h.write(pick(t, "request", lock, lock, lock, setData(path, data), closeSession(), mkdir(path), remove(path),
				setACL(path, grant(proto.PermAll+proto.Perms(h.next.Zxid<<5), "anyone"))))
		}
		for i, x := range h.txns {
			if x.Type == txn.CloseSession {
				all, edited := newLeader(t, decode(t, exactFile(h.states[i]), extended)).close(x.Zxid, x.Session)
				x.Paths = slices.Compact(slices.Sorted(slices.Values(append(edited, firstOfEachRun(all, maxBuffer)...))))
			}
		}
		for start := 0; start < len(h.txns); start += 4 {
			now := start
			tree := decode(t, fuzzyFile(h.states[start], func(string) *model {
				now = min(now+pick(t, "writes meanwhile", 2, 0, 5, 15), len(h.txns))
				return h.states[now]
			}), extended)
			compare(t, h.replay(tree, start), h.model)
		}
	})
}

func TestReplayRepairsAMissingACL(t *testing.T) {
	h := newHistory(t)
	private := mkdir("/made")
	private.ACL = grant(proto.PermAll, "ann")
	h.write(mkdir("/changed"), private, setACL("/changed", grant(proto.PermAll, "bob")))
	tree := decode(t, fuzzyFile(h.states[1], func(string) *model { return h.model }), extended)

	if err := tree.Resolved(); err == nil || !strings.HasPrefix(err.Error(), "2 znodes") {
		t.Fatalf("Resolved before replay: %v", err)
	}
	if n, _ := tree.Get("/made"); len(n.ACL()) != 0 {
		t.Fatalf("an unknown ACL allows %v", n.ACL())
	}
	compare(t, h.replay(tree, 1), h.model)
}

func TestReplayOverALaterIncarnation(t *testing.T) {
	h := newHistory(t)
	h.write(create("/a", "old", proto.Ephemeral), setData("/a", "older"), closeSession(), mkdir("/a"), mkdir("/a/b"))
	h.next.Session = 2
	h.write(create("/a/b/c", "", proto.Ephemeral))
	for start := range h.states {
		compare(t, h.replay(decode(t, fuzzyFile(h.states[start], func(string) *model { return h.model }), extended), start), h.model)
	}
}

func TestEncodingOfANewTree(t *testing.T) {
	open := modelNode{data: []byte{}}
	want := append(appendNumbers(nil, int32(0), int32(1), int64(1)), readOnlyACL...)
	want = appendNode(appendNode(want, "", open, -1), "/zookeeper", open, -1)
	want = appendNode(appendNode(want, configPath, newModel().nodes[configPath], 1), "/zookeeper/quota", open, -1)
	equal(t, "bytes", encode(New(Options{}).Snapshot()), jute.AppendString(want, "/"))
}

func TestDecodeAddsConfigAndReadsNoFurther(t *testing.T) {
	old := newModel()
	delete(old.nodes, configPath)
	r := bytes.NewReader(append(exactFile(old), "seal"...))
	compare(t, must(Decode(r, Options{}, maxBuffer)), newModel())
	equal(t, "bytes left", r.Len(), len("seal"))
}

func TestDecodeRefusesDamage(t *testing.T) {
	file := func(rootOwner int64, paths ...string) []byte {
		b := make([]byte, 8)
		for _, path := range paths {
			b = appendNode(b, path, modelNode{storedOwner: rootOwner}, -1)
		}
		return jute.AppendString(b, "/")
	}
	for cause, b := range map[string][]byte{
		"before the root":   file(0, "/a", ""),
		"parent is missing": file(0, "", "/a/b"),
		"occurs twice":      file(0, "", "/a", "/a"),
		"not a path":        file(0, "", "a"),
		"has an owner":      file(1, ""),
		"EOF":               file(0),
		"jute.maxbuffer":    file(0, "", "/"+strings.Repeat("a", 100)),
	} {
		if _, err := Decode(bytes.NewReader(b), Options{}, 100); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	for _, paths := range []string{"/p/a /p/a", "/p/b /p/a /p/b", "/p/a /p/a/x /p/a", "/p/b /q /p/a /p/b"} {
		b := file(0, append([]string{"", "/p"}, strings.Fields(paths)...)...)
		if _, err := Decode(bytes.NewReader(b), Options{}, 100); err == nil || !strings.Contains(err.Error(), "occurs twice") {
			t.Errorf("%s: got %v", paths, err)
		}
	}
	whole := exactFile(newModel())
	for length := range whole {
		if _, err := Decode(bytes.NewReader(whole[:length]), Options{}, 100); err == nil {
			t.Errorf("accepted %d of %d bytes", length, len(whole))
		}
	}
}

// A flakyWriter counts down with each write, and fails the write that finds it at zero.
type flakyWriter int

func (w *flakyWriter) Write(b []byte) (int, error) {
	*w--
	if *w == -1 {
		return 0, io.ErrShortWrite
	}
	return len(b), nil
}

func TestEncodeStopsAtAWriteError(t *testing.T) {
	l := newLeader(t, New(Options{}))
	large := strings.Repeat("x", snapshotChunk)
	l.do(create("/a", large, proto.Persistent), create("/a/b", large, proto.Persistent))
	for writes := range 3 {
		w := flakyWriter(writes)
		if err := l.tree.Snapshot().Encode(&w); !errors.Is(err, io.ErrShortWrite) || w != -1 {
			t.Errorf("write %d failed: got %v, and %d writes followed", writes, err, -1-w)
		}
	}
}
