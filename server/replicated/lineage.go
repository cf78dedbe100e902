package replicated

import "github.com/zabkeeper/zabkeeper/zab"

// This file answers what zab asks in order to keep different histories apart.

// Digest implements zab.State.
func (s *State) Digest() (digest uint64, ok bool) { return s.tree.Digest(), s.options.Digests }

// Unwritten implements zab.State.
func (s *State) Unwritten() bool { return s.tree.Unwritten() }

// Resembles implements zab.State.
func (s *State) Resembles(other zab.State) bool { return s.tree.Resembles(other.(*State).tree) }
