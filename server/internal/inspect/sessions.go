package inspect

import (
	"fmt"
	"iter"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
)

// Sessions returns the global sessions, with their timeouts in milliseconds.
func (in *Inspector) Sessions() map[proto.SessionID]int32 {
	return view.Read(in.View, func() map[proto.SessionID]int32 { return in.View.Tree().Sessions() })
}

// CountEphemerals returns how many znodes each of these sessions owns.
func (in *Inspector) CountEphemerals(sessions []proto.SessionID) (counts []int) {
	for some := range slices.Chunk(sessions, ephemeralsPerHold) {
		counts = view.Read(in.View, func() []int {
			for _, id := range some {
				counts = append(counts, in.View.Tree().CountEphemerals(id))
			}
			return counts
		})
	}
	return counts
}

// EphemeralsOf returns those among a session's first ephemerals that the Caller could find by listing.
func (c *Caller) EphemeralsOf(session proto.SessionID, limit int) []string {
	v := c.inspector.View
	paths := view.Read(v, func() []string { return v.Tree().EphemeralsAfter(session, "", limit) })
	return slices.DeleteFunc(paths, func(path string) bool {
		allowed, _ := c.Reaches(path)
		return !allowed
	})
}

// AsVisitor returns a Visitor with the identities of a Caller that is Served.
func (c *Caller) AsVisitor() Visitor { return Visitor{c.inspector, c.ids} }

// AllChildren is a client's getChildren, for a znode that has at most limit.
func (v Visitor) AllChildren(path string, limit int) (names []string, err error) {
	var frozen iter.Seq[[]byte]
	var count int
	err = v.read(func(tree *view.View) proto.Code {
		n, code := tree.LookUp(v.inspector.Auth, path, v.ids, proto.PermRead)
		if code == proto.OK {
			count, _ = n.ChildrenSize()
		}
		if count > 0 && count <= limit {
			frozen = n.FreezeChildren()
		}
		return code
	})
	if count > limit {
		return nil, fmt.Errorf("it has %d children, and at most %d are looked at", count, limit)
	}
	if frozen != nil {
		for name := range frozen {
			names = append(names, string(name))
		}
	}
	return names, err
}
