// Package history tells what became of znodes, from the logs and snapshots of a server that runs.
//
// It opens the files by itself and only reads them, so the replica and the disk's goroutine take no part. A purge, a
// TRUNC or a SNAP may delete files meanwhile. That never makes an answer wrong: txns count only if they are committed,
// and lead without a gap to the last one that is searched.
package history

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

const configPath = "/zookeeper/config"

var (
	errGap     = errors.New("the logs have a gap")
	errUnfit   = errors.New("the snapshot is damaged, gone or too new")
	errArrived = errors.New("no more txns are wanted")
)

// Files are a server's logs and snapshots, for one search or export.
type Files struct {
	inspector *store.Inspector
	contents  store.Contents
	tree      datatree.Options
	maxBuffer int

	// newest holds, for each snapshot that has been read, the last txn up to its zxid that has left a trace in a Stat.
	newest map[proto.Zxid]proto.Zxid
}

// Open lists the files.
func Open(inspector *store.Inspector, tree datatree.Options, maxBuffer int) (*Files, error) {
	contents, err := inspector.Contents()
	return &Files{inspector, contents, tree, maxBuffer, map[proto.Zxid]proto.Zxid{}}, err
}

// Oldest returns the zxid of the oldest snapshot, or false if there is none.
func (f *Files) Oldest() (proto.Zxid, bool) {
	if len(f.contents.Snapshots) == 0 {
		return 0, false
	}
	return f.contents.Snapshots[0].Zxid, true
}

// scan visits the znodes of a snapshot. They may be trusted only once it has returned no error. It returns the last txn
// of which the snapshot may hold changes. That is above its zxid if Apache has written it under load, and the znodes
// are exact only once the txns up to there have been replayed.
func (f *Files) scan(snapshot store.File, visit func(*datatree.Stored) error) (end proto.Zxid, err error) {
	var newest proto.Zxid
	var visitErr error
	info, err := f.inspector.ReadSnapshot(snapshot, func(body io.Reader) error {
		return datatree.Scan(body, f.tree, f.maxBuffer, func(n *datatree.Stored) error {
			if string(n.Path) != configPath { // A server changes that Stat without a txn.
				for _, zxid := range [...]proto.Zxid{n.Mzxid, n.Pzxid} {
					end = max(end, zxid) // A snapshot of ZooKeeper 3.5 or older tells its end in no other way.
					if zxid <= snapshot.Zxid {
						newest = max(newest, zxid)
					}
				}
			}
			visitErr = visit(n)
			return visitErr
		})
	})
	switch {
	case visitErr != nil:
		return 0, visitErr
	case isLoss(err):
		return 0, errUnfit
	case err != nil:
		return 0, err
	}
	f.newest[snapshot.Zxid] = newest
	return max(end, info.End), nil
}

func isLoss(err error) bool {
	return errors.Is(err, store.ErrCorrupt) || errors.Is(err, fs.ErrNotExist)
}

// replay visits the txns after one zxid and up to another, or until visit returns errArrived. It returns the last that it
// has visited, and errGap if the logs do not lead that far. A txn is valid only during the call.
func (f *Files) replay(after, through proto.Zxid, visit func(*txn.Txn) error) (last proto.Zxid, err error) {
	if last = after; last >= through {
		return last, nil
	}
	var x txn.Txn
	var written proto.Zxid
	var passed bool
	err = f.inspector.Replay(after, func(t store.Txn) error {
		if passed = t.Zxid > through; passed || t.Zxid != last+1 && !f.joins(last, written, t.Zxid) {
			return errGap
		}
		if err := x.Decode(t.Bytes); err != nil {
			return fmt.Errorf("txn %v: %w", t.Zxid, err)
		}
		if changesZnodes(&x) {
			written = x.Zxid
		}
		if err := visit(&x); err != nil {
			return err
		}
		if last = t.Zxid; last == through {
			return errArrived
		}
		return nil
	})
	_, atSnapshot := f.newest[through]
	switch {
	case errors.Is(err, errArrived):
		return last, nil
	case err != nil && !errors.Is(err, errGap) && !isLoss(err):
		return last, err
	case through.Counter() == 0 && (passed || atSnapshot) && f.joins(last, written, through+1): // The start of an epoch is no txn.
		return last, nil
	}
	return last, errGap
}

// joins reports whether the first txn of an epoch may follow the last one that was read. written is the last that changed a znode.
//
// Apache keeps its old logs when it takes a SNAP. They may end early, or in txns that were never committed, and only the
// snapshot between the two epochs shows that. If it is named after the start of an epoch, its Stats have to tell.
func (f *Files) joins(last, written, next proto.Zxid) bool {
	for _, s := range f.contents.Snapshots {
		if s.Zxid > last && s.Zxid < next {
			if newest, read := f.newest[s.Zxid]; s.Zxid.Counter() != 0 || !read || newest > last || newest < written {
				return false
			}
		}
	}
	return true
}

func changesZnodes(x *txn.Txn) bool {
	for op := range effects(x) {
		if op.Path != configPath {
			return true
		}
	}
	return false
}

// effects yields what a txn does to each znode, in order. The close of a session yields a delete for each path that it lists.
func effects(x *txn.Txn) iter.Seq[*txn.Op] {
	return func(yield func(*txn.Op) bool) {
		switch {
		case x.Failure() != proto.OK, x.Type == txn.CreateSession, x.Type == txn.Error:
		case x.Type == txn.CloseSession:
			for _, path := range x.Paths {
				if !yield(&txn.Op{Type: txn.Delete, Path: path}) {
					return
				}
			}
		case x.Type == txn.Multi:
			for i := range x.Parts {
				if x.Parts[i].Type != txn.Check && !yield(&x.Parts[i]) {
					return
				}
			}
		default:
			yield(&x.Op)
		}
	}
}

func isDelete(op *txn.Op) bool { return op.Type == txn.Delete || op.Type == txn.DeleteContainer }

// within reports whether a path is top, or below it.
func within[Text string | []byte](path Text, top string) bool {
	return top == "/" || len(path) >= len(top) && string(path[:len(top)]) == top && (len(path) == len(top) || path[len(top)] == '/')
}
