package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A checkpoint records how far the history was synced. It is kept in the file
// zabkeeper.synced. The logs alone cannot tell that: a power cut may keep a later page of
// an unsynced batch and lose an earlier one, which looks just like a bad sector, and a log
// that is deleted leaves no trace. With the checkpoint, a loss above its high-water mark
// is a torn tail, and a loss below it is damage.
//
// The checkpoint is written after each sync of the log, but is not synced itself, so on
// disk it may lag behind the log. It must never be ahead. It is therefore committed
// (written and synced) before the history is shortened. Otherwise a crash just after a
// truncation would leave a log that ends below the high-water mark, and the server would
// refuse to start.
//
// It is also committed before a log is created, a snapshot gets its name, or an epoch is
// accepted. Recovery takes any of those that the checkpoint does not know of for Apache's
// work, and then ignores the checkpoint.
type checkpoint struct {
	synced proto.Zxid // The high-water mark: the history is durable up to this zxid.
	log    proto.Zxid // The zxid in the name of the newest log.
	open   bool       // That log may have an unsynced tail.

	// Apache does not update the checkpoint, and may truncate the log. If it has run, it has
	// left a later log, snapshot or accepted epoch than those recorded here.
	snapshot proto.Zxid
	accepted int64

	// The latest changes of epoch. An epoch may end at any zxid, so the zxids alone do not
	// show whether txns are missing before the first txn of the next epoch.
	epochChanges []epochChange
}

// An epochChange is two consecutive zxids of the history that belong to different epochs.
type epochChange struct{ from, to proto.Zxid }

func (n *checkpoint) addEpochChange(from, to proto.Zxid) {
	if len(n.epochChanges) > 0 && to <= n.epochChanges[len(n.epochChanges)-1].to {
		return
	}
	n.epochChanges = append(n.epochChanges[max(0, len(n.epochChanges)+1-maxEpochChanges):], epochChange{from, to})
}

// lower lowers the high-water mark to a zxid, and forgets later changes of epoch.
func (n *checkpoint) lower(zxid proto.Zxid) {
	n.synced = min(n.synced, zxid)
	n.epochChanges = slices.DeleteFunc(slices.Clone(n.epochChanges), func(s epochChange) bool { return s.to > zxid })
}

// The file has two slots of one sector each. Writes go to one slot while the other keeps
// what was last committed, so a torn write loses only what had not been committed.
//
//	slot  "ZKNT"  long serial, synced, log, open, snapshot, accepted, count
//	      (long from, to)...  zeros  int CRC-32
const (
	checkpointMagic = "ZKNT"
	slotSize        = 512
	maxEpochChanges = 28
)

type checkpointFile struct {
	checkpoint
	file   vfs.File
	serial int64 // It counts writes. The slot with the higher serial is the newer.
	slot   int64 // The slot to write to.
	buf    [slotSize]byte
}

// readCheckpoint returns the newer of the two slots, or nil if neither can be read.
func (s *Store) readCheckpoint() (*checkpoint, error) {
	var both [2 * slotSize]byte
	err := using(s.fs.Open, filepath.Join(s.logDir, checkpointName), func(f vfs.File) error {
		if _, err := f.ReadAt(both[:], 0); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		return f.Sync() // The newer slot must be durable before the other is overwritten.
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found *checkpoint
	for i := range int64(2) {
		if n, serial := decodeCheckpoint(both[i*slotSize:][:slotSize]); n != nil && (found == nil || serial > s.checkpoint.serial) {
			found, s.checkpoint.serial, s.checkpoint.slot = n, serial, 1-i
		}
	}
	return found, nil
}

func decodeCheckpoint(b []byte) (n *checkpoint, serial int64) {
	body, ok := b[:slotSize-4], string(b[:4]) == checkpointMagic
	long := func(i int) int64 { return int64(binary.BigEndian.Uint64(body[4+8*i:])) }
	zxid := func(i int) proto.Zxid { return proto.Zxid(long(i)) }
	if !ok || crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(b[len(body):]) {
		return nil, 0
	}
	n = &checkpoint{synced: zxid(1), log: zxid(2), open: long(3) != 0, snapshot: zxid(4), accepted: long(5)}
	for i := range int(min(long(6), maxEpochChanges)) {
		n.epochChanges = append(n.epochChanges, epochChange{zxid(7 + 2*i), zxid(8 + 2*i)})
	}
	return n, long(0)
}

// startCheckpoint replaces the checkpoint durably.
func (s *Store) startCheckpoint(n checkpoint) (err error) {
	if s.checkpoint.file == nil {
		path := filepath.Join(s.logDir, checkpointName)
		if s.checkpoint.file, err = s.fs.Edit(path); errors.Is(err, fs.ErrNotExist) {
			if s.checkpoint.file, err = s.fs.Create(path); err == nil {
				err = s.fs.SyncDir(s.logDir)
			}
		}
		if err != nil {
			return err
		}
	}
	s.checkpoint.checkpoint = n
	if err := s.checkpoint.commit(); err != nil {
		return err
	}
	return s.markLogDir()
}

// write writes the checkpoint without waiting for the disk.
func (f *checkpointFile) write() error {
	f.serial++
	var open int64
	if f.open {
		open = 1
	}
	clear(f.buf[:])
	b := append(f.buf[:0], checkpointMagic...)
	for _, v := range [...]int64{f.serial, int64(f.synced), int64(f.log), open, int64(f.snapshot), f.accepted, int64(len(f.epochChanges))} {
		b = binary.BigEndian.AppendUint64(b, uint64(v))
	}
	for _, s := range f.epochChanges {
		b = binary.BigEndian.AppendUint64(b, uint64(s.from))
		b = binary.BigEndian.AppendUint64(b, uint64(s.to))
	}
	binary.BigEndian.PutUint32(f.buf[slotSize-4:], crc32.ChecksumIEEE(f.buf[:slotSize-4]))
	_, err := f.file.WriteAt(f.buf[:], f.slot*slotSize)
	return err
}

// commit makes the checkpoint durable.
func (f *checkpointFile) commit() error {
	if err := f.write(); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.slot = 1 - f.slot
	// The other slot is written too, so that damage to one does not bring back an older checkpoint.
	return f.write()
}
