package disk

import "time"

const (
	shortStep, longStep = 256 << 10, 1 << 20
	longestRest         = 20 * time.Millisecond

	// Once this many txns have been synced beside it, a snapshot stops resting. The old
	// versions of the znodes that they change stay in memory until the snapshot ends.
	hurryAfter = 10_000
)

// A pacer slows a snapshot down while clients write, so that they get half of the time.
// Their writes need the same disk and the same cores, and somebody is waiting for them.
type pacer struct {
	disk        *Disk
	began       time.Duration // when the last step began
	first, seen int64         // disk.synced when the snapshot began, and when the last step began
}

func (d *Disk) newPacer() *pacer {
	synced := d.synced.Load()
	return &pacer{d, d.host.Now(), synced, synced}
}

// next waits if it is time to rest, and returns the size of the next step.
func (p *pacer) next() int64 {
	host, synced := p.disk.host, p.disk.synced.Load()
	step := int64(longStep)
	if txns := synced - p.first; txns > 0 && txns < hurryAfter {
		step = shortStep
		if synced > p.seen {
			host.Sleep(min(host.Now()-p.began, longestRest))
		}
	}
	p.began, p.seen = host.Now(), synced
	return step
}
