package proxy

import (
	"math"
	"sync"
	"time"
)

// Valve holds back bytes, as a network that stalls without breaking does.
type Valve struct {
	changed sync.Cond
	left    int
	delay   time.Duration
}

// NewValve returns a Valve that is open.
func NewValve() *Valve { return &Valve{changed: sync.Cond{L: &sync.Mutex{}}, left: math.MaxInt} }

// Allow lets the given number of further bytes through.
func (v *Valve) Allow(bytes int) {
	v.changed.L.Lock()
	defer v.changed.L.Unlock()
	v.left = bytes
	v.changed.Broadcast()
}

// Shut lets nothing more through.
func (v *Valve) Shut() { v.Allow(0) }

// Open lets everything through, beginning with what was held back.
func (v *Valve) Open() { v.Allow(math.MaxInt) }

// IsShut reports whether the next byte would be held back.
func (v *Valve) IsShut() bool {
	v.changed.L.Lock()
	defer v.changed.L.Unlock()
	return v.left <= 0
}

// Delay makes the bytes that pass from now on arrive that much later.
func (v *Valve) Delay(d time.Duration) {
	v.changed.L.Lock()
	defer v.changed.L.Unlock()
	v.delay = d
}

// pass returns once the bytes may go on, and says how long their way then takes.
func (v *Valve) pass(bytes int) time.Duration {
	v.changed.L.Lock()
	defer v.changed.L.Unlock()
	for v.left <= 0 {
		v.changed.Wait()
	}
	v.left -= bytes
	return v.delay
}
