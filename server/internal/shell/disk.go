package shell

import (
	"errors"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/disk"
)

// runDisk is the goroutine that owns the store.
func (s *Server) runDisk() {
	var purge <-chan time.Time
	storage := &s.config.Storage
	if storage.PurgeInterval > 0 {
		ticker := time.NewTicker(storage.PurgeInterval)
		defer ticker.Stop()
		purge = ticker.C
		s.disk.Purge(storage.SnapRetainCount)
	}
	for {
		select {
		case <-s.stopping:
			return
		case <-purge:
			s.disk.Purge(storage.SnapRetainCount)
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
