package store

import (
	"fmt"
	"io"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file reads txns back from the logs of a running store, for a learner that has missed them.

// skipFactor bounds what one ReadTxns passes over in search of its first txn, as a multiple of what it may return.
const skipFactor = 32

// A Position is where a ReadTxns has stopped. With the zero Position it searches the logs.
type Position struct {
	Log    proto.Zxid // The zxid in the name of the log.
	Offset int64
}

// ReadTxns returns the txns that the logs hold after one zxid and up to another, whose Append must have
// returned. It stops early once it has about maxBytes, and even with no txn if it has searched for long. To go
// on, call it again with the last zxid and the Position that it has returned. It fails if the logs are damaged
// or end before through.
//
// It does not look for gaps. The first txn of an epoch may follow any other, so only a caller that knows the history
// can find them all.
//
// It may run on any goroutine, and keeps no file open. A Position is void after a Load, a Truncate or an Install.
func (s *Store) ReadTxns(after, through proto.Zxid, at Position, maxBytes int) ([]Txn, Position, error) {
	logs, err := s.list(s.logDir, logPrefix)
	if err != nil {
		return nil, at, err
	}
	first := max(upTo(logs, at.Log)-1, 0)
	if at == (Position{}) {
		if first, err = s.firstLog(logs, after+1); err != nil {
			return nil, at, err
		}
	}
	b := txnBatch{last: after, through: through, maxBytes: maxBytes}
	for _, log := range logs[first:] {
		if log.zxid != at.Log {
			at = Position{Log: log.zxid}
		}
		err := s.readLog(log.path, func(r *logReader) error {
			r.seek(at.Offset)
			for !b.isDone() && r.next() {
				b.add(r.txn)
			}
			if at.Offset = r.end; !b.isDone() && r.ending != noRecord {
				return corrupt(log.path, r.end, "%s", r.ending)
			}
			return nil
		})
		if err != nil {
			return nil, at, err
		}
		if b.isDone() {
			return b.txns, at, nil
		}
	}
	return nil, at, fmt.Errorf("the logs end at %v, before %v", b.last, through)
}

// seek goes on from an offset at which an earlier reader has found the end of a record.
func (r *logReader) seek(offset int64) {
	if r.ending == "" && offset > r.end {
		r.end = offset
		r.in.Reset(io.NewSectionReader(r.file, offset, max(r.size-offset, 0)))
	}
}

type txnBatch struct {
	txns              []Txn
	bytes             []byte // The txns share its memory.
	last, through     proto.Zxid
	skipped, maxBytes int
}

func (b *txnBatch) isDone() bool {
	return b.last >= b.through || len(b.bytes) >= b.maxBytes || b.skipped >= skipFactor*b.maxBytes
}

func (b *txnBatch) add(txn []byte) {
	zxid := zxidOf(txn)
	if zxid <= b.last { // The learner has this txn, or Apache has logged it twice.
		b.skipped += len(txn)
		return
	}
	if b.bytes == nil {
		b.bytes = make([]byte, 0, b.maxBytes+2*len(txn))
	}
	start := len(b.bytes)
	b.bytes, b.last = append(b.bytes, txn...), zxid
	b.txns = append(b.txns, Txn{zxid, b.bytes[start:len(b.bytes):len(b.bytes)]})
}
