package datatree

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// firstEntryDecides is an Authorizer that looks only at an ACL's first entry, and counts how often it
// is asked.
type firstEntryDecides struct {
	Authorizer
	asked int
}

func (a *firstEntryDecides) Allows(_ []proto.ID, acl []proto.ACL, perms proto.Perms) bool {
	a.asked++
	return acl[0].Perms&perms != 0
}

func TestOneRequestGoesThroughALongACLOnce(t *testing.T) {
	inner := &firstEntryDecides{}
	a, ids := Remembering(inner), make([]proto.ID, 1)
	readable := slices.Repeat([]proto.ACL{{Perms: proto.PermRead}}, 100)
	writable := slices.Repeat([]proto.ACL{{Perms: proto.PermWrite}}, 100)
	for range 50 {
		if !a.Allows(ids, readable, proto.PermRead) || a.Allows(ids, readable, proto.PermWrite) || a.Allows(ids, writable, proto.PermRead) {
			t.Fatal("a question got the answer to a different question")
		}
	}
	if inner.asked != 3 {
		t.Errorf("three questions were judged %d times", inner.asked)
	}
}
