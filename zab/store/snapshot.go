package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash"
	"hash/adler32"
	"io"
	"math"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A snapshot, inside any compression, is:
//
//	header  "ZKSN"  int 2  long -1
//	body    ...  string "/"
//	seal    long Adler-32 of all before it  string "/"
//	digest  long zxid  int version  long digest  seal    optional
//	last    long zxid  seal                              optional
const (
	snapshotHeader = "ZKSN\x00\x00\x00\x02\xff\xff\xff\xff\xff\xff\xff\xff"
	slash          = "\x00\x00\x00\x01/"
	digestVersion  = 2

	sealSize   = 8 + len(slash)
	digestSize = 20 + sealSize
	lastSize   = 8 + sealSize
)

// SnapshotInfo is what a snapshot says about itself.
type SnapshotInfo struct {
	// Zxid is the name's: the snapshot has every txn up to it.
	Zxid proto.Zxid
	// Digest is that of the tree at DigestZxid. Zxid 0 means: do not check.
	DigestZxid proto.Zxid
	Digest     uint64
	// End is the highest zxid that the file is known to hold changes of. It is
	// above Zxid in the snapshots that Apache writes under load.
	End proto.Zxid
}

// A PendingSnapshot is durable under a temporary name, awaiting one call of
// Publish or Install. If neither comes, the next Open removes it.
type PendingSnapshot struct {
	file vfs.Replacement
	info SnapshotInfo
}

// WriteSnapshot writes and syncs a snapshot; body gets a buffered writer. It
// may run on any goroutine, and its failure leaves the store as it was.
func (s *Store) WriteSnapshot(info SnapshotInfo, body func(io.Writer) error) (*PendingSnapshot, error) {
	return s.WriteSnapshotInSteps(info, body, func() int64 { return math.MaxInt64 })
}

// A steppingWriter writes a file from its start, and syncs it after each step.
type steppingWriter struct {
	file          vfs.File
	step          func() int64
	written, left int64
}

func (w *steppingWriter) Write(b []byte) (int, error) {
	if w.left <= 0 {
		w.left = w.step()
	}
	n, err := w.file.WriteAt(b, w.written)
	w.written += int64(n)
	if w.left -= int64(n); err != nil || w.left > 0 {
		return n, err
	}
	return n, w.file.Sync()
}

// WriteSnapshotInSteps is WriteSnapshot for use while the log is being written. It
// syncs as it goes: one sync of a large file holds up the log's for as long as it takes.
// Before each step it calls step, which may wait, and returns how many bytes to write.
func (s *Store) WriteSnapshotInSteps(info SnapshotInfo, body func(io.Writer) error, step func() int64) (*PendingSnapshot, error) {
	if info.Zxid < 0 {
		return nil, errors.New("a snapshot needs a zxid")
	}
	info.End = max(info.End, info.Zxid, info.DigestZxid)
	path := fileAt(s.snapDir, snapshotPrefix, info.Zxid).path
	if s.opts.Compression != "" {
		path += "." + s.opts.Compression
	}
	p := &PendingSnapshot{file: s.replacement(path), info: info}
	err := p.file.Stage(s.fs, func(f vfs.File) error {
		disk := bufio.NewWriterSize(&steppingWriter{file: f, step: step}, readSize)
		packed := compress(s.opts.Compression, disk)
		if err := encodeSnapshot(packed, info, body); err != nil {
			return err
		}
		if err := packed.Close(); err != nil {
			return err
		}
		return disk.Flush()
	})
	if err != nil {
		return nil, advised(err)
	}
	return p, nil
}

func encodeSnapshot(to io.Writer, info SnapshotInfo, body func(io.Writer) error) error {
	sum := adler32.New()
	w := bufio.NewWriterSize(io.MultiWriter(sum, to), snappyBlock)
	if _, err := w.WriteString(snapshotHeader); err != nil {
		return err
	}
	if err := body(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	// Both trailers, always: Apache cannot read the second without the first.
	digest := binary.BigEndian.AppendUint64(nil, uint64(info.DigestZxid))
	digest = binary.BigEndian.AppendUint32(digest, digestVersion)
	digest = binary.BigEndian.AppendUint64(digest, info.Digest)
	last := binary.BigEndian.AppendUint64(nil, uint64(info.End))
	_, err := to.Write(slices.Concat(sealed(sum, nil), sealed(sum, digest), sealed(sum, last)))
	return err
}

// sealed returns a section followed by its seal, and adds both to the sum.
func sealed(sum hash.Hash32, section []byte) []byte {
	sum.Write(section)
	seal := append(binary.BigEndian.AppendUint64(nil, uint64(sum.Sum32())), slash...)
	sum.Write(seal)
	return slices.Concat(section, seal)
}

// Publish syncs the log and gives a snapshot its name. It discards one whose
// state a Truncate or an Install has since taken out of the history.
func (s *Store) Publish(p *PendingSnapshot) error {
	if err := s.ready(); err != nil {
		return err
	}
	if s.outdated(p.info) {
		return s.check(s.removePath(p.file.Temp))
	}
	if err := s.check(s.syncLog()); err != nil {
		return err
	}
	placed, err := s.place(p)
	if err == nil && placed.zxid > s.floor.zxid {
		err = s.setFloor(placed)
	}
	return s.check(err)
}

// outdated goes by zxid, which names one state for ever, and not by when the
// writing began: the state may have been captured well before that.
func (s *Store) outdated(info SnapshotInfo) bool {
	if !s.rewritten {
		return false
	}
	return info.Zxid <= s.installed || info.End > s.last ||
		slices.ContainsFunc(s.note.steps, func(t step) bool { return t.from < info.End && info.End < t.to })
}

func (s *Store) place(p *PendingSnapshot) (file, error) {
	f := file{p.file.Path, p.info.Zxid}
	s.note.snapshot = max(s.note.snapshot, f.zxid)
	if err := s.note.commit(); err != nil {
		return f, err
	}
	if err := p.file.Commit(s.fs); err != nil {
		return f, err
	}
	return f, s.spendMarkers()
}
