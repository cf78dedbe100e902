// Package view is what a server shows at one moment: its tree, and the mode in which it serves.
// The replica's goroutine changes a View under its lock. Every connection's goroutine reads it.
package view

import (
	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/replicated"
)

// A Mode says how clients are served. Its text is what srvr shows.
type Mode string

// The modes.
const (
	NotServing Mode = ""
	ReadOnly   Mode = "read-only"
	Standalone Mode = "standalone"
	Leader     Mode = "leader"
	Follower   Mode = "follower"
	Observer   Mode = "observer"
)

// A View must be locked by whoever calls its methods, except that the replica's goroutine may
// read it without the lock, as nobody else changes it.
type View struct {
	lock       shardedLock
	state      *replicated.State
	mode       Mode
	epochStart proto.Zxid
}

// New returns a View that does not serve yet.
func New(state *replicated.State) *View { return &View{state: state} }

// State returns the state that is shown.
func (v *View) State() *replicated.State { return v.state }

// Tree returns that state's tree.
func (v *View) Tree() *datatree.Tree { return v.state.Tree() }

// HasTree is false while an empty tree stands in for that of a member which is damaged, or has dropped its own.
func (v *View) HasTree() bool { return v.Tree().Zxid() >= 0 }

// Mode returns how clients are served.
func (v *View) Mode() Mode { return v.mode }

// Zxid returns the one that clients are told. Until an epoch has a txn, that is the start of the
// epoch. An Apache leader reports the same, and a client that has seen it refuses any server that
// reports less, so all members do.
func (v *View) Zxid() proto.Zxid { return max(v.Tree().Zxid(), v.epochStart) }

// Replace shows another state.
func (v *View) Replace(state *replicated.State) { v.state = state }

// SetMode changes how clients are served, and the epoch that they are told.
func (v *View) SetMode(mode Mode, epoch int64) { v.mode, v.epochStart = mode, proto.NewZxid(epoch, 0) }

// StopServing changes only the mode.
func (v *View) StopServing() { v.mode = NotServing }

// LookUp returns the znode at path if one of the identities has one of perms on it.
func (v *View) LookUp(a datatree.Authorizer, path string, ids []proto.ID, perms proto.Perms) (datatree.Node, proto.Code) {
	n, ok := v.Tree().Get(path)
	switch {
	case path == proto.Null:
		return n, proto.MarshallingError
	case !ok:
		return n, proto.NoNode
	case !a.Allows(ids, n.ACL(), perms):
		return n, proto.NoAuth
	}
	return n, proto.OK
}

// LookUpACL is LookUp for getACL. Without the admin permission the ACL must be shown masked.
func (v *View) LookUpACL(policy *auth.Policy, path string, ids []proto.ID) (n datatree.Node, masked bool, code proto.Code) {
	n, code = v.LookUp(policy, path, ids, proto.PermRead|proto.PermAdmin)
	return n, code == proto.OK && !policy.Allows(ids, n.ACL(), proto.PermAdmin), code
}
