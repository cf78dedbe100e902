package history

import (
	"bytes"
	"errors"
	"iter"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// This file decides which changes a caller may see. The rule is that it could read the znode just before and just after
// the change, and that no ACL at that path has kept it out since. So to tighten an ACL hides the older values too, which
// may well be the secret that it was tightened for. In a subtree the same must hold for each znode on the way down from
// the top, since the caller could not otherwise have learnt the name. An unknown ACL lets in only those who may read everything.

const (
	maxBarredBytes = 16 << 20
	entryBytes     = 128 // This is roughly what an entry of a map or a list costs, beside its path and data.
)

var errTooManyBarred = errors.New("too many znodes there are closed to you; name a smaller subtree")

// A Caller is who asks.
type Caller interface {
	// Allows reports whether an ACL gives the Caller any of perms. A nil ACL is an unknown one.
	Allows(acl []proto.ACL, perms proto.Perms) bool
	// CurrentACL returns the ACL that a znode has now.
	CurrentACL(path string) (acl []proto.ACL, exists bool)
}

type rights struct {
	Caller
	top      string
	readsAll bool

	// barred holds the last txn that gave a path an ACL which keeps the caller out. The search goes back in time, so
	// it has all that came after a change by the time that change is judged.
	barred      map[string]proto.Zxid
	barredBytes int

	// Most znodes share their ACL, so the last verdict is kept.
	lastACL     []byte
	lastVerdict bool
}

func newRights(c Caller, top string) *rights {
	return &rights{Caller: c, top: top, readsAll: c.Allows(nil, proto.PermRead), barred: map[string]proto.Zxid{}}
}

func (r *rights) reads(acl []byte) bool {
	if r.readsAll || acl == nil {
		return r.readsAll
	}
	if !bytes.Equal(acl, r.lastACL) {
		r.lastACL, r.lastVerdict = append(r.lastACL[:0], acl...), r.Allows(decodeACL(acl), proto.PermRead)
	}
	return r.lastVerdict
}

// follow is given every change to the znodes that are searched, and to the parent of their top.
func (r *rights) follow(zxid proto.Zxid, op *txn.Op) error {
	if op.ACL != nil && !r.reads(op.ACL) {
		r.bar(op.Path, zxid)
	}
	if r.barredBytes > maxBarredBytes {
		return errTooManyBarred
	}
	return nil
}

func (r *rights) bar(path string, zxid proto.Zxid) {
	if _, known := r.barred[path]; !known {
		r.barredBytes += len(path) + entryBytes
	}
	r.barred[path] = max(r.barred[path], zxid)
}

func (r *rights) isBarred(path string, since proto.Zxid) bool {
	return !r.readsAll && r.barred[path] >= since
}

// stayedOpen reports whether every ACL that a path has had since a txn lets the caller read.
func (r *rights) stayedOpen(path string, since proto.Zxid) bool {
	if r.readsAll {
		return true
	}
	acl, exists := r.CurrentACL(path)
	return !r.isBarred(path, since) && (!exists || r.Allows(acl, proto.PermRead))
}

// seesDigests reports whether an old ACL may be shown unmasked. The caller must have the admin permission both in it and now.
func (r *rights) seesDigests(path string, old []byte) bool {
	now, _ := r.CurrentACL(path)
	return r.Allows(decodeACL(old), proto.PermAdmin) && r.Allows(now, proto.PermAdmin)
}

// listers yields the znodes that the caller must list to learn of a path: those from its parent up to the top, or for the
// top its parent.
func (r *rights) listers(p string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for p != "/" {
			p = p[:max(strings.LastIndexByte(p, '/'), 1)]
			if !yield(p) || len(p) <= len(r.top) {
				return
			}
		}
	}
}
