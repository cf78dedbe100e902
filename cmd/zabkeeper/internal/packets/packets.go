// Package packets tells the load on Apache's servers from their counts of packets, which is all that their four-letter
// words show of it.
package packets

import (
	"cmp"
	"context"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// A Load is the rates between two readings. A packet is a request or a ping.
type Load struct {
	WindowMs int64      `json:"window_ms"`
	Txns     *float64   `json:"txns"` // Those of the whole ensemble. It is null across an election.
	Members  []Member   `json:"members"`
	Sessions []Session  `json:"sessions"` // Only those that were connected at the second reading.
	Hosts    []HostLoad `json:"hosts"`
}

// A Member is one server.
type Member struct {
	Address string   `json:"address"`
	Packets *float64 `json:"packets"`
	Error   string   `json:"error"` // Why its packets or its sessions are missing.
}

// A Session is the load of one connection.
type Session struct {
	Session string  `json:"session"`
	Member  string  `json:"member"`
	Address string  `json:"address"`
	Packets float64 `json:"packets"`
}

// A HostLoad is the load of all connections from one host.
type HostLoad struct {
	Host     string  `json:"host"`
	Sessions int     `json:"sessions"`
	Packets  float64 `json:"packets"`
}

// A Meter reads the counts of some servers again and again.
type Meter struct {
	Dial    word.Dialer
	Timeout time.Duration
	Servers []string

	last []reading
}

type reading struct {
	at          time.Time
	zxid        proto.Zxid
	received    int64
	connections map[connection]int64 // Nil if cons was not answered.
	srvrErr     error
	consErr     error
}

type connection struct{ session, address string }

var consLine = regexp.MustCompile(`(?m)^ \S*?/(\S+)\[\d+\]\(queued=\d+,recved=(\d+),sent=\d+,sid=(0x[0-9a-f]+)`)

func (m *Meter) read(ctx context.Context, addr string) (r reading) {
	ctx, cancel := context.WithTimeout(ctx, m.Timeout)
	defer cancel()
	answer, err := m.Dial.Ask(ctx, addr, "srvr")
	var s word.Srvr
	if r.at = time.Now(); err == nil {
		s, err = word.ParseSrvr(answer)
	}
	if err == nil {
		r.received, err = strconv.ParseInt(word.Fields(answer, ": ")["Received"], 10, 64)
	}
	if r.zxid, r.srvrErr = s.Zxid, err; err != nil {
		return r
	}
	if answer, r.consErr = m.Dial.Ask(ctx, addr, "cons"); r.consErr == nil {
		r.connections = parseCons(answer)
	}
	return r
}

func parseCons(answer string) map[connection]int64 {
	connections := map[connection]int64{}
	for _, line := range consLine.FindAllStringSubmatch(answer, -1) {
		connections[connection{session: line[3], address: line[1]}], _ = strconv.ParseInt(line[2], 10, 64) // The pattern takes only digits.
	}
	return connections
}

func (m *Meter) readAll(ctx context.Context) []reading {
	readings := make([]reading, len(m.Servers))
	var asking sync.WaitGroup
	for i, addr := range m.Servers {
		asking.Go(func() { readings[i] = m.read(ctx, addr) })
	}
	asking.Wait()
	return readings
}

// Measure returns the load since the last call, with at most limit sessions and hosts. The first call reads twice, that far apart.
func (m *Meter) Measure(ctx context.Context, first time.Duration, limit int) (*Load, error) {
	if m.last == nil {
		m.last = m.readAll(ctx)
		select {
		case <-time.After(first):
		case <-ctx.Done():
		}
	}
	before := m.last
	m.last = m.readAll(ctx)
	return between(m.Servers, before, m.last, limit), context.Cause(ctx)
}

func between(servers []string, before, after []reading, limit int) *Load {
	l, hosts := &Load{Members: []Member{}, Sessions: []Session{}}, map[string]HostLoad{}
	for i, addr := range servers {
		was, is, member := before[i], after[i], Member{Address: addr}
		seconds := is.at.Sub(was.at).Seconds()
		if err := cmp.Or(is.srvrErr, was.srvrErr, is.consErr, was.consErr); err != nil {
			member.Error = err.Error()
		}
		if was.srvrErr == nil && is.srvrErr == nil {
			l.WindowMs, member.Packets = is.at.Sub(was.at).Milliseconds(), new(rise(was.received, is.received)/seconds)
			if was.zxid>>32 == is.zxid>>32 && l.Txns == nil {
				l.Txns = new(float64(is.zxid-was.zxid) / seconds)
			}
		}
		l.Members = append(l.Members, member)
		for c, received := range is.connections {
			if packets := rise(was.connections[c], received) / seconds; packets > 0 && was.connections != nil {
				host := hostOf(c.address)
				l.Sessions = append(l.Sessions, Session{c.session, addr, c.address, packets})
				hosts[host] = HostLoad{host, hosts[host].Sessions + 1, hosts[host].Packets + packets}
			}
		}
	}
	slices.SortFunc(l.Sessions, func(a, b Session) int {
		return cmp.Or(cmp.Compare(b.Packets, a.Packets), cmp.Compare(a.Session, b.Session))
	})
	l.Hosts = slices.AppendSeq([]HostLoad{}, maps.Values(hosts))
	slices.SortFunc(l.Hosts, func(a, b HostLoad) int { return cmp.Or(cmp.Compare(b.Packets, a.Packets), cmp.Compare(a.Host, b.Host)) })
	l.Sessions, l.Hosts = l.Sessions[:min(len(l.Sessions), limit)], l.Hosts[:min(len(l.Hosts), limit)]
	return l
}

// rise returns how far a count has risen. One that has fallen was reset meanwhile.
func rise(was, is int64) float64 {
	if is < was {
		return float64(is)
	}
	return float64(is - was)
}

// hostOf also takes an IPv6 address without brackets, as an older Java prints it.
func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address[:max(strings.LastIndexByte(address, ':'), 0)]
}

// HideAddresses takes the clients' addresses out.
func (l *Load) HideAddresses() {
	l.Hosts = []HostLoad{}
	for i := range l.Sessions {
		l.Sessions[i].Address = ""
	}
}
