package store

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A replay reads the logs that follow a snapshot, and decides for each log whether the way
// it ends is harmless. It changes nothing on disk.
type replay struct {
	store      *Store
	checkpoint *checkpoint // The checkpoint that was on disk, or nil.
	apply      func(Txn) error

	last    proto.Zxid
	visited []visit
	// doubt is damage that may have cost a txn. It is cleared if a later log goes on with the
	// very next zxid, and is returned as the error otherwise.
	doubt error
}

// A visit is what a replay found in one log.
type visit struct {
	file
	end, size int64      // Where its records end, and where the file ends.
	last      proto.Zxid // The last zxid of the history up to this log.
	torn      bool       // Bytes other than zeros follow the records.
}

func (v visit) empty() bool { return v.end <= logHeaderSize }

func (p *replay) run(logs []file) error {
	first, err := p.store.firstLog(logs, p.last+1)
	if err != nil {
		return err
	}
	for i := first; i < len(logs); i++ {
		err := p.store.readLog(logs[i].path, func(r *logReader) error {
			if err := p.records(logs[i], r); err != nil {
				return err
			}
			return p.ending(logs[i], r, logs[i].zxid == newest(logs))
		})
		if err != nil {
			return err
		}
	}
	return p.doubt
}

// firstLog returns the index of the log in which to start reading for a zxid. It passes
// over logs without records, because the name of such a log does not say where the log
// before it ends.
func (s *Store) firstLog(logs []file, zxid proto.Zxid) (int, error) {
	for i := upTo(logs, zxid) - 1; i > 0; i-- {
		var used bool
		err := s.readLog(logs[i].path, func(r *logReader) error {
			used = r.next()
			return nil
		})
		// A copy such as log.5.bak may be shorter than its original.
		if err != nil || used && logs[i-1].zxid != logs[i].zxid {
			return i, err
		}
	}
	return 0, nil
}

// records applies the records of a log that are not in the history yet, and fails at a
// gap.
func (p *replay) records(log file, r *logReader) error {
	for r.next() {
		zxid := zxidOf(r.txn)
		if zxid <= p.last {
			continue // The snapshot has this txn, or Apache has logged it twice.
		}
		if zxid != p.last+1 {
			if p.doubt != nil {
				return p.doubt
			}
			if !zxid.Follows(p.last) || p.skipsEndOfEpoch(zxid) {
				return corrupt(log.path, r.start, "the txns between %v and %v are missing: a log is gone or cut short", p.last, zxid)
			}
		}
		if err := p.apply(Txn{zxid, r.txn}); err != nil {
			return corrupt(log.path, r.start, "txn %v: %w", zxid, err)
		}
		p.last, p.doubt = zxid, nil
	}
	return nil
}

// skipsEndOfEpoch is given the first zxid of an epoch. It reports whether the checkpoint knows
// of txns before it that have not been replayed. Where an epoch ended is the same on every
// server, so this holds even if Apache has run since. A zxid with a counter of 0 only
// names a leader's snapshot, and no log has it.
func (p *replay) skipsEndOfEpoch(zxid proto.Zxid) bool {
	return p.checkpoint != nil && slices.ContainsFunc(p.checkpoint.epochChanges, func(s epochChange) bool {
		return s.to == zxid && s.from > p.last && s.from.Counter() != 0
	})
}

// ending judges what follows the last record of a log. It returns an error for certain
// damage, and sets p.doubt for damage that a later log may make good. Anything else is a
// clean end or a torn tail.
func (p *replay) ending(log file, r *logReader, isNewest bool) error {
	v := visit{file: log, end: r.end, size: r.size, last: p.last, torn: !r.onlyZerosFrom(r.end)}
	p.visited = append(p.visited, v)
	damage := corrupt(log.path, r.end, "%s", r.ending)
	// ZabKeeper was still writing this log, and the replay has passed the high-water mark.
	// What follows was never acknowledged, and a power cut may have torn it.
	unsynced := p.checkpoint != nil && p.checkpoint.open && p.checkpoint.log == log.zxid && p.last >= p.checkpoint.synced

	switch {
	case r.ending == badHeader:
		return damage
	case r.ending == badLength && r.endsAtWholeRecord():
		return intact{corrupt(log.path, r.end, "%w", errOversized)}
	case unsynced && (r.ending == noRecord || r.ending == badChecksum && isNewest):
		// This is a torn tail. A badLength is not, because lost pages read as zeros, and zeros
		// never make a length too great.
	case r.ending == badChecksum || r.ending == badLength:
		if !isNewest || !r.onlyZerosFrom(r.endingEnd) {
			return damage
		}
	case v.torn && r.hasRecordAfterEnding(p.last):
		p.doubt = corrupt(log.path, r.end, "%s, though valid records follow", r.ending)
	case r.ending == noHeader && !isNewest && log.zxid > p.last:
		p.doubt = damage
	}
	if v.empty() && p.doubt == nil && log.zxid > p.last && !log.zxid.Follows(p.last) {
		p.doubt = corrupt(log.path, r.end, "the txns between %v and this log are missing", p.last)
	}
	return nil
}
