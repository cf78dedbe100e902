package store

import (
	"errors"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// minRetain is the fewest snapshots that a purge keeps, as in Apache's PurgeTxnLog.
const minRetain = 3

// Purge deletes old files. It keeps the newest retain snapshots that look complete, or
// three if retain is less, and the logs that follow the oldest of those. Its failure puts
// no data at risk, and leaves the store usable.
func (s *Store) Purge(retain int) error {
	if s.failed != nil {
		return s.failed
	}
	s.floor.Lock()
	defer s.floor.Unlock()
	retain = max(retain, minRetain)
	snapshots, logs, err := s.history()
	if err != nil {
		return err
	}
	oldest := proto.Zxid(-1)
	for i := len(snapshots) - 1; i >= 0 && retain > 0; i-- {
		switch err := s.checkComplete(snapshots[i]); {
		case err == nil:
			oldest, retain = snapshots[i].zxid, retain-1
		case !errors.Is(err, ErrCorrupt):
			return err
		}
	}
	if s.floor.zxid >= 0 { // Snapshots newer than the floor have not been verified.
		oldest = min(oldest, s.floor.zxid)
	}
	first, err := s.firstLog(logs, oldest)
	if err != nil {
		return err
	}
	return errors.Join(s.removeAll(snapshots[:upTo(snapshots, oldest-1)]), s.removeAll(logs[:first]))
}
