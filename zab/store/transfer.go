package store

import (
	"bufio"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"strings"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file takes snapshots out of a running store, and brings them into one.

// ReadSnapshot reads a snapshot from a stream, and finds out from its first bytes whether
// it is compressed. It hands the body to restore, or skips it if restore is nil, and
// verifies the checksums. Zxid and End are both the highest zxid in the trailers, or -1 if
// there are none.
func ReadSnapshot(from io.Reader, restore func(io.Reader) error) (info SnapshotInfo, err error) {
	buffered, name := bufio.NewReader(from), ""
	start, _ := buffered.Peek(len(snappyMagic)) // A shorter stream fails below.
	for _, suffix := range []string{"." + gzipSuffix, "." + snappySuffix} {
		if strings.HasPrefix(string(start), magicOf(suffix)) {
			name = suffix
		}
	}
	info = SnapshotInfo{Zxid: -1, End: -1}
	r := &summingReader{sum: adler32.New(), buf: make([]byte, 0, readSize)}
	if r.from, err = decompress(name, buffered); err == nil {
		err = r.decode(&info, restore)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the snapshot ends early")
	}
	if err != nil {
		return info, Corrupt(fmt.Errorf("at offset %d: %w", r.offset+int64(r.pos), err))
	}
	info.Zxid = info.End
	return info, nil
}

// OpenPending opens a snapshot for reading. The open file stays readable after the
// snapshot is published or discarded. It may run on any goroutine.
func (s *Store) OpenPending(p *PendingSnapshot) (vfs.File, error) { return s.fs.Open(p.file.Temp) }

// Discard removes a snapshot that is to get no name. It may run on any goroutine.
func (s *Store) Discard(p *PendingSnapshot) {
	_ = s.fs.Remove(p.file.Temp) // If this fails, the next Open removes the file.
}

// Adopt makes the history go on from a snapshot whose zxid is after its end, as when an
// operator restores a backup. A crash in the middle leaves either all of the old history
// or the snapshot. The older files stay until a purge.
func (s *Store) Adopt(p *PendingSnapshot) error {
	if err := s.ready(); err != nil {
		return err
	}
	return s.check(s.adopt(p))
}

func (s *Store) adopt(p *PendingSnapshot) error {
	// A counter of 0 is refused. The next txn would be the first of an epoch, which may follow
	// any zxid, so a recovery from an older snapshot would replay it over the old history.
	if p.info.Zxid <= s.last || p.info.Zxid.Counter() == 0 {
		return fmt.Errorf("a history that ends at %v cannot go on from %v", s.last, p.info.Zxid)
	}
	if err := s.beginRewrite(s.last); err != nil {
		return err
	}
	placed, err := s.place(p)
	if err != nil {
		return err
	}
	return s.endRewrite(p.info.Zxid, placed)
}
