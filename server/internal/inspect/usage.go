package inspect

import (
	"strings"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// Measure walks a subtree as it is at this moment, with no lock held. It shows only the znodes that the Caller could
// find by listing, though the others count for their ancestors. begin is given the number of znodes first.
func (c *Caller) Measure(path string, m datatree.Measurer, begin func(znodes int)) error {
	in := c.inspector
	var frozen datatree.FrozenPart
	err := view.Read(in.View, func() error {
		if !in.View.HasTree() {
			return ErrNotServing
		}
		switch allowed, exists := in.View.Tree().Reaches(c.reads, c.ids, path); {
		case !allowed || !c.served:
			return ErrNoAuth
		case !exists:
			return ErrNoNode
		}
		frozen = in.View.Tree().FreezeAbove(strings.TrimSuffix(path, "/") + "/")
		return nil
	})
	if err != nil {
		return err
	}
	top, _, _ := frozen.Get(path)
	begin(1 + top.Descendants())
	var last *proto.ACL // Neighbours have the same ACL as a rule, and equal ACLs are stored once.
	var readable bool
	m.Shown = func(acl []proto.ACL) bool {
		if len(acl) == 0 {
			return c.reads.Allows(c.ids, acl, proto.PermRead)
		}
		if &acl[0] != last {
			last, readable = &acl[0], c.reads.Allows(c.ids, acl, proto.PermRead)
		}
		return readable
	}
	frozen.Measure(path, m)
	return nil
}
