// Package inspect reads the tree for the admin port and the four-letter words, which have no session. Any
// goroutine may use it. It holds the view's lock only briefly, so that writes go on.
package inspect

import (
	"iter"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/view"
	"github.com/zabkeeper/zabkeeper/server/replicated"
)

// ephemeralsPerHold bounds how long a listing keeps writers out.
const ephemeralsPerHold = 256

// An Inspector reads one server's tree.
type Inspector struct {
	View         *view.View
	Auth         *auth.Policy
	Stats        *metrics.Stats
	MaxPathDepth int
	// Admits reports, under the view's lock, whether the client port would take a new client.
	Admits func(acceptsReadOnly bool) bool
}

// unknownACL governs all znodes while a member lacks its tree, and lets in only the super user. The empty tree
// that stands in for the real one is open to all.
var unknownACL = []proto.ACL{{ID: proto.ID{Scheme: "world", ID: "anyone"}}}

// ACLs returns all that are in the tree.
func (in *Inspector) ACLs() datatree.ACLs {
	return view.Read(in.View, func() datatree.ACLs {
		if !in.View.HasTree() {
			return datatree.ACLs{Config: unknownACL, Others: [][]proto.ACL{unknownACL}}
		}
		return in.View.Tree().ACLs()
	})
}

// Ephemerals yields the ephemeral znodes by owner, and holds no lock while it yields.
func (in *Inspector) Ephemerals(yield func(proto.SessionID, string) bool) {
	v := in.View
	for _, owner := range view.Read(v, func() []proto.SessionID { return v.Tree().EphemeralOwners() }) {
		for path, more := "", true; more; {
			paths := view.Read(v, func() []string { return v.Tree().EphemeralsAfter(owner, path, ephemeralsPerHold) })
			for _, path = range paths {
				if !yield(owner, path) {
					return
				}
			}
			more = len(paths) == ephemeralsPerHold
		}
	}
}

// Quotas returns the quotas as they are now.
func (in *Inspector) Quotas() iter.Seq[datatree.Quota] {
	return view.Read(in.View, func() iter.Seq[datatree.Quota] { return in.View.Tree().Quotas() })
}

// Digests returns the tree's digests at some recent zxids, oldest first.
func (in *Inspector) Digests() []replicated.Digest {
	return view.Read(in.View, func() []replicated.Digest { return in.View.State().Digests() })
}
