package inspect

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// This file lets a Caller be held against the ACLs that znodes once had, on this member or on another.

// IDs returns the Caller's identities.
func (c *Caller) IDs() []proto.ID { return slices.Clone(c.ids) }

// Allows reports whether an ACL gives the Caller any of perms. A nil ACL lets in only those whom every ACL does.
func (c *Caller) Allows(acl []proto.ACL, perms proto.Perms) bool {
	return c.served && c.inspector.Auth.Allows(c.ids, acl, perms)
}

// CurrentACL returns the ACL of a znode. While the member lacks its tree, every znode counts as closed.
func (c *Caller) CurrentACL(path string) (acl []proto.ACL, exists bool) {
	v := c.inspector.View
	acl = view.Read(v, func() []proto.ACL {
		n, found := v.Tree().Get(path)
		if exists = found || !v.HasTree(); !found || !v.HasTree() {
			return nil
		}
		return n.ACL()
	})
	return acl, exists
}
