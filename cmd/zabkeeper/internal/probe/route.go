package probe

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
)

const askTimeout = time.Second

// A Route dials for a client, and counts its connections. The first goes to a server that does not lead, if
// there is one, because nothing can keep a connection to a leader that dies.
type Route struct {
	dial  word.Dialer
	first string

	mu    sync.Mutex
	last  string
	dials int
}

// NewRoute asks the servers which of them leads.
func NewRoute(ctx context.Context, dial word.Dialer, servers []string) *Route {
	r := &Route{dial: dial}
	for _, addr := range servers {
		limited, cancel := context.WithTimeout(ctx, askTimeout)
		answer, _ := dial.Ask(limited, addr, "srvr") // A server that does not answer has no mode, and is passed over.
		cancel()
		if mode := word.Fields(answer, ": ")["Mode"]; mode == "follower" || mode == "observer" {
			r.first = addr
			break
		}
	}
	return r
}

// Dial is a word.Dialer. The client library calls it from one goroutine.
func (r *Route) Dial(ctx context.Context, addr string) (net.Conn, error) {
	if r.first != "" {
		addr, r.first = r.first, ""
	}
	r.mu.Lock()
	r.last = addr
	r.dials++
	r.mu.Unlock()
	return r.dial(ctx, addr)
}

// Last returns the server that was dialed last, and how many have been.
func (r *Route) Last() (addr string, dials int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last, r.dials
}
