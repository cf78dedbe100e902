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

// ReadSnapshot reads a snapshot that has no file name to go by, compressed or
// not. It hands the body to restore, or skips it if that is nil, and checks the
// seals. Zxid and End are both the last zxid that the snapshot names, or -1.
func ReadSnapshot(from io.Reader, restore func(io.Reader) error) (info SnapshotInfo, err error) {
	buffered, name := bufio.NewReader(from), ""
	start, _ := buffered.Peek(len(snappyMagic)) // What is shorter fails below.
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

// OpenPending opens a snapshot for reading. The file stays readable whatever
// becomes of its name. It may run on any goroutine.
func (s *Store) OpenPending(p *PendingSnapshot) (vfs.File, error) { return s.fs.Open(p.file.Temp) }

// Discard removes a snapshot that is to get no name. It may run on any goroutine.
func (s *Store) Discard(p *PendingSnapshot) {
	_ = s.fs.Remove(p.file.Temp) // Failing that, the next Open does it.
}

// Adopt makes the history go on from a snapshot that lies beyond its end. A
// crash in the middle leaves all of the old history, or the snapshot. The older
// files stay until a purge.
func (s *Store) Adopt(p *PendingSnapshot) error {
	if err := s.ready(); err != nil {
		return err
	}
	return s.check(s.adopt(p))
}

func (s *Store) adopt(p *PendingSnapshot) error {
	// With a counter of 0, the next txn would seem to follow the old logs too.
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
