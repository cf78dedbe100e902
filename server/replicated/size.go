package replicated

import "github.com/zabkeeper/zabkeeper/zab"

// znodeOverhead is what a znode takes in a snapshot beside its path and data: their two
// lengths, the number of its ACL, and the stored part of its Stat.
const znodeOverhead = 4 + 4 + 8 + 60

// Size implements zab.State. It leaves out the sessions and the ACLs, which are few.
func (s *State) Size() zab.Size {
	c := s.tree.Counts()
	return zab.Size{Count: int64(c.Znodes), Bytes: c.DataBytes + znodeOverhead*int64(c.Znodes)}
}

// LoadedSize implements zab.State.
func (s *State) LoadedSize() zab.Size { return s.loadedSize }
