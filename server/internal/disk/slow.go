package disk

import (
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// This file warns of slow syncs.

const (
	// apacheWarning is the default of fsync.warningthresholdms. Clients notice a sync long before it has taken that long.
	apacheWarning, defaultSlowSync = time.Second, 200 * time.Millisecond

	// warningInterval is the least time between two warnings, so that a disk which is always slow does not flood the log.
	warningInterval = 10 * time.Second
)

// SlowSync returns how long a sync may take without a warning, given fsync.warningthresholdms. Apache's count of slow
// syncs follows the setting alone, since alerts are built on it.
func SlowSync(setting time.Duration) time.Duration {
	if setting == apacheWarning {
		return defaultSlowSync
	}
	return setting
}

// slowSyncs are those that the log has not told of yet.
type slowSyncs struct {
	count      int
	worst      time.Duration
	quietUntil time.Duration
}

func (d *Disk) noteSync(s metrics.Sync) {
	isSlow := s.Took > SlowSync(d.options.FsyncWarning)
	d.options.Stats.Syncs.Add(s, isSlow)
	if isSlow {
		d.slow.count, d.slow.worst = d.slow.count+1, max(d.slow.worst, s.Took)
		d.WarnOfSlowSyncs()
	}
}

// WarnOfSlowSyncs writes a warning that has been held back, if its time has come. The goroutine that calls Work must
// call it now and then.
func (d *Disk) WarnOfSlowSyncs() {
	if now := d.host.Now(); d.slow.count > 0 && now >= d.slow.quietUntil {
		d.options.Log.Warn().Dur("took_ms", d.slow.worst).Int("slow_syncs", d.slow.count).
			Msg("slow sync of the log: writes wait for it whenever their quorum needs this server")
		d.slow = slowSyncs{quietUntil: now + warningInterval}
	}
}
