// Package clock gives the replica and its parts the time. It reads no clock itself: the time
// comes in with each batch of events, so that the simulator can make it up.
package clock

import (
	"math"
	"time"
)

// Never is the deadline of a timer that is not set.
const Never = time.Duration(math.MaxInt64)

// minJump tells a jump of the wall clock from rounding and from slow adjustment.
const minJump = 100 * time.Millisecond

// Time is a reading of both of the machine's clocks.
type Time struct {
	Elapsed time.Duration // The monotonic clock, from any origin. All timeouts use it.
	UnixMs  int64         // The wall clock, for times that are recorded.
}

// A Clock holds the time of the present batch. It also keeps track of the wall clock's jumps
// ahead, because a TTL runs from a recorded time and would end early with each of them.
type Clock struct {
	Time
	jumpedMs int64
	lastJump time.Duration
}

// Set moves the Clock on. It returns how far the wall clock has jumped ahead, which is normally 0.
func (c *Clock) Set(now Time) (jumpedMs int64) {
	before := c.Time
	c.Time = now
	ahead := now.UnixMs - before.UnixMs - (now.Elapsed - before.Elapsed).Milliseconds()
	if before.UnixMs == 0 || ahead <= minJump.Milliseconds() {
		return 0
	}
	c.jumpedMs, c.lastJump = c.jumpedMs+ahead, now.Elapsed
	return ahead
}

// Age returns the milliseconds that have surely passed since a recorded time. That time may be
// from before all the jumps, so they are taken off, but never from the time since the last one.
func (c *Clock) Age(unixMs int64) int64 {
	shown, sinceJump := c.UnixMs-unixMs, (c.Elapsed - c.lastJump).Milliseconds()
	return max(shown-c.jumpedMs, min(shown, sinceJump))
}
