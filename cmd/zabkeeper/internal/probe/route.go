package probe

import (
	"context"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
)

const askTimeout = time.Second

// Route returns the servers in the order in which to try them. The first does not lead, if there is such a one,
// because nothing can keep a connection to a leader that dies.
func Route(ctx context.Context, dial word.Dialer, servers []string) []string {
	for i, addr := range servers {
		limited, cancel := context.WithTimeout(ctx, askTimeout)
		answer, _ := dial.Ask(limited, addr, "srvr") // A server that does not answer has no mode, and is passed over.
		cancel()
		if mode := word.Fields(answer, ": ")["Mode"]; mode == "follower" || mode == "observer" {
			return slices.Concat(servers[i:], servers[:i])
		}
	}
	return servers
}
