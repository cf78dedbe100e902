package replica

import "time"

// minStep tells a step of the wall clock from rounding and slewing.
const minStep = 100 * time.Millisecond

// Time is a reading of both clocks.
type Time struct {
	Elapsed time.Duration // monotonic, from any origin; all timeouts use it
	UnixMs  int64         // for what is recorded
}

// steps follows the wall clock's jumps ahead. A TTL runs from a recorded time,
// and so would end early with each.
type steps struct {
	totalMs int64
	last    time.Duration
}

func (r *Replica) setTime(now Time) {
	before := r.now
	r.now = now
	ahead := now.UnixMs - before.UnixMs - (now.Elapsed - before.Elapsed).Milliseconds()
	if before.UnixMs != 0 && ahead > minStep.Milliseconds() {
		r.steps = steps{r.steps.totalMs + ahead, now.Elapsed}
		r.log.Warn().Int64("by_ms", ahead).Msg("the wall clock has jumped ahead; nothing expires early for that")
	}
}

// age returns the milliseconds that have surely passed since a recorded time.
func (r *Replica) age(unixMs int64) int64 {
	shown, steady := r.now.UnixMs-unixMs, (r.now.Elapsed - r.steps.last).Milliseconds()
	return max(shown-r.steps.totalMs, min(shown, steady))
}
