package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// An Inspector reads a store's files for the tools. It changes nothing.
type Inspector struct {
	fs              vfs.FS
	snapDir, logDir string
	maxRecord       int
}

// Inspect takes the directories that hold the files, whatever their names.
func Inspect(fs vfs.FS, snapDir, logDir string, maxRecordBytes int) *Inspector {
	return &Inspector{fs, snapDir, logDir, cmp.Or(maxRecordBytes, defaultMaxRecord)}
}

// store returns one that runs a server's own code, to no effect.
func (i *Inspector) store() *Store {
	return &Store{fs: &dryFS{FS: i.fs}, snapDir: i.snapDir, logDir: i.logDir, dry: true, floor: floor{file: noFloor}, noLogDir: i.logDir == i.snapDir, opts: Options{
		DataDir: filepath.Dir(i.snapDir), LogDir: filepath.Dir(i.logDir), AutoCreateDB: true, MaxRecordBytes: i.maxRecord,
	}}
}

// A File is a log or a snapshot, and the zxid in its name.
type File struct {
	Path string
	Zxid proto.Zxid
}

// Contents is what can be told without reading a log or a snapshot.
type Contents struct {
	Snapshots, Logs   []File                    // Oldest first.
	Accepted, Current int64                     // The epochs; -1 if missing or damaged.
	Synced            proto.Zxid                // How far the history once reached, or -1.
	EpochEnds         map[proto.Zxid]proto.Zxid // What precedes the first txn of each recent epoch.
	Marked            bool                      // This member has lost its data, and not yet healed.
	LogDirGone        bool                      // The logs were kept apart, and not in this directory.
}

// Contents lists the directories.
func (i *Inspector) Contents() (Contents, error) {
	s, c := i.store(), Contents{Synced: -1}
	if err := s.checkNotReplacing(); err != nil {
		return c, err
	}
	n, noteErr := s.readNote() // First, so that it is not ahead of a running server's logs.
	snapshots, logs, err := s.history()
	if err != nil {
		return c, err
	}
	for _, f := range snapshots {
		c.Snapshots = append(c.Snapshots, File{f.path, f.zxid})
	}
	for _, f := range logs {
		c.Logs = append(c.Logs, File{f.path, f.zxid})
	}
	if n != nil {
		c.Synced, c.EpochEnds = n.synced, map[proto.Zxid]proto.Zxid{}
		for _, s := range n.steps {
			c.EpochEnds[s.to] = s.from
		}
	}
	var acceptedErr, currentErr error
	c.Accepted, acceptedErr = s.readEpoch(acceptedName)
	c.Current, currentErr = s.readEpoch(currentName)
	markErr := s.checkUnmarked()
	c.Marked = markErr != nil
	logDirErr := s.checkLogDir(n, logs)
	c.LogDirGone = logDirErr != nil
	for _, err := range []error{noteErr, acceptedErr, currentErr, markErr, logDirErr} {
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return c, err
		}
	}
	return c, nil
}

// Load finds what Store.Load would.
func (i *Inspector) Load(l Loader) (Loaded, error) { return i.store().Load(l) }

// CheckEpochs returns the error that Store.Epochs would.
func (i *Inspector) CheckEpochs(last proto.Zxid) error {
	s := i.store()
	n, err := s.readNote()
	if err != nil {
		return err
	}
	if n != nil {
		s.note.accepted = n.accepted
	}
	_, _, err = s.Epochs(last)
	return err
}

// Purgeable returns the files that Store.Purge would delete, in its order.
func (i *Inspector) Purgeable(retain int) ([]string, error) {
	s := i.store()
	err := s.Purge(retain)
	return s.fs.(*dryFS).removed, err
}

// ReadSnapshot hands the body to restore, and checks the seals. An error wraps
// ErrCorrupt only if they are wrong.
func (i *Inspector) ReadSnapshot(f File, restore func(io.Reader) error) (SnapshotInfo, error) {
	r := recovery{replay: replay{store: i.store()}, loader: restorer{restore: restore}}
	err := r.restoreFrom(file{f.Path, f.Zxid})
	if errors.As(err, &intact{}) {
		// The result must not match ErrCorrupt, or a repair would give up a good file.
		err = classified{errors.New(Brief(err)), ErrMaxBuffer}
	}
	return r.info, err
}

type restorer struct {
	Loader
	restore func(io.Reader) error
}

func (r restorer) Restore(body io.Reader) error { return r.restore(body) }

// An Entry is a record of a log, or a stretch that holds none.
type Entry struct {
	Txn    // Valid during the call; no bytes for a stretch.
	Offset int64
	Fault  string // What is wrong with a stretch.
	Torn   bool   // The stretch is an unfinished end, as a crash leaves.
}

// ReadLog visits all of a log but its padding, going on past any damage.
func (i *Inspector) ReadLog(f File, visit func(Entry) error) error {
	return i.store().readLog(f.Path, func(r *logReader) error {
		for {
			for r.next() {
				if err := visit(Entry{Txn: Txn{zxidOf(r.txn), r.txn}, Offset: r.start}); err != nil {
					return err
				}
			}
			if err := r.checkNotOversized(f.Path); err != nil || r.onlyZerosFrom(r.end) {
				return err
			}
			e := Entry{Offset: r.end, Fault: string(r.ending), Torn: r.ending == noRecord || r.ending == noHeader}
			more := r.resume()
			e.Torn = e.Torn && !more
			if err := visit(e); err != nil || !more {
				return err
			}
		}
	})
}

func (r *logReader) checkNotOversized(path string) error {
	if r.ending == badLength && r.endsAtWholeRecord() {
		return fmt.Errorf("%s at offset %d: %w", path, r.end, errOversized)
	}
	return nil
}

// Replay gives apply the txns after a zxid, as far as they have no gap. Unlike
// Load, it goes on past damage that has cost none of them. An error of apply's
// is returned as it is; a txn is valid during the call.
func (i *Inspector) Replay(after proto.Zxid, apply func(Txn) error) error {
	s := i.store()
	logs, err := s.list(s.logDir, logPrefix)
	if err != nil {
		return err
	}
	var applyErr error
	p := replay{store: s, last: after, apply: func(t Txn) error {
		applyErr = apply(t)
		return applyErr
	}}
	if p.note, err = s.readNote(); err != nil {
		return err
	}
	first, err := s.firstLog(logs, after+1)
	for _, log := range logs[first:] {
		if err == nil {
			err = s.readLog(log.path, func(r *logReader) error { return p.salvage(log, r, log.zxid == newest(logs)) })
		}
	}
	return cmp.Or(applyErr, err, p.doubt)
}

// salvage is records and ending, but takes all damage for a doubt.
func (p *replay) salvage(log file, r *logReader, isNewest bool) error {
	for {
		if err := p.records(log, r); err != nil {
			return err
		}
		if err := r.checkNotOversized(log.path); err != nil {
			return err
		}
		damage := corrupt(log.path, r.end, "%s", r.ending)
		if !r.resume() {
			break
		}
		if zxidOf(r.txn) > p.last {
			p.doubt = cmp.Or(p.doubt, damage)
		}
	}
	if r.ending == badLength {
		p.doubt = cmp.Or(p.doubt, corrupt(log.path, r.end, "%s", r.ending))
	} else if err := p.ending(log, r, isNewest); err != nil {
		p.doubt = cmp.Or(p.doubt, err)
	}
	return nil
}

// Lock keeps ZabKeeper out of the directories until unlock, and fails if it is
// there. Where it has never run there is no lock file, and none is made.
func (i *Inspector) Lock() (unlock func() error, err error) {
	s := i.store()
	for n, dir := range []string{i.snapDir, i.logDir} {
		path := filepath.Join(dir, lockName)
		err := using(s.fs.Open, path, func(vfs.File) error { return nil })
		if errors.Is(err, fs.ErrNotExist) || n > 0 && dir == i.snapDir {
			continue
		}
		lock, err := i.fs.Lock(path)
		if err != nil {
			return nil, errors.Join(err, s.release())
		}
		s.locks = append(s.locks, lock)
	}
	return s.release, nil
}
