package auth

import (
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

var anyone = proto.ID{Scheme: schemeWorld, ID: "anyone"}

// Allows reports whether acl gives any of perms to any of ids. The caller must never change acl,
// because a long ACL is indexed once and the index is reused.
func (p *Policy) Allows(ids []proto.ID, acl []proto.ACL, perms proto.Perms) bool {
	switch {
	case p.SkipACL:
		return true
	case isCostly(ids, acl):
		if indexOf(acl).grants(p, ids)&perms != 0 {
			return true
		}
	case p.scan(ids, acl, perms):
		return true
	}
	return isSuper(ids)
}

// Administers reports whether ids have the write permission in the ACL of /zookeeper/config. skipACL opens the tree
// and must not make an administrator of every stranger, so then only the super user is one.
func (p *Policy) Administers(ids []proto.ID, config []proto.ACL) bool {
	return isSuper(ids) || !p.SkipACL && p.Allows(ids, config, proto.PermWrite)
}

func isSuper(ids []proto.ID) bool {
	return slices.ContainsFunc(ids, func(id proto.ID) bool { return id.Scheme == schemeSuper })
}

func (p *Policy) scan(ids []proto.ID, acl []proto.ACL, perms proto.Perms) bool {
	for _, entry := range acl {
		if entry.Perms&perms == 0 {
			continue
		}
		if entry.ID == anyone || slices.ContainsFunc(ids, func(id proto.ID) bool { return p.matches(id, entry.ID) }) {
			return true
		}
	}
	return false
}

// Serves reports whether the client port would take requests from a caller with ids. The super user
// always passes, because SASL cannot be used on the admin port, and a server that requires SASL could
// otherwise not be administered.
func (p *Policy) Serves(ids []proto.ID) bool {
	return isSuper(ids) || p.Admits(ids) && (!p.NeedsCertificate || hasCertificate(ids))
}

// AllowsAll reports whether acl gives ids every permission.
func (p *Policy) AllowsAll(ids []proto.ID, acl []proto.ACL) bool {
	for perm := proto.PermRead; perm <= proto.PermAdmin; perm <<= 1 {
		if !p.Allows(ids, acl, perm) {
			return false
		}
	}
	return true
}

// AllowsReading reports whether ids may read the data of a znode with acl.
func (p *Policy) AllowsReading(ids []proto.ID, acl []proto.ACL) bool {
	return p.Allows(ids, acl, proto.PermRead)
}

// AllowsCopying reports whether ids may read both the data of a znode and its whole acl, with no
// digest masked. A backup reveals both.
func (p *Policy) AllowsCopying(ids []proto.ID, acl []proto.ACL) bool {
	return p.AllowsReading(ids, acl) && (p.Allows(ids, acl, proto.PermAdmin) || slices.Equal(Masked(acl), acl))
}

// FixUp checks an ACL that a caller with ids has asked for, and returns the ACL to store. It drops
// repeated entries, and replaces each "auth" entry with the caller's identities, as Apache's
// PrepRequestProcessor.fixupACL does.
func (p *Policy) FixUp(ids []proto.ID, acl []proto.ACL) ([]proto.ACL, proto.Code) {
	if len(acl) == 1 && acl[0].ID == anyone {
		return acl, proto.OK
	}
	var fixed []proto.ACL
	seen, size, expanded := map[proto.ACL]bool{}, 0, 0
	for _, entry := range acl {
		if seen[entry] {
			continue
		}
		seen[entry] = true
		grantees, code := p.resolve(ids, entry.ID)
		if code != proto.OK {
			return nil, code
		}
		before := size
		for _, id := range grantees {
			fixed = append(fixed, proto.ACL{Perms: entry.Perms, ID: id})
			size += 12 + len(id.Scheme) + len(id.ID)
		}
		if entry.ID.Scheme == schemeAuth {
			expanded += size - before
		}
		if size > p.MaxACLBytes || expanded > 2*p.maxIdentityBytes() { // Otherwise a short request could become a huge txn.
			return nil, proto.InvalidACL
		}
	}
	if len(fixed) == 0 {
		return nil, proto.InvalidACL
	}
	return fixed, proto.OK
}

// resolve returns the identities that one entry of a requested ACL stands for.
func (p *Policy) resolve(ids []proto.ID, pattern proto.ID) ([]proto.ID, proto.Code) {
	grantees, valid := []proto.ID{pattern}, false
	switch {
	case pattern.Scheme == schemeAuth:
		grantees = slices.DeleteFunc(slices.Clone(ids), func(id proto.ID) bool { return !p.proves(id.Scheme) })
		valid = len(grantees) > 0
	case pattern.Scheme != schemeWorld && pattern.Scheme != schemeIP && !p.proves(pattern.Scheme):
	case pattern.ID == proto.Null:
		return nil, proto.MarshallingError
	default:
		valid = isValid(pattern)
	}
	if !valid {
		return nil, proto.InvalidACL
	}
	return grantees, proto.OK
}

// Masked returns acl as a caller without the admin permission sees it: each digest's hash is replaced
// with "x".
func Masked(acl []proto.ACL) []proto.ACL {
	masked := slices.Clone(acl)
	for i, entry := range masked {
		if user, _, found := strings.Cut(entry.ID.ID, ":"); found && entry.ID.Scheme == schemeDigest {
			masked[i].ID.ID = user + ":x"
		}
	}
	return masked
}
