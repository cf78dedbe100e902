package datatree

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func TestAFrozenPartIsMeasuredAsItWas(t *testing.T) {
	tree := New(Options{})
	l := newLeader(t, tree)
	l.do(mkdir("/a"), mkdir("/a/b"), create("/a/b/c", "data", proto.Ephemeral), mkdir("/a/hidden"), mkdir("/a/hidden/x"))
	l.do(setACL("/a/hidden", grant(proto.PermAll, "owner")))
	frozen := tree.FreezeAbove("/")
	l.do(remove("/a/b/c"), mkdir("/a/later"))

	measure := func(path string, depth int) (sizes map[string]Size, ephemerals int) {
		sizes = map[string]Size{}
		frozen.Measure(path, Measurer{
			Depth: depth, Shown: func(acl []proto.ACL) bool { return byName{}.Allows(nil, acl, proto.PermRead) },
			Subtree: func(path []byte, size Size) { sizes[string(path)] = size }, Ephemeral: func(proto.SessionID) { ephemerals++ },
		})
		return sizes, ephemerals
	}
	a := Size{Znodes: 5, Bytes: int64(len("/a" + "/a/b" + "/a/b/c" + "data" + "/a/hidden" + "/a/hidden/x")), Ephemerals: 1}
	sizes, ephemerals := measure("/a", 5)
	equal(t, "the subtrees", sizes, map[string]Size{"/a": a, "/a/b": {2, 14, 1}, "/a/b/c": {1, 10, 1}})
	equal(t, "the ephemerals", ephemerals, 1)
	sizes, _ = measure("/", 1)
	system := Size{Znodes: 3, Bytes: int64(len(systemPath + quotaPath + configPath))}
	equal(t, "from the root", sizes, map[string]Size{"/": {9, 1 + a.Bytes + system.Bytes, 1}, "/a": a, systemPath: system})
	equal(t, "a missing znode", frozen.Measure("/a/later", Measurer{}), false)
}

func TestMeasuringEndsWhenItIsToldTo(t *testing.T) {
	tree := New(Options{})
	l := newLeader(t, tree)
	for i := range 2 * progressEvery {
		l.do(mkdir(fmt.Sprint("/", i)))
	}
	frozen, visited := tree.FreezeAbove("/"), 0
	frozen.Measure("/", Measurer{
		Depth: 1, Shown: func([]proto.ACL) bool { return true }, Subtree: func([]byte, Size) { visited++ }, Progress: func(int64) bool { return false },
	})
	equal(t, "the znodes that were visited", visited, progressEvery)
}
