package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Loader rebuilds the state from a snapshot and the txns after it. If Load
// fails, what the Loader has built is to be discarded.
type Loader interface {
	// Restore decodes a snapshot's body into fresh state, and reads no further than the body's
	// end. If it fails, or a checksum is wrong, it is called again for an older snapshot.
	Restore(body io.Reader) error
	// Restored says that the checksums of the last snapshot given to Restore are right. If
	// there is no snapshot, the Loader starts from a new tree.
	Restored(SnapshotInfo)
	// Replay gets every txn after the snapshot, in order, and may keep it.
	Replay(Txn) error
}

// Loaded is the outcome of Load.
type Loaded struct {
	// Last is the end of the history, or -1 for an empty directory without
	// permission to start empty.
	Last proto.Zxid
	// NeedsSnapshot says that there was no snapshot, and that one must be published or
	// installed before the first Append. If Last is -1, it has to come from a leader.
	NeedsSnapshot bool
}

// Load restores the newest intact snapshot and replays the logs after it. It cuts off a
// torn tail. All that it has replayed is durable when it returns. It may be called again
// at any time.
func (s *Store) Load(l Loader) (Loaded, error) {
	if s.failed != nil {
		return Loaded{}, s.failed
	}
	r := &recovery{replay: replay{store: s}, loader: l}
	if err := s.check(r.load()); err != nil {
		return Loaded{}, err
	}
	s.last, s.loaded = r.last, true
	r.result.Last = r.last
	return r.result, nil
}

// A recovery is one run of Load.
type recovery struct {
	replay
	loader          Loader
	snapshots, logs []file

	base     *file // The snapshot restored, if any.
	info     SnapshotInfo
	passed   []passedOver // Newer snapshots that the replay has yet to meet.
	next     checkpoint   // The checkpoint to write once recovery has succeeded.
	replayed bool
	result   Loaded
}

// A passedOver is a damaged snapshot that is newer than the one restored. Its name still
// proves that the history went through its zxid, so the logs must lead there.
type passedOver struct {
	file
	damage error
}

func (r *recovery) load() (err error) {
	s := r.store
	if err = errors.Join(s.closeLog(), s.setFloor(noFloor)); err != nil {
		return err
	}
	if r.checkpoint, err = s.readCheckpoint(); err != nil {
		return err
	}
	if r.checkpoint != nil {
		r.next.epochChanges = slices.Clone(r.checkpoint.epochChanges)
	}
	if r.next.accepted, err = s.readEpoch(acceptedName); err != nil && !errors.Is(err, ErrCorrupt) {
		return err // Epochs reports a damaged file later.
	}
	if r.next.accepted < 0 && r.checkpoint != nil {
		r.next.accepted = r.checkpoint.accepted // The file is gone, so only the checkpoint remembers the promise.
	}
	if r.snapshots, r.logs, err = s.history(); err != nil {
		return err
	}
	if !r.apacheWroteLast() {
		r.next.accepted = r.checkpoint.accepted // The file may be lower. See keepPromise.
	}
	s.checkpoint.accepted = r.next.accepted // Quarantine needs it if the rest fails.
	if err = s.checkNotDamaged(); err != nil {
		return err
	}
	if !s.noLogDir {
		if err = s.checkLogDir(r.checkpoint, r.logs); err != nil {
			return err
		}
	}
	if err = r.restore(); err != nil {
		return err
	}
	r.apply = r.applyTxn
	err = r.run(r.logs)
	if len(r.passed) > 0 && (err == nil || errors.Is(err, ErrCorrupt)) {
		return r.passed[0].unreached(err)
	}
	if err != nil {
		return err
	}
	if err = r.verify(); err != nil {
		return err
	}
	return r.settle()
}

// restore gives the loader the newest snapshot that is intact.
func (r *recovery) restore() error {
	var failure error
	for _, f := range slices.Backward(r.snapshots) {
		err := r.store.checkComplete(f)
		if err == nil {
			err = r.restoreFrom(f)
			failure = cmp.Or(failure, err)
		}
		switch {
		case err == nil:
			r.base, r.last = &f, f.zxid
			r.meet(f.zxid)
			r.loader.Restored(r.info)
			return nil
		case errors.Is(err, ErrCorrupt):
			r.store.opts.Log.Warn().Str("file", f.path).Msg("snapshot is damaged; trying an older one and the logs")
		default:
			return err
		}
		r.passed = append(r.passed, passedOver{f, err})
	}
	r.result.NeedsSnapshot = true
	if failure != nil {
		return failure
	}
	r.meet(0) // A damaged snapshot.0 held no txn. Apache leaves one if it is killed in its first start.
	return nil
}

// restoreFrom gives the loader one snapshot. If that fails, it reads the checksums alone,
// to tell a damaged file from an intact one that the loader refuses.
func (r *recovery) restoreFrom(f file) (err error) {
	if r.info, err = r.store.readSnapshot(f, r.loader.Restore); !errors.Is(err, ErrCorrupt) {
		return err
	}
	switch _, checksumErr := r.store.readSnapshot(f, nil); {
	case checksumErr == nil:
		return intact{classified{fmt.Errorf("the snapshot's checksums are right, so check jute.maxbuffer: %w", err), ErrMaxBuffer}}
	case !errors.Is(checksumErr, ErrCorrupt):
		return checksumErr
	}
	return err
}

// meet records that the history has reached a zxid, so that a damaged snapshot of that
// zxid has cost nothing.
func (r *recovery) meet(zxid proto.Zxid) {
	r.passed = slices.DeleteFunc(r.passed, func(p passedOver) bool { return p.zxid == zxid })
}

func (r *recovery) applyTxn(t Txn) error {
	if r.base == nil && !r.store.opts.TrustEmptySnapshot {
		err := fmt.Errorf("there is a log but no intact snapshot in %s (if ZooKeeper 3.4 left it so, "+
			"start once with zookeeper.snapshot.trust.empty=true)", r.store.snapDir)
		if r.checkpoint == nil && len(r.snapshots) == 0 {
			return intact{err}
		}
		return err
	}
	if t.Zxid != r.last+1 {
		r.next.addEpochChange(r.last, t.Zxid)
	}
	r.meet(t.Zxid)
	r.replayed = true
	if err := r.loader.Replay(Txn{t.Zxid, bytes.Clone(t.Bytes)}); err != nil {
		return intact{err}
	}
	return nil
}

// unreached returns the error for logs that do not lead to the snapshot's zxid. That can
// happen without damage to the logs, if the snapshot came from a leader.
func (p passedOver) unreached(logDamage error) error {
	return errors.Join(fmt.Errorf("no older snapshot and logs lead to %v: %w", p.zxid, p.damage), logDamage)
}

// apacheWroteLast reports whether the checkpoint is missing or out of date. It is out of
// date if there is a later log, snapshot or accepted epoch than it knows of.
func (r *recovery) apacheWroteLast() bool {
	n := r.checkpoint
	return n == nil || newest(r.logs) > n.log || newest(r.snapshots) > n.snapshot || r.next.accepted > n.accepted
}

// verify fails if there is evidence that the history was once longer than what was
// replayed.
func (r *recovery) verify() error {
	n := r.checkpoint
	if r.apacheWroteLast() {
		// Without a checkpoint, only the snapshot is evidence. It holds changes up to End, and
		// Apache has logged all of those. A counter of 0 is the start of an epoch, which is not a
		// txn.
		if r.base != nil && r.last < r.info.End && r.info.End.Counter() != 0 {
			path, offset := r.endOfLog(newest(r.logs))
			return corrupt(path, offset, "the log ends at %v, but %s holds changes up to %v", r.last, r.base.path, r.info.End)
		}
		return nil
	}
	if r.last < n.synced {
		path, offset := r.endOfLog(n.log)
		return corrupt(path, offset, "the history ends at %v, but was synced up to %v (to accept that loss, delete %s)",
			r.last, n.synced, filepath.Join(r.store.logDir, checkpointName))
	}
	return nil
}

// endOfLog returns the place where the missing records should be, given the zxid in the
// name of their log.
func (r *recovery) endOfLog(name proto.Zxid) (path string, offset int64) {
	if name < 0 {
		return r.store.snapDir, 0
	}
	if n := len(r.visited); n > 0 && r.visited[n-1].zxid >= name {
		return r.visited[n-1].path, r.visited[n-1].end
	}
	return fileAt(r.store.logDir, logPrefix, name).path + " (missing)", 0
}
