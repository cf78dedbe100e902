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

// A note says how far the history was synced. The logs alone cannot: a power
// cut may keep a later page of an unsynced batch and lose an earlier one,
// which looks just like a bad sector, and a log that is gone leaves no trace.
//
// The note is rewritten after each sync but not waited for, so on disk it may
// lag. It must never lead: it is committed before the history is shortened.
// It is also committed before a log is created, so that recovery knows whose
// tail it is looking at, and before a snapshot or a promise, which would void it.
type note struct {
	synced proto.Zxid // The history reached this zxid durably.
	log    proto.Zxid // The name of the newest log.
	open   bool       // That log may have an unsynced tail.

	// Apache ignores the note, and may truncate. If it has run, it has left a
	// later log, snapshot or accepted epoch than the note knows of.
	snapshot proto.Zxid
	accepted int64

	// The latest changes of epoch. Any zxid may precede the first of an epoch,
	// so the gap rule is blind to a loss there.
	steps []step
}

// A step is two neighbours in the history that differ in epoch.
type step struct{ from, to proto.Zxid }

func (n *note) addStep(from, to proto.Zxid) {
	if len(n.steps) > 0 && to <= n.steps[len(n.steps)-1].to {
		return
	}
	n.steps = append(n.steps[max(0, len(n.steps)+1-maxSteps):], step{from, to})
}

// lower forgets all that follows a zxid.
func (n *note) lower(zxid proto.Zxid) {
	n.synced = min(n.synced, zxid)
	n.steps = slices.DeleteFunc(slices.Clone(n.steps), func(s step) bool { return s.to > zxid })
}

// The file is two slots of a sector each. Writes go to one while the other
// keeps what was last committed, so a torn write loses only what was advisory.
//
//	slot  "ZKNT"  long serial, synced, log, open, snapshot, accepted, count
//	      (long from, to)...  zeros  int CRC-32
const (
	noteMagic = "ZKNT"
	slotSize  = 512
	maxSteps  = 28
)

type noteFile struct {
	note
	file   vfs.File
	serial int64 // The slot with the higher one is the newer.
	slot   int64 // The one to write to.
	buf    [slotSize]byte
}

// readNote returns nil if there is no note that can be read.
func (s *Store) readNote() (*note, error) {
	var both [2 * slotSize]byte
	err := using(s.fs.Open, filepath.Join(s.logDir, noteName), func(f vfs.File) error {
		if _, err := f.ReadAt(both[:], 0); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		return f.Sync() // The newer slot must be safe before the other is reused.
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found *note
	for i := range int64(2) {
		if n, serial := decodeNote(both[i*slotSize:][:slotSize]); n != nil && (found == nil || serial > s.note.serial) {
			found, s.note.serial, s.note.slot = n, serial, 1-i
		}
	}
	return found, nil
}

func decodeNote(b []byte) (n *note, serial int64) {
	body, ok := b[:slotSize-4], string(b[:4]) == noteMagic
	long := func(i int) int64 { return int64(binary.BigEndian.Uint64(body[4+8*i:])) }
	zxid := func(i int) proto.Zxid { return proto.Zxid(long(i)) }
	if !ok || crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(b[len(body):]) {
		return nil, 0
	}
	n = &note{synced: zxid(1), log: zxid(2), open: long(3) != 0, snapshot: zxid(4), accepted: long(5)}
	for i := range int(min(long(6), maxSteps)) {
		n.steps = append(n.steps, step{zxid(7 + 2*i), zxid(8 + 2*i)})
	}
	return n, long(0)
}

// startNote replaces the note durably.
func (s *Store) startNote(n note) (err error) {
	if s.note.file == nil {
		path := filepath.Join(s.logDir, noteName)
		if s.note.file, err = s.fs.Edit(path); errors.Is(err, fs.ErrNotExist) {
			if s.note.file, err = s.fs.Create(path); err == nil {
				err = s.fs.SyncDir(s.logDir)
			}
		}
		if err != nil {
			return err
		}
	}
	s.note.note = n
	if err := s.note.commit(); err != nil {
		return err
	}
	return s.markLogDir()
}

// write hands the note to the page cache.
func (f *noteFile) write() error {
	f.serial++
	var open int64
	if f.open {
		open = 1
	}
	clear(f.buf[:])
	b := append(f.buf[:0], noteMagic...)
	for _, v := range [...]int64{f.serial, int64(f.synced), int64(f.log), open, int64(f.snapshot), f.accepted, int64(len(f.steps))} {
		b = binary.BigEndian.AppendUint64(b, uint64(v))
	}
	for _, s := range f.steps {
		b = binary.BigEndian.AppendUint64(b, uint64(s.from))
		b = binary.BigEndian.AppendUint64(b, uint64(s.to))
	}
	binary.BigEndian.PutUint32(f.buf[slotSize-4:], crc32.ChecksumIEEE(f.buf[:slotSize-4]))
	_, err := f.file.WriteAt(f.buf[:], f.slot*slotSize)
	return err
}

// commit makes the note durable.
func (f *noteFile) commit() error {
	if err := f.write(); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.slot = 1 - f.slot
	return f.write() // So that damage to one slot does not bring back an older note.
}
