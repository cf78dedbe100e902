package client

import (
	"path"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// ACL returns a znode's access control list.
func (c *Client) ACL(path string) ([]znode.ACL, error) {
	acl, _, err := c.GetACL(path)
	return acl, err
}

// List returns the names of the children in order.
func (c *Client) List(path string) ([]string, error) {
	names, _, err := c.Children(path)
	slices.Sort(names)
	return names, err
}

// Make creates a znode of any kind but ephemeral, and returns its path.
func (c *Client) Make(n znode.Node, sequential bool) (string, error) {
	mode, withTTL := proto.Persistent, proto.PersistentWithTTL
	if sequential {
		mode, withTTL = proto.PersistentSequential, proto.PersistentSequentialWithTTL
	}
	switch {
	case n.Container:
		mode = proto.Container
	case n.TTL > 0:
		mode = withTTL
	}
	created, err := c.Create(n.Path, n.Data, n.ACL, mode, n.TTL)
	if CauseOf(err) == NoNode {
		return "", Explain("the parent of "+n.Path, err)
	}
	return created, err
}

// MakeParents creates the missing ancestors of a path, with no data and the given ACL. They include the chroot and its own.
func (c *Client) MakeParents(below string, acl []znode.ACL) error {
	if c.Chroot != "" {
		return c.Unrooted().MakeParents(c.ServerPath(below), acl)
	}
	parent := path.Dir(below)
	if exists, _, err := c.Exists(parent); exists || err != nil {
		return err
	}
	if err := c.MakeParents(parent, acl); err != nil {
		return err
	}
	if _, err := c.Make(znode.Node{Path: parent, Data: []byte{}, ACL: acl}, false); CauseOf(err) != NodeExists {
		return err
	}
	return nil
}
