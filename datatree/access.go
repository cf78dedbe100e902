package datatree

import (
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file answers for more than one znode what an identity may do.

// ACLs are the distinct lists of a tree at one moment. They never change, so they
// can be judged beside later calls of Apply.
type ACLs struct {
	Config []proto.ACL   // of /zookeeper/config
	Others [][]proto.ACL // that govern any other znode
}

// ACLs takes a time that depends on the distinct lists, and not on the znodes.
func (t *Tree) ACLs() ACLs {
	config := t.find(configPath)
	all := ACLs{Config: config.acl.entries, Others: make([][]proto.ACL, 0, len(t.acls.byEncoding))}
	for _, a := range t.acls.byEncoding {
		if a != config.acl || a.users > 1 || config.children != nil {
			all.Others = append(all.Others, a.entries)
		}
	}
	return all
}

// Reaches reports whether ids may read each znode that exists from the root down to
// path, and whether path is among them.
func (t *Tree) Reaches(a Authorizer, ids []proto.ID, path string) (allowed, exists bool) {
	rest := internalPath(path)
	for n := &t.root; n != nil; {
		if !a.Allows(ids, n.acl.entries, proto.PermRead) {
			return false, false
		}
		if !strings.HasPrefix(rest, "/") {
			return true, rest == ""
		}
		var name string
		name, rest = firstName(rest)
		n = n.child(name)
	}
	return true, false
}
