package disk

import (
	"io"
	"time"
)

const (
	// A snapshot works for a stint, and may then rest for as long as that took.
	stint, longestRest = 2 * time.Millisecond, 20 * time.Millisecond

	// After so many txns it rests no more: what they replace stays in memory until it ends.
	hurryAfter = 10_000
)

// givingWay is a snapshot's writer that leaves half of the time to clients' writes,
// if there are any. They need the same disk and cores, and somebody waits for them.
type givingWay struct {
	io.Writer
	disk *Disk

	began       time.Duration // this stint
	first, seen int64         // disk.synced, when the snapshot and this stint began
}

func (d *Disk) giveWay(w io.Writer) io.Writer {
	synced := d.synced.Load()
	return &givingWay{w, d, d.host.Now(), synced, synced}
}

func (w *givingWay) Write(b []byte) (int, error) {
	host := w.disk.host
	if worked := host.Now() - w.began; worked >= stint {
		synced := w.disk.synced.Load()
		if synced > w.seen && synced-w.first < hurryAfter {
			host.Sleep(min(worked, longestRest))
		}
		w.began, w.seen = host.Now(), synced
	}
	return w.Writer.Write(b)
}
