package client

import (
	"errors"
	"path"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// StatOf converts the library's Stat to ZabKeeper's.
func StatOf(s *zk.Stat) proto.Stat {
	return proto.Stat{
		Czxid: proto.Zxid(s.Czxid), Mzxid: proto.Zxid(s.Mzxid), Pzxid: proto.Zxid(s.Pzxid), Ctime: s.Ctime, Mtime: s.Mtime,
		Version: s.Version, Cversion: s.Cversion, Aversion: s.Aversion, EphemeralOwner: proto.SessionID(s.EphemeralOwner),
		DataLength: s.DataLength, NumChildren: s.NumChildren,
	}
}

// ACLs converts an access control list to the library's type.
func ACLs(list []znode.ACL) []zk.ACL {
	acls := make([]zk.ACL, len(list))
	for i, a := range list {
		acls[i] = zk.ACL{Perms: int32(a.Perms), Scheme: a.ID.Scheme, ID: a.ID.ID}
	}
	return acls
}

// ACL returns a znode's access control list.
func (c *Client) ACL(path string) ([]znode.ACL, error) {
	list, _, err := c.GetACL(path)
	acls := make([]znode.ACL, len(list))
	for i, a := range list {
		acls[i] = znode.ACL{Perms: proto.Perms(a.Perms), ID: proto.ID{Scheme: a.Scheme, ID: a.ID}}
	}
	return acls, Explain(path, err)
}

// List returns the names of the children in order.
func (c *Client) List(path string) ([]string, error) {
	names, _, err := c.Children(path)
	slices.Sort(names)
	return names, Explain(path, err)
}

// Make creates a znode of any kind but ephemeral, and returns its path.
func (c *Client) Make(n znode.Node, sequential bool) (created string, err error) {
	flags, ttlFlags := int32(zk.FlagPersistent), int32(zk.FlagTTL)
	if sequential {
		flags, ttlFlags = zk.FlagSequence, zk.FlagPersistentSequentialWithTTL
	}
	switch {
	case n.Container:
		created, err = c.CreateContainer(n.Path, n.Data, zk.FlagContainer, ACLs(n.ACL))
	case n.TTL > 0:
		created, err = c.CreateTTL(n.Path, n.Data, ttlFlags, ACLs(n.ACL), time.Duration(n.TTL)*time.Millisecond)
	default:
		created, err = c.Create(n.Path, n.Data, flags, ACLs(n.ACL))
	}
	if errors.Is(err, zk.ErrNoNode) {
		return "", Explain("the parent of "+n.Path, err)
	}
	return created, Explain(n.Path, err)
}

// MakeParents creates the missing ancestors of a path, with no data and the given ACL.
func (c *Client) MakeParents(below string, acl []znode.ACL) error {
	parent := path.Dir(below)
	if exists, _, err := c.Exists(parent); exists || err != nil {
		return Explain(parent, err)
	}
	if err := c.MakeParents(parent, acl); err != nil {
		return err
	}
	if _, err := c.Make(znode.Node{Path: parent, Data: []byte{}, ACL: acl}, false); !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	return nil
}
