package datatree

import "github.com/zabkeeper/zabkeeper/jute/proto"

// An Authorizer knows the authentication schemes.
type Authorizer interface {
	// Allows reports whether acl gives one of perms to one of ids.
	Allows(ids []proto.ID, acl []proto.ACL, perms proto.Perms) bool
	// FixUp checks an ACL that ids asked for, and returns the one to store.
	FixUp(ids []proto.ID, acl []proto.ACL) ([]proto.ACL, proto.Code)
}

// Remembering returns an Authorizer for the parts of one request, which goes
// through each long ACL once. Otherwise the parts times the entries would hold
// up everyone else.
func Remembering(a Authorizer) Authorizer { return &verdicts{Authorizer: a} }

type verdicts struct {
	Authorizer
	known map[question]bool
}

type question struct {
	acl   *proto.ACL // lists are shared, so the first entry names one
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
		if allowed = v.Authorizer.Allows(ids, acl, perms); v.known == nil {
			v.known = map[question]bool{}
		}
		v.known[q] = allowed
	}
	return allowed
}
