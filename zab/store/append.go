package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// maxWrite bounds the buffer in which a batch of large txns is gathered for one write.
const maxWrite = 4 << 20

// A logWriter is the log being appended to.
type logWriter struct {
	file      vfs.File
	end       int64 // Where the records end.
	allocated int64 // The size of the file, with its padding of zeros.
	dirty     bool  // Records have been written since the last sync.
	buf       []byte
}

// Append writes txns, which must continue the history, and does not wait for the disk. The
// caller may reuse their bytes afterwards. If Append refuses one txn, it writes none.
func (s *Store) Append(txns []Txn) error {
	if err := s.ready(); err != nil || len(txns) == 0 {
		return err
	}
	// A txn that recovery would refuse must not reach the disk, or the server could not start
	// again.
	last := s.last
	for _, t := range txns {
		switch n := len(t.Bytes); {
		case n > s.opts.MaxRecordBytes:
			return classified{fmt.Errorf("txn %v has %d bytes, and jute.maxbuffer allows %d", t.Zxid, n, s.opts.MaxRecordBytes), ErrMaxBuffer}
		case n < minTxn || zxidOf(t.Bytes) != t.Zxid:
			return fmt.Errorf("txn %v has no header with that zxid", t.Zxid)
		case !t.Zxid.Follows(last):
			return fmt.Errorf("txn %v cannot follow %v", t.Zxid, last)
		}
		last = t.Zxid
	}
	if s.isAfterCurrentEpoch(last) {
		return s.check(s.appendAcrossEpochs(txns))
	}
	return s.check(s.append(txns))
}

// appendAcrossEpochs has currentEpoch follow the log, one epoch at a time.
func (s *Store) appendAcrossEpochs(txns []Txn) error {
	i := slices.IndexFunc(txns, func(t Txn) bool { return s.isAfterCurrentEpoch(t.Zxid) })
	if i < 0 {
		return s.append(txns)
	}
	err := s.enterEpoch(txns[i].Zxid.Epoch(), func() error {
		if err := s.append(txns[:i+1]); err != nil {
			return err
		}
		return s.syncLog()
	})
	if err != nil || i == len(txns)-1 {
		return err
	}
	return s.appendAcrossEpochs(txns[i+1:])
}

func (s *Store) append(txns []Txn) error {
	if limit := s.opts.LogSizeLimitBytes; s.log != nil && limit > 0 && s.log.end > limit {
		if err := s.closeLog(); err != nil {
			return err
		}
	}
	if s.log == nil {
		if err := s.createLog(txns[0].Zxid); err != nil {
			return err
		}
	}
	w := s.log
	for i, t := range txns {
		if t.Zxid != s.last+1 {
			s.checkpoint.addEpochChange(s.last, t.Zxid)
		}
		s.last, w.buf = t.Zxid, appendRecord(w.buf, t.Bytes)
		if i == len(txns)-1 || len(w.buf) >= maxWrite {
			if err := w.flush(s.opts.PreAllocBytes); err != nil {
				return err
			}
		}
	}
	return nil
}

func appendRecord(b, txn []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, uint64(adler32.Checksum(txn)))
	b = binary.BigEndian.AppendUint32(b, uint32(len(txn)))
	return append(append(b, txn...), endOfRecord)
}

func (w *logWriter) flush(preAlloc int64) error {
	end := w.end + int64(len(w.buf))
	if preAlloc > 0 && end > w.allocated {
		w.allocated = (end/preAlloc + 1) * preAlloc
		if err := w.file.Truncate(w.allocated); err != nil {
			return fmt.Errorf("making room at offset %d: %w", w.end, err)
		}
	}
	if _, err := w.file.WriteAt(w.buf, w.end); err != nil {
		return fmt.Errorf("appending at offset %d: %w", w.end, err)
	}
	w.end, w.buf, w.dirty = end, w.buf[:0], true
	return nil
}

// createLog starts a new log. The header is written under a temporary name, because Apache
// 3.8 refuses to start on a log without one, which a crash could otherwise leave.
func (s *Store) createLog(first proto.Zxid) error {
	s.checkpoint.log, s.checkpoint.open = first, true
	if err := s.checkpoint.commit(); err != nil {
		return err
	}
	path := fileAt(s.logDir, logPrefix, first).path
	if err := s.replacement(path).WriteBytes(s.fs, []byte(logHeader)); err != nil {
		return err
	}
	f, err := s.fs.Edit(path)
	if err == nil {
		s.log = &logWriter{file: f, end: logHeaderSize}
	}
	return err
}

// Sync makes all that was appended durable, unless ForceSync is off. After a
// failed write or sync, every later call fails.
func (s *Store) Sync() error {
	if err := s.ready(); err != nil || !s.opts.ForceSync {
		return err
	}
	return s.check(s.syncLog())
}

func (s *Store) syncLog() error {
	if s.log == nil || !s.log.dirty {
		return nil
	}
	if err := s.log.file.Sync(); err != nil {
		return fmt.Errorf("syncing up to offset %d: %w", s.log.end, err)
	}
	s.log.dirty, s.checkpoint.synced = false, s.last
	return s.checkpoint.write()
}

// Roll makes the next Append start a new log.
func (s *Store) Roll() error {
	if err := s.ready(); err != nil {
		return err
	}
	return s.check(s.closeLog())
}

// closeLog syncs the log and cuts off its padding. Because of the sync, only the newest
// log can ever have a torn tail. Without padding, recovery has no zeros to search for
// further records.
func (s *Store) closeLog() error {
	w := s.log
	if w == nil {
		return nil
	}
	if err := s.syncLog(); err != nil {
		return err
	}
	s.log, s.checkpoint.open = nil, false
	if err := errors.Join(w.file.Truncate(w.end), w.file.Close()); err != nil {
		return err
	}
	return s.checkpoint.write()
}
