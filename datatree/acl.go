package datatree

import (
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// These are the encoded ACLs of the system znodes: world:anyone may do everything, or only read.
const (
	anyone      = "\x00\x00\x00\x05world\x00\x00\x00\x06anyone"
	openACL     = "\x00\x00\x00\x01\x00\x00\x00\x1f" + anyone
	readOnlyACL = "\x00\x00\x00\x01\x00\x00\x00\x01" + anyone

	openACLID int64 = -1 // Snapshots use this id without listing its ACL.
)

// An acl is an access control list, shared by all the znodes that have it. Only the field users
// changes after it is made.
type acl struct {
	id      int64 // its number in our snapshots
	encoded string
	entries []proto.ACL
	users   int
}

type aclTable struct {
	byEncoding map[string]*acl
	lastID     int64

	// unresolved stands for every ACL that a fuzzy snapshot refers to but does not contain. Apache
	// writes its table of ACLs before the znodes, so a znode that is created meanwhile may have an ACL
	// that is missing from the table. unresolved allows nothing, and replay must replace each use of
	// it.
	unresolved *acl
}

func newACLTable() aclTable {
	t := aclTable{byEncoding: map[string]*acl{}, unresolved: &acl{}}
	t.intern([]byte(openACL)).id = openACLID // This use is never released.
	return t
}

// intern returns the shared form of a well-formed list, and counts one use.
func (t *aclTable) intern(encoded []byte) *acl {
	a := t.byEncoding[string(encoded)]
	if a == nil {
		r := jute.NewReader(encoded)
		a = &acl{id: t.lastID, encoded: string(encoded), entries: proto.ReadACLs(&r)}
		t.lastID++
		t.byEncoding[a.encoded] = a
	}
	a.users++
	return a
}

func (t *aclTable) release(a *acl) {
	a.users--
	if a.users == 0 {
		delete(t.byEncoding, a.encoded)
	}
}

func (t *aclTable) replace(n *znode, encoded []byte) {
	old := n.acl
	n.acl = t.intern(encoded)
	t.release(old)
}
