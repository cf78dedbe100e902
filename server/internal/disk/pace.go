package disk

import "time"

const (
	shortStep, longStep = 256 << 10, 1 << 20
	longestRest         = 20 * time.Millisecond

	// After so many txns a snapshot hurries: what they replace stays in memory until it ends.
	hurryAfter = 10_000
)

// A pacer has a snapshot leave half of the time to clients' writes, if there are
// any. They need the same disk and cores, and somebody waits for them.
type pacer struct {
	disk        *Disk
	began       time.Duration // the last step
	first, seen int64         // disk.synced, when the snapshot and that step began
}

func (d *Disk) newPacer() *pacer {
	synced := d.synced.Load()
	return &pacer{d, d.host.Now(), synced, synced}
}

// next returns the size of the next step, when it is time for it.
func (p *pacer) next() int64 {
	host, synced := p.disk.host, p.disk.synced.Load()
	step := int64(longStep)
	if txns := synced - p.first; txns > 0 && txns < hurryAfter {
		if step = shortStep; synced > p.seen {
			host.Sleep(min(host.Now()-p.began, longestRest))
		}
	}
	p.began, p.seen = host.Now(), synced
	return step
}
