package history

import (
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// The close of a session deletes all its ephemerals, and need not list them: old
// servers list none, and a list that is too long for a txn is cut short. So a dump
// follows who owns what, through logs that have no gap.
type ephemerals struct {
	owners map[string]proto.SessionID
	owned  map[proto.SessionID]map[string]bool
	begun  map[proto.SessionID]bool // These sessions began within the logs.
	known  proto.Zxid               // After this zxid, the older sessions' are known too.
}

func newEphemerals(known proto.Zxid) *ephemerals {
	return &ephemerals{map[string]proto.SessionID{}, map[proto.SessionID]map[string]bool{}, map[proto.SessionID]bool{}, known}
}

func (e *ephemerals) add(path string, owner proto.SessionID) {
	if e.owners[path] = owner; e.owned[owner] == nil {
		e.owned[owner] = map[string]bool{}
	}
	e.owned[owner][path] = true
}

// learn takes the ephemerals from a snapshot at which the logs have arrived.
func (e *ephemerals) learn(s *State) {
	for path, n := range s.walk("/") {
		// Apache's snapshot may hold later ones, which the logs will bring.
		if _, ttl := n.Lifetime(); ttl == 0 && n.Stat().EphemeralOwner != 0 && n.Stat().Czxid <= s.Zxid() {
			e.add(path, n.Stat().EphemeralOwner)
		}
	}
	e.known = s.Snapshot.End
}

// follow takes the next txn. To a close it adds the paths that are known and not
// listed, and it reports whether there may be still more.
func (e *ephemerals) follow(x *txn.Txn) (unsure bool) {
	switch {
	case x.Failure() != proto.OK:
	case x.Type == txn.CreateSession:
		e.begun[x.Session] = true
	case x.Type == txn.CloseSession:
		unlisted := e.owned[x.Session]
		for path := range unlisted {
			delete(e.owners, path)
		}
		for _, path := range x.Paths {
			delete(unlisted, path)
		}
		x.Paths = slices.Concat(x.Paths, slices.Sorted(maps.Keys(unlisted)))
		unsure = !e.begun[x.Session] && x.Zxid <= e.known
		delete(e.owned, x.Session)
		delete(e.begun, x.Session)
	default:
		e.followOp(x.Session, &x.Op)
	}
	return unsure
}

func (e *ephemerals) followOp(session proto.SessionID, op *txn.Op) {
	switch {
	case op.Ephemeral:
		e.add(op.Path, session)
	case op.Type == txn.Delete:
		delete(e.owned[e.owners[op.Path]], op.Path)
		delete(e.owners, op.Path)
	}
	for i := range op.Parts {
		e.followOp(session, &op.Parts[i])
	}
}
