package datatree

import "github.com/zabkeeper/zabkeeper/jute/proto"

// An Authorizer knows the authentication schemes.
type Authorizer interface {
	// Allows reports whether acl gives any of perms to any of ids.
	Allows(ids []proto.ID, acl []proto.ACL, perms proto.Perms) bool
	// FixUp checks an ACL that a caller with ids has asked for, and returns the ACL to store.
	FixUp(ids []proto.ID, acl []proto.ACL) ([]proto.ACL, proto.Code)
}

// Remembering returns an Authorizer that remembers a's answers about long ACLs. It is for the parts of
// one request, since it assumes that the identities do not change. Without it, a multi with many parts
// would go through a long ACL once for each part, and hold up all other clients.
func Remembering(a Authorizer) Authorizer { return &verdicts{Authorizer: a} }

type verdicts struct {
	Authorizer
	known map[question]bool
}

type question struct {
	acl   *proto.ACL // ACLs are shared, so the address of the first entry identifies an ACL.
	perms proto.Perms
}

func (v *verdicts) Allows(ids []proto.ID, acl []proto.ACL, perms proto.Perms) bool {
	const short = 4
	if len(acl)*len(ids) <= short {
		return v.Authorizer.Allows(ids, acl, perms)
	}
	q := question{&acl[0], perms}
	allowed, ok := v.known[q]
	if !ok {
		allowed = v.Authorizer.Allows(ids, acl, perms)
		if v.known == nil {
			v.known = map[question]bool{}
		}
		v.known[q] = allowed
	}
	return allowed
}
