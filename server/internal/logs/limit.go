package logs

import (
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// Limited returns a logger that writes so many lines in a period. Beyond those, each message has a reserve of its own, so
// that a warning that repeats cannot crowd out the one line that tells of an election or a fault. The messages must be constants.
func Limited(log zerolog.Logger, lines, reserve uint32, period time.Duration) zerolog.Logger {
	shared := &zerolog.BurstSampler{Burst: lines, Period: period}
	var reserves sync.Map
	return log.Hook(zerolog.HookFunc(func(e *zerolog.Event, level zerolog.Level, message string) {
		if shared.Sample(level) {
			return
		}
		if own, _ := reserves.LoadOrStore(message, &zerolog.BurstSampler{Burst: reserve, Period: period}); !own.(zerolog.Sampler).Sample(level) {
			e.Discard()
		}
	}))
}
