package txn

import (
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Ephemerals tracks which session owns which ephemeral, through logs that have no gap. Whoever
// reads logs without a tree needs that, because a closeSession txn deletes all of the session's
// ephemerals and need not list them. Servers without zookeeper.closeSessionTxn.enabled list none,
// and ZabKeeper cuts short a list that is too long for a txn.
type Ephemerals struct {
	wanted func(path string) bool
	owners map[string]proto.SessionID
	owned  map[proto.SessionID]map[string]bool
	begun  map[proto.SessionID]bool // These sessions began within the logs.
}

// NewEphemerals tracks the paths of which wanted is true, or all if it is nil.
func NewEphemerals(wanted func(path string) bool) *Ephemerals {
	return &Ephemerals{wanted, map[string]proto.SessionID{}, map[proto.SessionID]map[string]bool{}, map[proto.SessionID]bool{}}
}

// Len returns how many ephemerals are tracked.
func (e *Ephemerals) Len() int { return len(e.owners) }

// Add records an ephemeral that was created before the logs.
func (e *Ephemerals) Add(path string, owner proto.SessionID) {
	if e.wanted != nil && !e.wanted(path) {
		return
	}
	e.owners[path] = owner
	if e.owned[owner] == nil {
		e.owned[owner] = map[string]bool{}
	}
	e.owned[owner][path] = true
}

// Follow is given each txn in turn. To a closeSession txn it adds the known ephemerals that the txn
// does not list. It reports whether the txn closes a session that began before the logs.
func (e *Ephemerals) Follow(x *Txn) (closesOlder bool) {
	switch {
	case x.Failure() != proto.OK:
	case x.Type == CreateSession:
		e.begun[x.Session] = true
	case x.Type == CloseSession:
		unlisted := e.owned[x.Session]
		for path := range unlisted {
			delete(e.owners, path)
		}
		for _, path := range x.Paths {
			delete(unlisted, path)
		}
		x.Paths = slices.Concat(x.Paths, slices.Sorted(maps.Keys(unlisted)))
		closesOlder = !e.begun[x.Session]
		delete(e.owned, x.Session)
		delete(e.begun, x.Session)
	default:
		e.followOp(x.Session, &x.Op)
	}
	return closesOlder
}

func (e *Ephemerals) followOp(session proto.SessionID, op *Op) {
	switch {
	case op.Ephemeral:
		e.Add(op.Path, session)
	case op.Type == Delete:
		delete(e.owned[e.owners[op.Path]], op.Path)
		delete(e.owners, op.Path)
	}
	for i := range op.Parts {
		e.followOp(session, &op.Parts[i])
	}
}
