package inspect

import (
	"context"
	"errors"
	"net/netip"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// These say why a Visitor or a Caller is refused.
var (
	ErrNotServing   = errors.New("this server is not serving clients")
	ErrAuthFailed   = errors.New("the credentials were refused")
	ErrAuthRequired = errors.New("this server requires authentication")
	ErrNoAuth       = errors.New("the ACL does not allow reading this znode")
	ErrNoNode       = errors.New("there is no such znode")
)

// A Visitor reads the tree without a session, under the checks that a client
// meets. Any goroutine may use it. It holds the tree's lock only briefly.
type Visitor struct {
	inspector *Inspector
	ids       []proto.ID
}

// Visit returns a Visitor that has the identities of a client at address which
// has sent these credentials of the digest scheme.
func (in *Inspector) Visit(address netip.Addr, credentials []string) (Visitor, error) {
	ids := auth.Initial(address)
	for _, credential := range credentials {
		var ok bool
		if ids, ok = in.Auth.Authenticate(ids, "digest", []byte(credential)); !ok || !in.Auth.Fits(ids) {
			in.Stats.AuthFailed.Add(1)
			return Visitor{}, ErrAuthFailed
		}
	}
	if !in.Auth.Admits(ids) {
		return Visitor{}, ErrAuthRequired
	}
	return Visitor{in, ids}, nil
}

func (v Visitor) read(look func(*view.View) proto.Code) error {
	in := v.inspector
	shard := in.View.Shard(0)
	shard.RLock()
	defer shard.RUnlock()
	if !in.Admits(true) {
		return ErrNotServing
	}
	switch look(in.View) {
	case proto.OK:
		return nil
	case proto.NoAuth:
		return ErrNoAuth
	}
	return ErrNoNode
}

// Exists is a client's exists.
func (v Visitor) Exists(path string) (stat proto.Stat, err error) {
	err = v.read(func(tree *view.View) proto.Code {
		n, code := tree.LookUp(v.inspector.Auth, path, v.ids, proto.PermRead)
		if code == proto.OK {
			stat = n.Stat()
		}
		return code
	})
	return stat, err
}

// A Znode is what getACL and getData tell at one moment.
type Znode struct {
	Stat     proto.Stat
	ACL      []proto.ACL
	Readable bool // False with only the admin permission, which shows no data.
	Data     []byte
}

// Get is a client's getACL and getData. The slices must not be changed.
func (v Visitor) Get(path string) (z Znode, err error) {
	err = v.read(func(tree *view.View) proto.Code {
		n, masked, code := tree.LookUpACL(v.inspector.Auth, path, v.ids)
		if code != proto.OK {
			return code
		}
		z.Stat, z.ACL = n.Stat(), n.ACL()
		if masked {
			z.ACL = auth.Masked(z.ACL)
		}
		if _, code := tree.LookUp(v.inspector.Auth, path, v.ids, proto.PermRead); code == proto.OK {
			z.Readable, z.Data = true, n.Data()
		}
		return proto.OK
	})
	return z, err
}

// A Range selects children by name.
type Range struct {
	Contains   string // A part of the name, in either case.
	After      string // The listing goes on after this name, or from its start for "".
	Descending bool
}

// nameBytesPerHold bounds how long a search among many children keeps writers out.
const nameBytesPerHold = 8 << 10

// Children is a part of a client's getChildren: up to limit names. Unless it searches, its cost does
// not depend on how many others there are.
func (v Visitor) Children(ctx context.Context, path string, in Range, limit int) (names []string, err error) {
	wanted := strings.ToLower(in.Contains)
	for ctx.Err() == nil {
		batch, err := v.nextChildren(path, in)
		if err != nil || len(batch) == 0 {
			return names, err
		}
		for _, in.After = range batch {
			if strings.Contains(strings.ToLower(in.After), wanted) {
				if names = append(names, in.After); len(names) == limit {
					return names, nil
				}
			}
		}
	}
	return nil, context.Cause(ctx)
}

// nextChildren returns as many names as one hold of the lock may copy, whatever they contain.
func (v Visitor) nextChildren(path string, in Range) (names []string, err error) {
	first := in.After
	if in.Descending && first == "" {
		first = "\xff" // No UTF-8 has this byte.
	}
	err = v.read(func(tree *view.View) proto.Code {
		n, code := tree.LookUp(v.inspector.Auth, path, v.ids, proto.PermRead)
		if code != proto.OK {
			return code
		}
		size := 0
		for name := range n.ChildrenFrom(first, in.Descending) {
			if name == in.After {
				continue
			}
			names = append(names, name)
			if size += len(name); size >= nameBytesPerHold {
				break
			}
		}
		return proto.OK
	})
	return names, err
}
