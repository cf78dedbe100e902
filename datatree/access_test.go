package datatree

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func TestAPathIsReachedOnlyThroughReadableZnodes(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(mkdir("/open"), mkdir("/shut"), mkdir("/shut/open"), setACL("/shut", grant(proto.PermAll, "ann")))
	for path, want := range map[string]string{
		"/": "true true", "/open": "true true", "/open/missing/more": "true false", "/open/": "true false", "open": "true false",
		"/shut": "false false", "/shut/open": "false false", "/shut/missing": "false false",
	} {
		equal(t, path, fmt.Sprint(l.tree.Reaches(byName{}, nil, path)), want)
	}
	equal(t, "for the owner", fmt.Sprint(l.tree.Reaches(byName{}, []proto.ID{user("ann")}, "/shut/open")), "true true")
}

func TestTheConfigsACLCountsWhereItGovernsAnotherZnode(t *testing.T) {
	l := newLeader(t, New(Options{}))
	readOnly := grant(proto.PermRead, "anyone")
	equal(t, "a new tree", l.tree.ACLs(), ACLs{readOnly, [][]proto.ACL{grant(proto.PermAll, "anyone")}})
	l.do(mkdir("/a"), setACL("/a", readOnly))
	equal(t, "with a read-only znode", len(l.tree.ACLs().Others), 2)
	l.do(remove("/a"))
	equal(t, "without it", len(l.tree.ACLs().Others), 1)
}

func TestVetFindsWhatNoClientCouldWrite(t *testing.T) {
	add := func(path string, m meta, data, acl string) func(*Tree) {
		return func(t *Tree) {
			parent, name := splitPath(path)
			t.attach(t.own(parent), path, name, &entry{m, t.acls.intern([]byte(acl)), []byte(data)})
		}
	}
	for want, forge := range map[string]func(*Tree){
		"<nil>":            add("/a/b", meta{czxid: 2}, "1234", readOnlyACL),
		"not a valid path": add("/a/..", meta{}, "", openACL),
		"jute.maxbuffer":   add("/b", meta{}, "12345", openACL),
		"has children":     add("/e/child", meta{}, "", openACL),
		"zxid beyond":      add("/b", meta{mzxid: 3}, "", openACL),
		"ACL is invalid":   add("/b", meta{}, "", "\x00\x00\x00\x00"),
		"maxPathDepth":     add(quotaPath+"/b", meta{}, "", openACL),
		"not persistent":   func(t *Tree) { t.rewrite(t.own(quotaPath), &entry{meta: meta{owner: containerOwner}}) },
	} {
		l := newLeader(t, New(Options{}))
		l.do(mkdir("/a"), create("/e", "", proto.Ephemeral))
		forge(l.tree)
		if err := l.tree.Vet(byName{}, Bounds{PathDepth: 2, DataBytes: 4}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	tree := New(Options{})
	add(configPath+"/b", meta{}, "", openACL)(tree)
	equal(t, "a child of the config is refused", tree.KeepConfig(New(Options{}).Config()) != nil, true)
}
