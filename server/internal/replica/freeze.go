package replica

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file freezes the tree at a zxid that has been agreed with other members, so that their trees can be compared
// while writes go on.

// A Freezing is a wish for the tree at one zxid.
type Freezing struct {
	// Zxid is that of the view, which in a new epoch is ahead of the tree's. FreezeAt replaces 0 with the present one.
	Zxid proto.Zxid
	// Done is given the tree, or nil if the server has gone past the zxid. It must have room for that.
	Done chan *datatree.Snapshot
}

// FreezeAt fulfils f as soon as the server has reached its zxid.
func (r *Replica) FreezeAt(f *Freezing) {
	if f.Zxid == 0 {
		f.Zxid = r.view.Zxid()
	}
	r.freezings = append(r.freezings, f)
	r.freezeIfDue()
}

// CancelFreezing forgets f, unless it has been fulfilled.
func (r *Replica) CancelFreezing(f *Freezing) {
	r.freezings = slices.DeleteFunc(r.freezings, func(other *Freezing) bool { return other == f })
}

func (r *Replica) freezeIfDue() {
	now := r.view.Zxid()
	r.freezings = slices.DeleteFunc(r.freezings, func(f *Freezing) bool {
		if f.Zxid == now {
			f.Done <- r.view.Tree().Snapshot()
		} else if f.Zxid < now {
			f.Done <- nil
		}
		return f.Zxid <= now
	})
}
