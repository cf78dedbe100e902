package cnxn

import (
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
)

// shed cuts connections whenever together they hold more memory than they may.
func (p *Port) shed() {
	for {
		select {
		case <-p.stopped.Done():
			return
		case <-p.budget.Exceeded:
		}
		p.mu.Lock()
		all := slices.Collect(maps.Keys(p.conns))
		p.mu.Unlock()
		for _, c := range outbox.Victims(&p.budget, all, func(c *conn) *outbox.Account { return &c.client.Outbox.Account }) {
			if !c.client.Outbox.Closed() {
				p.Stats.OverQueuedBytes.Add(1)
				p.Log.Warn().Stringer("client", c.address).
					Msg("closing a connection: clients are over zabkeeper.maxQueuedBytes, and this one holds the most or is the slowest")
			}
			c.cut()
		}
	}
}

// cut ends the connection with whatever it has queued.
func (c *conn) cut() {
	c.client.Outbox.Close()
	_ = c.socket.Close()
	c.signal()
}
