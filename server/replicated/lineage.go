package replicated

import (
	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/zab"
)

// This file answers what zab asks in order to keep different histories apart.

// Digest implements zab.State.
func (s *State) Digest() (digest uint64, ok bool) { return s.tree.Digest(), s.options.Digests }

// Unwritten implements zab.State.
func (s *State) Unwritten() bool {
	if s.outline != nil {
		return s.outline.Unwritten
	}
	return s.tree.Unwritten()
}

// Resembles implements zab.State.
func (s *State) Resembles(other zab.State) bool {
	return s.treeOutline().Resembles(other.(*State).tree)
}

// Outline implements zab.State. Like a damaged member's, its tree is empty and has the zxid -1, so that it is never served.
func (s *State) Outline() zab.State {
	empty := New(s.options)
	empty.Locate(-1, 0, 0)
	empty.outline, empty.mismatched = s.treeOutline(), s.Diverged()
	return empty
}

func (s *State) treeOutline() *datatree.Outline {
	if s.outline != nil {
		return s.outline
	}
	return s.tree.Outline()
}
