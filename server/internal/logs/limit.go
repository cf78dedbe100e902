package logs

import (
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// Limited returns a logger that writes each message at most so often in a period. Each has a count of its own, so that a
// warning that repeats cannot crowd out the one line that tells of an election or a fault. The messages must be constants.
func Limited(log zerolog.Logger, lines uint32, period time.Duration) zerolog.Logger {
	var samplers sync.Map
	return log.Hook(zerolog.HookFunc(func(e *zerolog.Event, level zerolog.Level, message string) {
		sampler, _ := samplers.LoadOrStore(message, &zerolog.BurstSampler{Burst: lines, Period: period})
		if !sampler.(zerolog.Sampler).Sample(level) {
			e.Discard()
		}
	}))
}
