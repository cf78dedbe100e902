package datatree

import (
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file answers questions about permissions that involve more than one znode.

// ACLs are the distinct access control lists of a tree at one moment. They never change, so they can
// be checked while Apply runs.
type ACLs struct {
	Config []proto.ACL   // of /zookeeper/config
	Others [][]proto.ACL // the lists that govern any other znode
}

// ACLs returns the tree's lists. Its cost depends on the number of distinct lists, and not on the
// number of znodes.
func (t *Tree) ACLs() ACLs {
	config := t.find(configPath)
	own := t.aclOf(config)
	all := ACLs{Config: own.entries, Others: make([][]proto.ACL, 0, len(t.acls.byEncoding))}
	for _, a := range t.acls.byEncoding {
		if a != own || a.users > 1 || config.children() != nil {
			all.Others = append(all.Others, a.entries)
		}
	}
	return all
}

// Reaches reports whether ids may read every existing znode from the root down to path, and whether
// path exists.
func (t *Tree) Reaches(a Authorizer, ids []proto.ID, path string) (allowed, exists bool) {
	rest := internalPath(path)
	for n := t.root(); n.exists(); {
		if !a.Allows(ids, t.aclOf(n).entries, proto.PermRead) {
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
