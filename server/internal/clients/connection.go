package clients

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A Connection is the time that one session has spent on one socket.
type Connection struct {
	Session proto.SessionID
	Member  quorum.ServerID
	Address netip.AddrPort
	Since   int64 // In Unix milliseconds, as is Ended.
	Ended   int64 // 0 while it is open.

	First, Last proto.Zxid // Its txns are among these. Last is 0 while it is open.
	Identities  []Identity // They are shared among copies, and so are never changed in place.

	Opened bool // It began the session.
	Local  bool // The session was a local one when it began.
	Wrote  bool // It has made a txn that can change a znode. That is known only once it has ended.
}

// An Identity is one as control.Client shows it, with the first txn for which its connection had it.
type Identity struct {
	Name  string
	First proto.Zxid
}

// A Moment is a point in a session's life: a txn or, without one, a time. With neither it is the present.
type Moment struct {
	Session proto.SessionID
	Zxid    proto.Zxid
	Time    time.Time
}

func (c *Connection) is(other *Connection) bool {
	return c.Member == other.Member && c.Since == other.Since && c.Address == other.Address
}

// isAfter reports whether c is a later state of the same connection.
func (c *Connection) isAfter(other *Connection) bool {
	return cmp.Or(cmp.Compare(len(c.Identities), len(other.Identities)), cmp.Compare(c.Last, other.Last), cmp.Compare(c.Ended, other.Ended)) > 0
}

// inOrder compares two connections of a session. Zxids come first, since the members' clocks may differ.
func inOrder(a, b Connection) int {
	return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Since, b.Since))
}

// merged returns a session's connections with c in its place, and whether that is news.
func merged(all []Connection, c Connection) ([]Connection, bool) {
	for i := len(all) - 1; i >= 0; i-- {
		if !all[i].is(&c) {
			continue
		}
		news := c.isAfter(&all[i])
		if news {
			all[i] = c
		}
		return all, news
	}
	at := len(all)
	for at > 0 && inOrder(all[at-1], c) > 0 {
		at--
	}
	return slices.Insert(all, at, c), true
}

// Histories holds each session's connections, in order.
type Histories map[proto.SessionID][]Connection

// Add takes what a member knows.
func (h Histories) Add(connections []Connection) {
	for _, c := range connections {
		h[c.Session], _ = merged(h[c.Session], c)
	}
}

// At returns nil if it knows no connection that had begun by then.
func (h Histories) At(m Moment) *control.Client {
	all := h[m.Session]
	for _, c := range slices.Backward(all) {
		began, ended := true, c.Ended != 0
		if m.Zxid != 0 {
			began, ended = c.First <= m.Zxid, ended && c.Last < m.Zxid
		} else if !m.Time.IsZero() {
			began, ended = c.Since <= m.Time.UnixMilli(), ended && c.Ended < m.Time.UnixMilli()
		}
		if !began && !c.Opened { // The txn that opens a session comes before its connection's first.
			continue
		}
		client := &control.Client{
			Session: c.Session.String(), Member: int64(c.Member), Address: c.Address.String(), Identities: []string{},
			Since: time.UnixMilli(c.Since).UTC(), Disconnected: ended,
		}
		for _, id := range c.Identities {
			if m.Zxid == 0 || id.First <= m.Zxid {
				client.Identities = append(client.Identities, id.Name)
			}
		}
		if i := slices.Index(client.Identities, omitted); i >= 0 {
			client.Identities = append(slices.Delete(client.Identities, i, i+1), omitted)
		}
		if all[0].Opened {
			client.Opened = time.UnixMilli(all[0].Since).UTC()
		}
		return client
	}
	return nil
}
