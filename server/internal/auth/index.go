package auth

import (
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file indexes long ACLs. An ACL can have 40,000 entries and a client 1,024 identities, while a
// request that is checked against them takes only 20 bytes. A few thousand such requests would stall
// the server. So a costly check goes through an index, which is built once for each ACL.

// isCostly reports whether it would take long to compare each of ids with each entry of acl.
func isCostly(ids []proto.ID, acl []proto.ACL) bool {
	const maxComparisons, bytesEach = 128, 128
	weight := len(ids)
	for _, id := range ids {
		weight += len(id.ID) / bytesEach
	}
	return weight*len(acl) > maxComparisons
}

// An index holds what an ACL grants. It needs no constant-time comparison: Go seeds a map's hash at
// random, so the time of a lookup reveals nothing about a digest.
type index struct {
	byID     map[proto.ID]proto.Perms
	byPrefix map[netip.Prefix]proto.Perms
	allSASL  proto.Perms

	whole, masked atomic.Pointer[[]byte] // the ACL as getACL sends it; nil until it is first sent
}

// A listKey identifies an ACL by its address, without keeping it alive. That works because ACLs are
// shared and never change.
type listKey struct {
	first  weak.Pointer[proto.ACL]
	length int
}

var indexes sync.Map // of *index, by listKey

func indexOf(acl []proto.ACL) *index {
	key := listKey{weak.Make(&acl[0]), len(acl)}
	x, known := indexes.Load(key)
	if !known {
		x, known = indexes.LoadOrStore(key, newIndex(acl))
		if !known {
			runtime.AddCleanup(&acl[0], indexes.Delete, any(key))
		}
	}
	return x.(*index)
}

func newIndex(acl []proto.ACL) *index {
	x := &index{byID: map[proto.ID]proto.Perms{}, byPrefix: map[netip.Prefix]proto.Perms{}}
	for _, entry := range acl {
		if entry.ID.Scheme != schemeIP {
			x.byID[entry.ID] |= entry.Perms
		} else if prefix, valid := parseIPPattern(entry.ID.ID); valid {
			x.byPrefix[prefix.Masked()] |= entry.Perms
		}
		if entry.ID.Scheme == schemeSASL {
			x.allSASL |= entry.Perms
		}
	}
	return x
}

// Encoded returns acl as getACL sends it. The encoding of a long ACL is kept for the next call, so it must not be changed.
func Encoded(acl []proto.ACL, masked bool) []byte {
	encode := func() []byte {
		if masked {
			return proto.AppendACLs(nil, Masked(acl))
		}
		return proto.AppendACLs(nil, acl)
	}
	const maxEntries, maxIDBytes = 32, 256
	if len(acl) <= maxEntries && !slices.ContainsFunc(acl, func(e proto.ACL) bool { return len(e.ID.ID) > maxIDBytes }) {
		return encode()
	}
	kept := &indexOf(acl).whole
	if masked {
		kept = &indexOf(acl).masked
	}
	if kept.Load() == nil {
		kept.Store(new(encode()))
	}
	return *kept.Load()
}

// grants returns the permissions of all entries that match ids. It must agree with Policy.matches.
func (x *index) grants(p *Policy, ids []proto.ID) proto.Perms {
	perms := x.byID[anyone]
	for _, id := range ids {
		switch {
		case id.Scheme == schemeIP:
			perms |= x.grantsAddress(id.ID)
		case id.Scheme != schemeSASL:
			perms |= x.byID[id]
		case !p.SASL:
		case id.ID == "super":
			perms |= x.allSASL
		case p.AnySASLUser != "":
			perms |= x.byID[id] | x.byID[proto.ID{Scheme: schemeSASL, ID: p.AnySASLUser}]
		default:
			perms |= x.byID[id]
		}
	}
	return perms
}

func (x *index) grantsAddress(text string) (perms proto.Perms) {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" {
		return 0
	}
	for bits := range addr.BitLen() + 1 {
		perms |= x.byPrefix[netip.PrefixFrom(addr, bits).Masked()]
	}
	return perms
}
