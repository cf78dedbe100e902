package cnxn

import (
	"maps"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
)

// A stall is measured in checks and not by the clock, so that a pause of the server itself is not
// blamed on a client.
const (
	checkInterval = 250 * time.Millisecond
	minProgress   = 16 << 10

	// The sender of a large request has 2 s to make progress, because others wait for its memory. Any
	// other connection has 10 s, because the kernel accepts replies only in large steps.
	senderChecks, otherChecks = 8, 40
)

// A progress is how far a connection had got when it last moved forward.
type progress struct {
	since, missing, moved, retries int64
	stalled                        int // checks since then; -1 while the connection waits for the server
}

// shed closes the connections that stall while memory is tight. When the budget is exceeded, it closes
// as many connections as it takes to get back within it.
func (p *Port) shed() {
	checks := time.NewTicker(checkInterval)
	defer checks.Stop()
	var latest map[*conn]progress
	for {
		select {
		case <-p.stopped.Done():
			return
		case <-checks.C:
			latest = p.cutStalled(latest)
			if p.budget.Tight() && !p.budget.FullOfReplies() && !slices.ContainsFunc(p.all(), (*conn).hasReserved) {
				p.budget.Nudge()
			}
		case <-p.budget.Exceeded:
			describe := func(c *conn) (*outbox.Account, int) {
				return &c.client.Outbox.Account, c.checkProgress(latest[c]).stalled
			}
			for _, c := range outbox.Victims(&p.budget, p.all(), describe) {
				c.cutFor("clients are over zabkeeper.maxQueuedBytes, and this one holds the most or is the slowest")
			}
		}
	}
}

func (p *Port) all() []*conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.conns))
}

// cutStalled closes the stalled connections, and returns the progress of each connection that holds
// memory.
func (p *Port) cutStalled(before map[*conn]progress) map[*conn]progress {
	if !p.budget.Tight() {
		return nil
	}
	latest := map[*conn]progress{}
	for _, c := range p.all() {
		if held, _ := c.client.Outbox.Account.Held(); held == 0 {
			continue
		}
		m := c.checkProgress(before[c])
		latest[c] = m
		if m.stalled >= otherChecks || m.stalled >= senderChecks && m.missing > 0 {
			c.cutFor("clients hold over half of zabkeeper.maxQueuedBytes, and this one has stalled")
		}
	}
	return latest
}

// checkProgress returns the connection's progress. If it has not moved since last, the result is last with one
// more stalled check.
func (c *conn) checkProgress(last progress) progress {
	now := progress{moved: c.pace.moved.Load(), retries: c.pace.retries.Load()}
	_, now.since = c.client.Outbox.Account.Held()
	moved := now.moved - last.moved
	if c.hasReserved() { // During a large request, only the bytes of that request count as progress.
		now.missing = c.pace.missing.Load()
		moved = last.missing - now.missing
	}
	awaitsReplies := now.missing == 0 && c.client.Pending() > 0 && c.client.Outbox.Unsent() == 0
	switch {
	case awaitsReplies, c.pace.heldBack.Load(), now.retries != last.retries:
		now.stalled = -1
	case now.since == last.since && 0 <= moved && moved < minProgress:
		last.stalled++
		return last
	}
	return now
}

func (c *conn) cutFor(cause string) {
	if !c.client.Outbox.Closed() {
		c.port.Stats.OverQueuedBytes.Add(1)
		c.port.Log.Warn().Stringer("client", c.address).Msg("closing a connection: " + cause)
	}
	c.cut()
}

// cut closes the connection at once, and discards its queued replies.
func (c *conn) cut() {
	c.client.Outbox.Close()
	_ = c.socket.Close()
	c.signal()
}
