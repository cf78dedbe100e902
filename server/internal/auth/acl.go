package auth

import (
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// maxExpansionBytes keeps a short request from becoming a huge txn.
const maxExpansionBytes = 2 * maxIdentityBytes

var anyone = proto.ID{Scheme: schemeWorld, ID: "anyone"}

// Allows reports whether acl gives one of perms to one of ids.
func (p *Policy) Allows(ids []proto.ID, acl []proto.ACL, perms proto.Perms) bool {
	if p.SkipACL {
		return true
	}
	for _, entry := range acl {
		if entry.Perms&perms == 0 {
			continue
		}
		if entry.ID == anyone || slices.ContainsFunc(ids, func(id proto.ID) bool { return matches(id, entry.ID) }) {
			return true
		}
	}
	return slices.ContainsFunc(ids, func(id proto.ID) bool { return id.Scheme == schemeSuper })
}

func matches(id, pattern proto.ID) bool {
	switch {
	case id.Scheme != pattern.Scheme:
		return false
	case id.Scheme == schemeIP:
		return matchesIP(id.ID, pattern.ID)
	}
	return equalSecrets(id.ID, pattern.ID)
}

// FixUp checks an ACL that ids asked for, and returns the one to store: without
// repeats, and with the caller's own identities in place of each "auth" entry.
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
		if size > p.MaxACLBytes || expanded > maxExpansionBytes {
			return nil, proto.InvalidACL
		}
	}
	if len(fixed) == 0 {
		return nil, proto.InvalidACL
	}
	return fixed, proto.OK
}

// resolve returns whom one entry of a requested ACL stands for.
func (p *Policy) resolve(ids []proto.ID, pattern proto.ID) ([]proto.ID, proto.Code) {
	grantees, valid := []proto.ID{pattern}, false
	switch {
	case pattern.Scheme == schemeAuth:
		// An address proves nothing, and super is not a name.
		grantees = slices.DeleteFunc(slices.Clone(ids), func(id proto.ID) bool {
			return id.Scheme == schemeIP || id.Scheme == schemeSuper
		})
		valid = len(grantees) > 0
	case pattern.Scheme != schemeWorld && pattern.Scheme != schemeIP && (pattern.Scheme != schemeDigest || p.DigestHash == nil):
	case pattern.ID == proto.Null:
		return nil, proto.MarshallingError
	case pattern.Scheme == schemeIP:
		_, valid = parseIPPattern(pattern.ID)
	case pattern.Scheme == schemeDigest:
		valid = strings.Count(strings.TrimRight(pattern.ID, ":"), ":") == 1
	default:
		valid = pattern == anyone
	}
	if !valid {
		return nil, proto.InvalidACL
	}
	return grantees, proto.OK
}

// Masked returns acl as those without the admin permission see it.
func Masked(acl []proto.ACL) []proto.ACL {
	masked := slices.Clone(acl)
	for i, entry := range masked {
		if user, _, found := strings.Cut(entry.ID.ID, ":"); found && entry.ID.Scheme == schemeDigest {
			masked[i].ID.ID = user + ":x"
		}
	}
	return masked
}
