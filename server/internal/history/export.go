package history

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// This file gives a subtree as it once was. It keeps in memory only what the txns since a snapshot have changed, and lays
// that over the znodes of the snapshot as they are read.

const maxPatchBytes = 256 << 20

var errTooOld = errors.New("no snapshot and logs that are left lead to that point")

// A patch is what txns have made of a znode. Unless it is whole, its unknown parts are as in the snapshot.
type patch struct {
	znode
	whole bool
}

// Export visits the znodes of a subtree, and returns the last txn that they include. It
// checks no rights. through must be committed and logged.
func (f *Files) Export(q control.ExportQuery, through proto.Zxid, visit func(*control.PastZnode) error) (proto.Zxid, error) {
	asOf, err := parsePoint(q.AsOf, math.MaxInt64)
	if err = cmp.Or(checkPath(q.Path), err); err != nil {
		return 0, err
	}
	if q.AsOf.Zxid == "" {
		if asOf.zxid, err = f.lastBefore(asOf.ms, through); err != nil {
			return 0, err
		}
	} else if asOf.zxid > through {
		return 0, fmt.Errorf("the last txn is %v", through)
	}
	for _, snapshot := range slices.Backward(f.contents.Snapshots) {
		if snapshot.Zxid > asOf.zxid {
			continue
		}
		// The snapshot is read twice, because nothing may be sent before its checksum and its end are known.
		end, err := f.scan(snapshot, func(*datatree.Stored) error { return nil })
		if errors.Is(err, errUnfit) || err == nil && end > asOf.zxid {
			continue
		} else if err != nil {
			return 0, err
		}
		e := exporter{top: q.Path, visit: visit, patches: map[string]*patch{}, closed: map[proto.SessionID]bool{}}
		if _, err := f.replay(snapshot.Zxid, asOf.zxid, e.follow); errors.Is(err, errGap) {
			break
		} else if err != nil {
			return 0, err
		}
		if _, err := f.scan(snapshot, e.stored); err != nil {
			return 0, err
		}
		return asOf.zxid, e.finish(asOf.zxid)
	}
	return 0, errTooOld
}

// lastBefore returns the txn before the first that is later than a time.
func (f *Files) lastBefore(ms int64, through proto.Zxid) (proto.Zxid, error) {
	for _, log := range slices.Backward(f.contents.Logs) {
		last, err := f.replay(log.Zxid-1, through, func(x *txn.Txn) error {
			if x.Time > ms {
				return errArrived
			}
			return nil
		})
		if err != nil && !errors.Is(err, errGap) {
			return 0, err
		}
		if err == nil && last >= log.Zxid {
			return last, nil
		}
	}
	return 0, errTooOld
}

type exporter struct {
	top   string
	visit func(*control.PastZnode) error
	found bool

	patches map[string]*patch
	closed  map[proto.SessionID]bool // Their ephemerals are gone, whether or not the txn lists them.
	bytes   int
}

func (e *exporter) patchAt(path string) *patch {
	if e.patches[path] == nil {
		e.patches[path], e.bytes = &patch{znode: unknownZnode()}, e.bytes+len(path)+2*entryBytes
	}
	return e.patches[path]
}

func (e *exporter) follow(x *txn.Txn) error {
	if x.Type == txn.CloseSession {
		e.closed[x.Session], e.bytes = true, e.bytes+entryBytes
	}
	for op := range effects(x) {
		if !within(op.Path, e.top) {
			continue
		}
		p := e.patchAt(op.Path)
		e.bytes -= p.size()
		p.apply(x.Session, op, math.MaxInt)
		e.bytes += p.size()
		p.whole = p.whole || op.Type.IsCreate() || isDelete(op)
		if op.Type.IsCreate() && op.Path != e.top {
			parent := e.patchAt(path.Dir(op.Path))
			parent.sequence = max(parent.sequence, op.Version)
		}
	}
	if e.bytes > maxPatchBytes {
		return errors.New("too much of that subtree was changed since the snapshot before; use `zabkeeper export --from` on a data directory")
	}
	return nil
}

func (e *exporter) stored(s *datatree.Stored) error {
	if !within(s.Path, e.top) {
		return nil
	}
	n := storedZnode(s, math.MaxInt)
	if p := e.patches[string(s.Path)]; p != nil {
		if p.whole {
			return nil
		}
		if p.length != unknown {
			n.data, n.length, n.version = p.data, p.length, p.version
		}
		if p.acl != nil {
			n.acl = p.acl
		}
		n.sequence = max(n.sequence, p.sequence)
	}
	return e.send(string(s.Path), &n)
}

func (e *exporter) send(path string, n *znode) error {
	if !n.exists || e.closed[n.owner] {
		return nil
	}
	e.found = true
	described := n.describe(false)
	described.Path, described.Sequence = path, n.sequence
	return e.visit(described)
}

func (e *exporter) finish(asOf proto.Zxid) error {
	for path, p := range e.patches {
		if p.whole {
			if err := e.send(path, &p.znode); err != nil {
				return err
			}
		}
	}
	if !e.found {
		return control.Errorf(control.NoNode, "there was no such znode as of %v", asOf)
	}
	return nil
}
