package datatree

import (
	"slices"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// These are the encoded ACLs of the system znodes: world:anyone may do everything, or only read.
const (
	anyone      = "\x00\x00\x00\x05world\x00\x00\x00\x06anyone"
	openACL     = "\x00\x00\x00\x01\x00\x00\x00\x1f" + anyone
	readOnlyACL = "\x00\x00\x00\x01\x00\x00\x00\x01" + anyone
)

// An aclID is how a record names its ACL. An id is used again once no znode has its ACL any more.
type aclID int

const (
	openACLID aclID = iota

	// unresolvedACLID stands for every ACL that a fuzzy snapshot refers to but does not contain. Apache
	// writes its table of ACLs before the znodes, so a znode that is created meanwhile may have an ACL
	// that is missing from the table. It allows nothing, and replay must replace each use of it.
	unresolvedACLID

	firstACLID
)

// inFile returns the ACL's number in a snapshot. There the open ACL is -1, and is not listed.
func (id aclID) inFile() int64 { return int64(id) - 1 }

// An acl is an access control list, shared by all the znodes that have it. Only the field users
// changes after it is made.
type acl struct {
	id      aclID
	encoded string
	entries []proto.ACL
	users   int
}

type aclTable struct {
	byEncoding map[string]*acl
	byID       []*acl // nil for the ids in unused
	unused     []aclID

	// frozen is set if a Subtree has byID, which then has to be copied before an entry is replaced. It is atomic
	// because readers freeze subtrees.
	frozen *atomic.Bool
}

func newACLTable() aclTable {
	t := aclTable{byEncoding: map[string]*acl{}, frozen: new(atomic.Bool)}
	t.intern([]byte(openACL)) // This use is never released.
	t.byID = append(t.byID, &acl{id: unresolvedACLID})
	return t
}

// intern returns the id of a well-formed list, and counts one use.
func (t *aclTable) intern(encoded []byte) aclID {
	a := t.byEncoding[string(encoded)]
	if a == nil {
		r := jute.NewReader(encoded)
		a = &acl{id: aclID(len(t.byID)), encoded: string(encoded), entries: proto.ReadACLs(&r)}
		if last := len(t.unused) - 1; last >= 0 {
			a.id, t.unused = t.unused[last], t.unused[:last]
			t.set(a.id, a)
		} else {
			t.byID = append(t.byID, a)
		}
		t.byEncoding[a.encoded] = a
	}
	a.users++
	return a.id
}

func (t *aclTable) release(id aclID) {
	a := t.byID[id]
	a.users--
	if a.users == 0 && id != unresolvedACLID {
		delete(t.byEncoding, a.encoded)
		t.set(id, nil)
		t.unused = append(t.unused, id)
	}
}

func (t *aclTable) set(id aclID, a *acl) {
	if t.frozen.Swap(false) {
		t.byID = slices.Clone(t.byID)
	}
	t.byID[id] = a
}

// replace gives e another ACL. The caller must store e.
func (t *aclTable) replace(e *entry, encoded []byte) {
	old := e.acl
	e.acl = t.intern(encoded)
	t.release(old)
}

func (t *aclTable) entries(id aclID) []proto.ACL { return t.byID[id].entries }
