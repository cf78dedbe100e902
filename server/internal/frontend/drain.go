package frontend

import (
	"maps"
	"slices"
)

// This file closes connections without leaving a request in doubt. What has been passed on is answered first,
// and nothing that comes later is passed on. So a request that gets no reply has not happened.

// StopAdmitting turns away all further connections, for good.
func (f *Frontend) StopAdmitting() { f.stopping.Store(true) }

// Dismiss begins to close up to so many more connections.
func (f *Frontend) Dismiss(count int) {
	for _, id := range slices.Sorted(maps.Keys(f.clients)) {
		if c := f.clients[id]; !c.dismissed && count > 0 {
			c.dismissed = true
			count--
			f.runQueue(c)
		}
	}
}

// Connected counts the sessions that have a connection here.
func (f *Frontend) Connected() int { return len(f.clients) }

// isDone reports whether a dismissed connection has had all the replies that it will get.
func (c *Client) isDone() bool { return c.dismissed && (c.queue.first == nil || c.queue.first.tooLate) }
