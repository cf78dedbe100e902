package history

import (
	"cmp"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
)

// A Usage is the size of a subtree, including the subtree's own root.
type Usage struct {
	Path   string `json:"path"`
	Znodes int    `json:"znodes"`
	Bytes  int64  `json:"bytes"` // The bytes of paths and data.
}

// Largest returns the count largest subtrees that begin at most depth levels below top. It
// ranks them by their bytes, or by their number of znodes.
func (s *State) Largest(top string, depth, count int, byZnodes bool) ([]Usage, error) {
	n, err := s.find(top)
	if err != nil {
		return nil, err
	}
	s.options.Progress.Items("znodes", n.Descendants()+1)
	var all []Usage
	var measure func(path string, level int) Usage
	measure = func(path string, level int) Usage {
		s.options.Progress.Add(1)
		n, _ := s.tree().Get(path)
		u := Usage{path, 1 + n.Descendants(), int64(len(path) + int(n.Stat().DataLength))}
		for name := range n.Children {
			u.Bytes += measure(znode.Child(path, name), level+1).Bytes
		}
		if level <= depth {
			all = append(all, u)
		}
		return u
	}
	measure(top, 0)
	slices.SortFunc(all, func(a, b Usage) int {
		if byZnodes && a.Znodes != b.Znodes {
			return cmp.Compare(b.Znodes, a.Znodes)
		}
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path))
	})
	return all[:min(count, len(all))], nil
}
