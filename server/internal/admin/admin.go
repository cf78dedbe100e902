// Package admin shows a running server to operators: the four-letter words, the
// admin server's commands and /metrics.
package admin

import (
	"context"

	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// A Server is what a Reporter reports on. Any goroutine may call its methods.
type Server interface {
	// Works returns an error if the server has failed, or its replica is stuck.
	Works(context.Context) error
}

// A Reporter answers questions about one server.
type Reporter struct {
	Config *config.Config
	Stats  *metrics.Stats
	Status func() metrics.Status
	Server Server
}
