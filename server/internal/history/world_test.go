package history

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

const filesDir = "/data/version-2"

var (
	alice = proto.ID{Scheme: "digest", ID: "alice:hash"}
	super = proto.ID{Scheme: "super"}
	other = proto.ID{Scheme: "digest", ID: "other:hash"}

	open     = encodeACL(proto.ACL{Perms: 31, ID: proto.ID{Scheme: "world", ID: "anyone"}})
	alices   = encodeACL(proto.ACL{Perms: 31, ID: alice})
	readable = encodeACL(proto.ACL{Perms: 31, ID: alice}, proto.ACL{Perms: proto.PermRead, ID: proto.ID{Scheme: "world", ID: "anyone"}})
)

func encodeACL(acl ...proto.ACL) []byte {
	b := jute.AppendInt(nil, int32(len(acl)))
	for _, e := range acl {
		b = jute.AppendString(jute.AppendString(jute.AppendInt(b, e.Perms), e.ID.Scheme), e.ID.ID)
	}
	return b
}

// A world is a tree, and the files that a server would have written for it.
type world struct {
	t     *testing.T
	disk  *memfs.Disk
	store *store.Store
	tree  *datatree.Tree
	last  proto.Zxid
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, disk: memfs.New(), tree: datatree.New(datatree.Options{ExtendedTypes: true})}
	var err error
	w.store, err = store.Open(w.disk, store.Options{DataDir: "/data", AutoCreateDirs: true, AutoCreateDB: true})
	w.check(err)
	_, err = w.store.Load(replicated.NewLoader(replicated.Options{}))
	w.check(err)
	w.snapshot(0)
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// snapshot writes the tree as it is now. It is a fuzzy one if its name is an earlier zxid.
func (w *world) snapshot(name proto.Zxid) {
	pending, err := w.store.WriteSnapshot(store.SnapshotInfo{Zxid: name, End: w.last}, w.tree.Snapshot().Encode)
	w.check(err)
	w.check(w.store.Publish(pending))
	w.check(w.store.Roll())
}

// log appends a txn that the tree does not get. Its time is its zxid's counter, in seconds.
func (w *world) log(session proto.SessionID, op txn.Op) *txn.Txn {
	w.last++
	x := &txn.Txn{Header: txn.Header{Session: session, Cxid: 1, Zxid: w.last, Time: 1000 * int64(w.last.Counter())}, Op: op}
	w.check(w.store.Append([]store.Txn{{Zxid: w.last, Bytes: x.Append(nil)}}))
	w.check(w.store.Sync())
	return x
}

func (w *world) do(ops ...txn.Op) {
	for _, op := range ops {
		w.tree.Apply(w.log(1, op), new(datatree.Outcome))
	}
}

func (w *world) remove(names ...string) {
	for _, name := range names {
		w.check(w.disk.Remove(filesDir + "/" + name))
	}
}

func create(path, data string, acl []byte) txn.Op {
	return txn.Op{Type: txn.Create, Path: path, Data: []byte(data), ACL: acl, Version: -1}
}

func set(path, data string) txn.Op { return txn.Op{Type: txn.SetData, Path: path, Data: []byte(data)} }
func remove(path string) txn.Op    { return txn.Op{Type: txn.Delete, Path: path} }
func setACL(path string, acl []byte, version int32) txn.Op {
	return txn.Op{Type: txn.SetACL, Path: path, ACL: acl, Version: version}
}

type testCaller struct {
	id   proto.ID
	tree *datatree.Tree
}

func (c testCaller) Allows(acl []proto.ACL, perms proto.Perms) bool {
	return new(auth.Policy).Allows([]proto.ID{c.id}, acl, perms)
}

func (c testCaller) CurrentACL(path string) ([]proto.ACL, bool) {
	if n, exists := c.tree.Get(path); exists {
		return n.ACL(), true
	}
	return nil, false
}

func (w *world) files() *Files {
	files, err := Open(store.Inspect(w.disk, filesDir, filesDir, 0), datatree.Options{ExtendedTypes: true}, 1<<20)
	w.check(err)
	return files
}

func (w *world) try(id proto.ID, q control.HistoryQuery, maxBytes int) (control.ZnodeHistory, error) {
	parsed, err := Parse(q)
	w.check(err)
	return w.files().Search(parsed, testCaller{id, w.tree}, w.last, maxBytes)
}

func (w *world) search(id proto.ID, q control.HistoryQuery) control.ZnodeHistory {
	w.t.Helper()
	h, err := w.try(id, q, 1<<20)
	w.check(err)
	return h
}

// brief gives each change as "path before>after", and then how the answer ends.
func brief(h control.ZnodeHistory) string {
	value := func(n *control.PastZnode, absent bool) string {
		switch {
		case absent:
			return ""
		case n == nil || n.DataLength == unknown:
			return "?"
		}
		return string(n.Data)
	}
	var words []string
	for _, c := range h.Changes {
		words = append(words, fmt.Sprintf("%s %s>%s", c.Path, value(c.Before, c.Type == "create"), value(c.After, c.Type == "delete")))
	}
	if h.More {
		words = append(words, "more")
	}
	if h.Withheld {
		words = append(words, "withheld")
	}
	return strings.Join(append(words, string(h.Reach)), ", ")
}

// want searches one znode, or a subtree if the path ends in a slash.
func (w *world) want(id proto.ID, path, want string) control.ZnodeHistory {
	w.t.Helper()
	top, recursive := strings.CutSuffix(path, "/")
	h := w.search(id, control.HistoryQuery{Path: top, Recursive: recursive})
	if got := brief(h); got != want {
		w.t.Errorf("%s for %s:\n got %s\nwant %s", path, id.ID, got, want)
	}
	return h
}
