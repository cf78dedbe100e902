package recipe

import (
	"path"
)

// A Barrier is a double barrier, for one use: nobody starts until Size members
// are there together, and nobody goes on until each has finished or died.
type Barrier struct {
	Dir  string
	Size int
}

func (b Barrier) members() string { return path.Join(b.Dir, "members") }

// Enter waits until enough members have arrived.
func (b Barrier) Enter(s *Session, name string) error {
	if err := Join(s, b.members(), name); err != nil {
		return err
	}
	members, err := s.children(b.members())
	if err != nil {
		return err
	}
	// Whoever sees the group complete says so with a znode. The others cannot count
	// for themselves: a quick member may have left again before they look.
	open := path.Join(b.Dir, "open")
	if len(members) >= b.Size {
		return s.ensure(open)
	}
	return s.Retry(func() error {
		found, _, created, err := s.ExistsW(open)
		if found || err != nil {
			return err
		}
		return s.await(created)
	})
}

// Leave waits until every member has left.
func (b Barrier) Leave(s *Session, name string) error {
	if err := Leave(s, b.members(), name); err != nil {
		return err
	}
	for {
		members, err := s.children(b.members())
		if err != nil || len(members) == 0 {
			return err
		}
		if err := s.awaitChange(path.Join(b.members(), members[0])); err != nil {
			return err
		}
	}
}
