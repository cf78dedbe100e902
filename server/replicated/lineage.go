package replicated

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file answers what zab asks in order to keep different histories apart.

// Digest implements zab.State.
func (s *State) Digest() (digest uint64, ok bool) { return s.tree.Digest(), s.options.Digests }

// Unwritten implements zab.State.
func (s *State) Unwritten() bool {
	if s.outline != nil {
		return s.outline.unwritten
	}
	return s.tree.Unwritten()
}

// Resembles implements zab.State.
func (s *State) Resembles(other zab.State) bool {
	if s.outline != nil {
		return s.outline.resembles(other.(*State).tree)
	}
	return s.tree.Resembles(other.(*State).tree)
}

// An outline is what datatree.Tree.Unwritten and datatree.Tree.Resembles look at in a tree.
type outline struct {
	unwritten bool
	children  []creation // Those of the root that a txn has created.
}

type creation struct {
	path string
	zxid proto.Zxid
	time int64
}

// Outline implements zab.State. Like a damaged member's, its tree is empty and has the zxid -1, so that it is never served.
func (s *State) Outline() zab.State {
	o := &outline{unwritten: s.Unwritten()}
	root, _ := s.tree.Get("/")
	for name := range root.Children {
		if c := creationOf(s.tree, "/"+name); c.zxid != 0 {
			o.children = append(o.children, c)
		}
	}
	empty := New(s.options)
	empty.Locate(-1, 0, 0)
	empty.outline, empty.mismatched = o, s.Diverged()
	return empty
}

func creationOf(t *datatree.Tree, path string) creation {
	n, ok := t.Get(path)
	if !ok {
		return creation{}
	}
	stat := n.Stat()
	return creation{path, stat.Czxid, stat.Ctime}
}

func (o *outline) resembles(other *datatree.Tree) bool {
	return len(o.children) == 0 || slices.ContainsFunc(o.children, func(c creation) bool { return creationOf(other, c.path) == c })
}
