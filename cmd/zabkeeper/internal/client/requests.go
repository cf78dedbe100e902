package client

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file has a method for each request. A version of -1 matches any.

// call sends a request, and has decode, unless it is nil, read the reply.
func (c *Client) call(subject string, op proto.OpCode, body []byte, decode func(*jute.Reader)) error {
	conn, err := c.session.await(c.ctx)
	if err == nil {
		body, err = conn.call(op, body)
	}
	if err == nil && decode != nil {
		r := jute.NewReader(body)
		if decode(&r); r.Err() != nil {
			err = fmt.Errorf("the server's reply is malformed: %w", r.Err())
		}
	}
	return c.ExplainMissing(subject, Explain(subject, err))
}

// about begins the body of a request.
func (c *Client) about(path string) []byte { return jute.AppendString(nil, c.ServerPath(path)) }

func readStat(r *jute.Reader) proto.Stat {
	return proto.Stat{
		Czxid: proto.Zxid(r.Long()), Mzxid: proto.Zxid(r.Long()), Ctime: r.Long(), Mtime: r.Long(),
		Version: r.Int(), Cversion: r.Int(), Aversion: r.Int(), EphemeralOwner: proto.SessionID(r.Long()),
		DataLength: r.Int(), NumChildren: r.Int(), Pzxid: proto.Zxid(r.Long()),
	}
}

func appendACL(b []byte, acl []znode.ACL) []byte {
	list := make([]proto.ACL, len(acl))
	for i, a := range acl {
		list[i] = proto.ACL(a)
	}
	return proto.AppendACLs(b, list)
}

// Get returns a znode's data, which is nil if it is null.
func (c *Client) Get(path string) (data []byte, stat proto.Stat, err error) {
	err = c.call(path, proto.OpGetData, jute.AppendBool(c.about(path), false), func(r *jute.Reader) { data, stat = r.Buffer(), readStat(r) })
	return data, stat, err
}

// Stat returns a znode's Stat. It fails with NoNode if there is no such znode.
func (c *Client) Stat(path string) (stat proto.Stat, err error) {
	err = c.call(path, proto.OpExists, jute.AppendBool(c.about(path), false), func(r *jute.Reader) { stat = readStat(r) })
	return stat, err
}

// Exists is Stat for a znode that may well be missing.
func (c *Client) Exists(path string) (bool, proto.Stat, error) {
	stat, err := c.Stat(path)
	if CauseOf(err) == NoNode {
		return false, stat, nil
	}
	return err == nil, stat, err
}

// Children returns the names of a znode's children in no order, and the znode's Stat.
func (c *Client) Children(path string) (names []string, stat proto.Stat, err error) {
	err = c.call(path, proto.OpGetChildren2, jute.AppendBool(c.about(path), false), func(r *jute.Reader) {
		names, stat = append([]string{}, proto.ReadTexts(r)...), readStat(r)
	})
	return names, stat, err
}

// Descendants returns how many znodes are below a znode, at any depth.
func (c *Client) Descendants(path string) (n int, err error) {
	err = c.call(path, proto.OpGetAllChildrenNumber, c.about(path), func(r *jute.Reader) { n = int(r.Int()) })
	return n, err
}

// GetACL returns a znode's access control list and Stat.
func (c *Client) GetACL(path string) (acl []znode.ACL, stat proto.Stat, err error) {
	err = c.call(path, proto.OpGetACL, c.about(path), func(r *jute.Reader) { acl, stat = znode.ACLsOf(proto.ReadACLs(r)), readStat(r) })
	return acl, stat, err
}

// SetACL replaces a znode's access control list, if that has the given aversion.
func (c *Client) SetACL(path string, acl []znode.ACL, aversion int32) (stat proto.Stat, err error) {
	err = c.call(path, proto.OpSetACL, jute.AppendInt(appendACL(c.about(path), acl), aversion), func(r *jute.Reader) { stat = readStat(r) })
	return stat, err
}

// Set replaces a znode's data.
func (c *Client) Set(path string, data []byte, version int32) (stat proto.Stat, err error) {
	op := SetOp(path, data, version)
	err = c.call(path, op.code, op.append(nil, c.Chroot), func(r *jute.Reader) { stat = readStat(r) })
	return stat, err
}

// Delete deletes a znode that has no children.
func (c *Client) Delete(path string, version int32) error {
	op := DeleteOp(path, version)
	return c.call(path, op.code, op.append(nil, c.Chroot), nil)
}

// Create creates a znode, and returns its path. Only the modes with a TTL use ttl, which is in milliseconds.
func (c *Client) Create(path string, data []byte, acl []znode.ACL, mode proto.CreateMode, ttl int64) (created string, err error) {
	op := CreateOp(path, data, acl, mode, ttl)
	err = c.call(path, op.code, op.append(nil, c.Chroot), func(r *jute.Reader) { created, _ = c.UserPath(string(r.Buffer())) })
	return created, err
}

// Sync returns once the server has every write that was acknowledged before the call.
func (c *Client) Sync(path string) error { return c.call(path, proto.OpSync, c.about(path), nil) }

// WhoAmI returns the session's identities. A digest's has only the user's name. Apache knows this request from 3.7 on.
func (c *Client) WhoAmI() (ids []proto.ID, err error) {
	err = c.call("asking for the session's identities", proto.OpWhoAmI, nil, func(r *jute.Reader) {
		for range r.Count(8) {
			ids = append(ids, proto.ID{Scheme: string(r.Buffer()), ID: string(r.Buffer())})
		}
	})
	return ids, err
}

// Config returns the membership as the text of /zookeeper/config, whatever the chroot is.
func (c *Client) Config() (string, error) {
	data, _, err := c.Unrooted().Get(znode.System + "/config")
	return string(data), err
}

// Reconfig adds or changes the servers of the joining lines and removes those with the leaving ids, if the membership
// has the given version. It returns the text of the new membership.
func (c *Client) Reconfig(joining, leaving []string, version proto.Zxid) (config string, err error) {
	var b []byte
	for _, list := range [][]string{joining, leaving, nil} { // The last is for a whole new membership.
		b = proto.AppendText(b, cmp.Or(strings.Join(list, ","), proto.Null))
	}
	err = c.call("changing the membership", proto.OpReconfig, jute.AppendLong(b, version), func(r *jute.Reader) { config = string(r.Buffer()) })
	return config, err
}
