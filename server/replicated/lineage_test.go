package replicated

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

func TestAnOutlineAnswersAsItsStateDoes(t *testing.T) {
	created := func(time int64, paths ...string) *State {
		s, acl := New(Options{}), proto.AppendACLs(nil, []proto.ACL{{Perms: proto.PermRead, ID: proto.ID{Scheme: "world", ID: "anyone"}}})
		for i, path := range paths {
			x := txn.Txn{
				Header: txn.Header{Session: 1, Zxid: proto.Zxid(i + 1), Time: time},
				Op:     txn.Op{Type: txn.Create, Path: path, ACL: acl, Version: -1},
			}
			if err := s.Apply(zab.Txn{Zxid: x.Zxid, Bytes: x.Append(nil)}); err != nil {
				t.Fatal(err)
			}
		}
		return s
	}
	states := []*State{
		created(1), created(1, "/zookeeper/quota/a"), created(1, "/a"), created(2, "/a"),
		created(1, "/a", "/b"), created(1, "/b", "/a"), created(1, "/c", "/b"),
	}
	// For each state, y marks the states that it resembles.
	resembles := []string{"yyyyyyy", "yyyyyyy", "--y-y--", "---y---", "--y-y-y", "-----y-", "----y-y"}
	for i, s := range states {
		s.mismatched = i%2 == 0
		o := s.Outline().(*State)
		if o.Unwritten() != s.Unwritten() || o.Diverged() != s.Diverged() || o.Tree().Zxid() != -1 || !o.Tree().Unwritten() {
			t.Errorf("the outline of state %d differs from it, or has a tree that could be served", i)
		}
		for j, other := range states {
			if want := resembles[i][j] == 'y'; s.Resembles(other) != want || o.Resembles(other) != want {
				t.Errorf("whether state %d and its outline resemble state %d: %v and %v, want %v", i, j, s.Resembles(other), o.Resembles(other), want)
			}
		}
	}
}
