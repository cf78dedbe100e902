package store

import (
	"cmp"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file reads logs for the tools, which go on past damage where a server stops.

// An Entry is a record of a log, or a stretch of the log in which no record can be read.
type Entry struct {
	Txn    // It is valid only during the call, and is empty for a stretch.
	Offset int64
	Fault  string // What is wrong with a stretch.
	Torn   bool   // The stretch is an unfinished end, as a crash leaves.
}

// ReadLog visits all of a log but its padding, going on past any damage.
func (i *Inspector) ReadLog(f File, visit func(Entry) error) error {
	return i.store().readLog(f.Path, func(r *logReader) error {
		for {
			for r.next() {
				if err := visit(Entry{Txn: Txn{zxidOf(r.txn), r.txn}, Offset: r.start}); err != nil {
					return err
				}
			}
			if err := r.checkNotOversized(f.Path); err != nil || r.onlyZerosFrom(r.end) {
				return err
			}
			e := Entry{Offset: r.end, Fault: string(r.ending), Torn: r.ending == noRecord || r.ending == noHeader}
			more := r.resume()
			e.Torn = e.Torn && !more
			if err := visit(e); err != nil || !more {
				return err
			}
		}
	})
}

func (r *logReader) checkNotOversized(path string) error {
	if r.ending == badLength && r.endsAtWholeRecord() {
		return fmt.Errorf("%s at offset %d: %w", path, r.end, errOversized)
	}
	return nil
}

// Replay gives apply the txns after a zxid, up to the first gap. Unlike Load, it goes on
// past damage that has cost none of those txns. An error from apply is returned as it is.
// A txn is valid only during the call.
func (i *Inspector) Replay(after proto.Zxid, apply func(Txn) error) error {
	s := i.store()
	logs, err := s.list(s.logDir, logPrefix)
	if err != nil {
		return err
	}
	var applyErr error
	p := replay{store: s, last: after, apply: func(t Txn) error {
		applyErr = apply(t)
		return applyErr
	}}
	if p.checkpoint, err = s.readCheckpoint(); err != nil {
		return err
	}
	first, err := s.firstLog(logs, after+1)
	for _, log := range logs[first:] {
		if err == nil {
			err = s.readLog(log.path, func(r *logReader) error { return p.salvage(log, r, log.zxid == newest(logs)) })
		}
	}
	return cmp.Or(applyErr, err, p.doubt)
}

// salvage replays as much of a log as it can read. Unlike normal recovery, it goes on past
// damage. The first damage that may have cost a txn is kept in p.doubt, which the next txn
// clears if it shows that none is missing.
func (p *replay) salvage(log file, r *logReader, isNewest bool) error {
	for {
		if err := p.records(log, r); err != nil {
			return err
		}
		if err := r.checkNotOversized(log.path); err != nil {
			return err
		}
		damage := corrupt(log.path, r.end, "%s", r.ending)
		if !r.resume() {
			break
		}
		if zxidOf(r.txn) > p.last {
			p.doubt = cmp.Or(p.doubt, damage)
		}
	}
	if r.ending == badLength {
		p.doubt = cmp.Or(p.doubt, corrupt(log.path, r.end, "%s", r.ending))
	} else if err := p.ending(log, r, isNewest); err != nil {
		p.doubt = cmp.Or(p.doubt, err)
	}
	return nil
}
