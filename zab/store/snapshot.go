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
//	sum     long Adler-32 of all before it  string "/"
//	digest  long zxid  int version  long digest  sum     optional
//	last    long zxid  sum                               optional
const (
	snapshotHeader = "ZKSN\x00\x00\x00\x02\xff\xff\xff\xff\xff\xff\xff\xff"
	slash          = "\x00\x00\x00\x01/"
	digestVersion  = 2

	checksumSize = 8 + len(slash)
	digestSize   = 20 + checksumSize
	lastSize     = 8 + checksumSize
)

// SnapshotInfo is what a snapshot says about itself.
type SnapshotInfo struct {
	// Zxid is the zxid in the name. The snapshot has every txn up to it.
	Zxid proto.Zxid
	// Digest is the tree's digest at DigestZxid. A DigestZxid of 0 means that there is none.
	DigestZxid proto.Zxid
	Digest     uint64
	// End is the highest zxid that the file is known to hold changes of. It is
	// above Zxid in the snapshots that Apache writes under load.
	End proto.Zxid
}

// A PendingSnapshot is a snapshot that is durable under a temporary name. It is given to
// one call of Publish, Install, Adopt or Discard. Otherwise the next Open removes it.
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
	w.left -= int64(n)
	if err != nil || w.left > 0 {
		return n, err
	}
	return n, w.file.Sync()
}

// WriteSnapshotInSteps is WriteSnapshot for use while the log is being written. It syncs
// after each step, because one sync of a large file would hold up the syncs of the log for
// as long as it takes. Before each step it calls step, which may wait, and which returns
// how many bytes to write.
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
	// Both trailers are always written. Apache's FileSnap reads them in this order and they
	// have no tags, so it would misread the second without the first.
	digest := binary.BigEndian.AppendUint64(nil, uint64(info.DigestZxid))
	digest = binary.BigEndian.AppendUint32(digest, digestVersion)
	digest = binary.BigEndian.AppendUint64(digest, info.Digest)
	last := binary.BigEndian.AppendUint64(nil, uint64(info.End))
	_, err := to.Write(slices.Concat(withChecksum(sum, nil), withChecksum(sum, digest), withChecksum(sum, last)))
	return err
}

// withChecksum returns a section followed by its checksum, and adds both to sum.
func withChecksum(sum hash.Hash32, section []byte) []byte {
	sum.Write(section)
	checksum := append(binary.BigEndian.AppendUint64(nil, uint64(sum.Sum32())), slash...)
	sum.Write(checksum)
	return slices.Concat(section, checksum)
}

// Publish gives a snapshot its name. It syncs the log first, so that the log always
// reaches the snapshot and an older snapshot can stand in for it. If a Truncate or an
// Install has meanwhile taken its state out of the history, the snapshot is deleted
// instead.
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

// outdated reports whether a snapshot's state is no longer part of the history. It decides
// by the zxid, which always names the same state. The time at which the writing began
// would not do, because the state may have been frozen long before that.
func (s *Store) outdated(info SnapshotInfo) bool {
	if !s.rewritten {
		return false
	}
	return info.Zxid <= s.installed || info.End > s.last ||
		slices.ContainsFunc(s.checkpoint.epochChanges, func(t epochChange) bool { return t.from < info.End && info.End < t.to })
}

// place gives a snapshot its name, after it has told the checkpoint.
func (s *Store) place(p *PendingSnapshot) (file, error) {
	f := file{p.file.Path, p.info.Zxid}
	s.checkpoint.snapshot = max(s.checkpoint.snapshot, f.zxid)
	if err := s.checkpoint.commit(); err != nil {
		return f, err
	}
	if err := p.file.Commit(s.fs); err != nil {
		return f, err
	}
	return f, s.removeInitializeFiles()
}
