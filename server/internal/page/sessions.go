package page

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

const (
	maxBusiest = 10
	rateWindow = 6 * time.Second // long enough that the rows do not change places at every poll
)

// sessions ranks the connections by their rate of requests. It does so only on request, and at most
// once per samplePeriod however many browsers ask. The page does not use the connections command,
// because that would send every connection.
type sessions struct {
	mu       sync.Mutex
	at       time.Time
	readings map[binding][]reading // oldest first
	ranking  ranking
}

type binding struct {
	session proto.SessionID
	client  netip.AddrPort
}

// A reading is a connection's count of requests at one time.
type reading struct {
	at       time.Time
	requests int64
}

type ranking struct {
	Sessions []session `json:"sessions"`
	Total    int       `json:"total"`
}

type session struct {
	ID          string         `json:"id"` // text, because a JavaScript number would round it
	Client      netip.AddrPort `json:"client"`
	Rate        float64        `json:"rate"` // -1 until the connection has been seen twice
	Requests    int64          `json:"requests"`
	Outstanding int            `json:"outstanding"`
	LatencyMs   float64        `json:"latencyMs"`
	LastOp      string         `json:"lastOp"`
	ConnectedMs int64          `json:"connectedMs"`
}

func (p *Page) busiest(w http.ResponseWriter, _ *http.Request) {
	reply(w, p.sessions.rank(time.Now(), p.server.Port.Connections))
}

func (s *sessions) rank(now time.Time, connections func() []metrics.Connection) ranking {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.at) < samplePeriod {
		return s.ranking
	}
	all, readings := []session{}, make(map[binding][]reading, len(s.readings))
	for _, c := range connections() {
		if c.Session == 0 {
			continue
		}
		key, rate := binding{c.Session, c.Address}, -1.0
		recent := slices.DeleteFunc(s.readings[key], func(m reading) bool {
			return now.Sub(m.at) > rateWindow || m.requests > c.PacketsReceived // A higher count is from before a crst.
		})
		if len(recent) > 0 {
			rate = float64(c.PacketsReceived-recent[0].requests) / now.Sub(recent[0].at).Seconds()
		}
		readings[key] = append(recent, reading{now, c.PacketsReceived})
		all = append(all, session{
			ID: c.Session.String(), Client: c.Address, Rate: rate, Requests: c.PacketsReceived, Outstanding: c.Outstanding,
			LatencyMs: c.Latency.Average(), LastOp: c.LastOp, ConnectedMs: max(now.Sub(c.Established).Milliseconds(), 0),
		})
	}
	slices.SortFunc(all, func(a, b session) int {
		return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.ID, b.ID))
	})
	s.at, s.readings, s.ranking = now, readings, ranking{slices.Clone(all[:min(len(all), maxBusiest)]), len(all)}
	return s.ranking
}
