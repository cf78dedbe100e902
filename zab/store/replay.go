package store

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A replay walks the history after a snapshot, and decides for each log
// whether its ending is harmless. It changes nothing on disk.
type replay struct {
	store *Store
	note  *note // As found; nil if none was.
	apply func(Txn) error

	last    proto.Zxid
	visited []visit
	// doubt is damage in an older log. It cost nothing if a later log goes on
	// with the very next zxid.
	doubt error
}

// A visit is what a replay found in one log.
type visit struct {
	file
	end, size int64      // Of its records, and of the file.
	last      proto.Zxid // Of the history, after this log.
	torn      bool       // Something but zeros follows the records.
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

// firstLog finds the newest log that can hold a zxid. The name of one
// without records says nothing about where the log before it ends.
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

func (p *replay) records(log file, r *logReader) error {
	for r.next() {
		zxid := zxidOf(r.txn)
		if zxid <= p.last {
			continue // In the snapshot, or a run that Apache logged twice.
		}
		if zxid != p.last+1 {
			if p.doubt != nil {
				return p.doubt
			}
			if !zxid.Follows(p.last) || p.skipsAnEnd(zxid) {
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

// skipsAnEnd reports whether more is known to precede the first zxid of an
// epoch. That is the same on every server, so it holds even if Apache has run.
// A counter of 0 is a snapshot's name for a history, and matches no record.
func (p *replay) skipsAnEnd(zxid proto.Zxid) bool {
	return p.note != nil && slices.ContainsFunc(p.note.steps, func(s step) bool {
		return s.to == zxid && s.from > p.last && s.from.Counter() != 0
	})
}

func (p *replay) ending(log file, r *logReader, isNewest bool) error {
	v := visit{file: log, end: r.end, size: r.size, last: p.last, torn: !r.onlyZerosFrom(r.end)}
	p.visited = append(p.visited, v)
	damage := corrupt(log.path, r.end, "%s", r.ending)
	// We wrote this log, and have read all of it that we know was synced.
	unsynced := p.note != nil && p.note.open && p.note.log == log.zxid && p.last >= p.note.synced

	switch {
	case r.ending == badHeader:
		return damage
	case r.ending == badLength && r.endsAtWholeRecord():
		return intact{corrupt(log.path, r.end, "%w", errOversized)}
	case unsynced && (r.ending == noRecord || r.ending == badChecksum && isNewest):
		// Lost pages read as zeros, so they never make a length too great.
	case r.ending == badChecksum || r.ending == badLength:
		if !isNewest || !r.onlyZerosFrom(r.endingEnd) {
			return damage
		}
	case v.torn && r.hasStranded(p.last):
		p.doubt = corrupt(log.path, r.end, "%s, though valid records follow", r.ending)
	case r.ending == noHeader && !isNewest && log.zxid > p.last:
		p.doubt = damage
	}
	if v.empty() && p.doubt == nil && log.zxid > p.last && !log.zxid.Follows(p.last) {
		p.doubt = corrupt(log.path, r.end, "the txns between %v and this log are missing", p.last)
	}
	return nil
}
