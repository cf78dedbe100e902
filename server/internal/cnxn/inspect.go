package cnxn

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// open returns the connections that have not begun to close.
func (p *Port) open() []*conn {
	return slices.DeleteFunc(p.all(), func(c *conn) bool { return c.client.Outbox.Closed() })
}

// Count returns the number of connections that count towards maxCnxns.
func (p *Port) Count() int { return int(p.counted.Load()) }

// CountClients counts the open connections that have sent no four-letter word, and those of them that have a session.
func (p *Port) CountClients() (connections, sessions int) {
	for _, c := range p.open() {
		if !c.sentWord.Load() {
			connections++
		}
		if session, _ := c.client.Session(); session != 0 {
			sessions++
		}
	}
	return connections, sessions
}

// Connections describes the open connections, oldest first.
func (p *Port) Connections() (all []metrics.Connection) {
	for _, c := range p.open() {
		d := metrics.Connection{History: c.client.Traffic.History()}
		d.Session, d.Timeout = c.client.Session()
		d.Address, d.Established, d.Outstanding = c.address, c.established, c.client.Pending()
		d.OnSecurePort = c.onSecurePort
		d.Reading = !c.sentWord.Load() && !c.pace.heldBack.Load() && c.mayRead()
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b metrics.Connection) int { return a.Established.Compare(b.Established) })
	return all
}

// ResetConnections clears the statistics of each open connection, as crst does.
func (p *Port) ResetConnections() {
	for _, c := range p.open() {
		c.client.Traffic.Reset()
	}
}
