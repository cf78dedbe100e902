package shell

import (
	"errors"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/disk"
)

// roomInterval is how often the disks are checked for space that others have taken.
const roomInterval = time.Second

// purge queues a purge if autopurge is on. At a start it thus runs before the first write, which
// could otherwise fail on a full disk.
func (s *Server) purge() {
	if c := &s.config.Storage; c.PurgeInterval > 0 {
		s.disk.Purge(c.SnapRetainCount)
	}
}

// runDisk is the goroutine that owns the store.
func (s *Server) runDisk() {
	purge, room := time.Tick(s.config.Storage.PurgeInterval), time.Tick(roomInterval) // Without an interval, purge is nil and never fires.
	for {
		select {
		case <-s.stopping:
			return
		case <-purge:
			s.purge()
		case <-room:
			s.store.MakeRoom()
			s.disk.WarnOfSlowSyncs()
		case <-s.diskBell:
			if err := s.disk.Work(); err != nil {
				if !errors.Is(err, disk.ErrCancelled) {
					s.fail(err)
				}
				return
			}
		}
	}
}
