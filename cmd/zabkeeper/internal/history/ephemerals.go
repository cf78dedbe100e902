package history

import (
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// ephemerals tracks which session owns which ephemeral, through logs that have no gap. A
// dump needs that because a closeSession txn deletes all of the session's ephemerals and
// need not list them. Servers without zookeeper.closeSessionTxn.enabled list none, and
// ZabKeeper cuts short a list that is too long for a txn.
type ephemerals struct {
	owners map[string]proto.SessionID
	owned  map[proto.SessionID]map[string]bool
	begun  map[proto.SessionID]bool // These sessions began within the logs.
	known  proto.Zxid               // After this zxid, the ephemerals of older sessions are known too.
}

func newEphemerals(known proto.Zxid) *ephemerals {
	return &ephemerals{map[string]proto.SessionID{}, map[proto.SessionID]map[string]bool{}, map[proto.SessionID]bool{}, known}
}

func (e *ephemerals) add(path string, owner proto.SessionID) {
	e.owners[path] = owner
	if e.owned[owner] == nil {
		e.owned[owner] = map[string]bool{}
	}
	e.owned[owner][path] = true
}

// learn adds the ephemerals of a snapshot, once the dump has reached the zxid of that
// snapshot.
func (e *ephemerals) learn(s *State) {
	for path, n := range s.walk("/") {
		// A fuzzy snapshot of Apache's may hold later ephemerals. Those are added when their txns
		// come.
		if _, ttl := n.Lifetime(); ttl == 0 && n.Stat().EphemeralOwner != 0 && n.Stat().Czxid <= s.Zxid() {
			e.add(path, n.Stat().EphemeralOwner)
		}
	}
	e.known = s.Snapshot.End
}

// follow is given each txn in turn. To a closeSession txn it adds the known ephemerals
// that the txn does not list, and it reports whether there may be unknown ones as well.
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
