package control

// Top is the command that returns the ensemble's recent Load. It takes a TopQuery.
const Top = "top"

// The bounds of a TopQuery and of a UsageQuery.
const (
	DefaultWindowMs = 10_000
	MaxWindowMs     = 300_000
	DefaultRows     = 10
	MaxRows         = 1000
)

// The orders of a Load, of which the first is the default. Requests are reads, writes and refused requests together.
const (
	ByRequests = "requests"
	ByReads    = "reads"
	ByWrites   = "writes"
	ByRefused  = "refused"
	ByBytes    = "bytes"
	ByEvents   = "events"
)

// LoadOrders lists them.
func LoadOrders() []string {
	return []string{ByRequests, ByReads, ByWrites, ByRefused, ByBytes, ByEvents}
}

// A TopQuery says what a Load is to show. Each zero value stands for the default.
type TopQuery struct {
	Path     string `json:"path"`      // Only the load on this subtree counts.
	Depth    int    `json:"depth"`     // No row is more levels below Path. By default there is no such bound.
	WindowMs int64  `json:"window_ms"` // The rates are averages over this time, which ends now.
	Order    string `json:"order"`
	Limit    int    `json:"limit"` // The most rows in each list.
}

// Rates are per second. Each part of a multi or multiRead counts by itself.
type Rates struct {
	Reads   float64 `json:"reads"`
	Writes  float64 `json:"writes"`
	Refused float64 `json:"refused"` // These count neither as reads nor as writes.
	Bytes   float64 `json:"bytes"`   // Of replies to reads, of paths and data that were written, and of events.
	Events  float64 `json:"events"`  // Watch events that were sent.
	Opened  float64 `json:"opened"`  // New sessions.
}

// Add adds other to r.
func (r *Rates) Add(other Rates) {
	r.Reads, r.Writes, r.Refused = r.Reads+other.Reads, r.Writes+other.Writes, r.Refused+other.Refused
	r.Bytes, r.Events, r.Opened = r.Bytes+other.Bytes, r.Events+other.Events, r.Opened+other.Opened
}

// By returns the rate that an order ranks by.
func (r Rates) By(order string) float64 {
	switch order {
	case ByReads:
		return r.Reads
	case ByWrites:
		return r.Writes
	case ByRefused:
		return r.Refused
	case ByBytes:
		return r.Bytes
	case ByEvents:
		return r.Events
	}
	return r.Reads + r.Writes + r.Refused + r.Opened
}

// A Load is what the clients of an ensemble have done in a window of time. Its lists are busiest first, but Members is
// in the order of their ids.
type Load struct {
	WindowMs int64 `json:"window_ms"`
	Exact    bool  `json:"exact"` // If not, the rates are estimated from a sample.
	Total    Rates `json:"total"`

	Members  []MemberLoad  `json:"members"`
	Paths    []PathLoad    `json:"paths"`
	Sessions []SessionLoad `json:"sessions"` // These include sessions that have ended.
	Clients  []ClientLoad  `json:"clients"`  // Empty unless the caller is an administrator.
	// Earlier has the sessions that were busiest in the last MaxWindowMs and have done nothing in the window. Their rates
	// are averages over all that time.
	Earlier []SessionLoad `json:"earlier"`

	Administrator bool     `json:"administrator"` // If not, no address and no identity is shown.
	Unseen        []Unseen `json:"unseen"`        // Of these members' clients only the writes are known.
}

// A MemberLoad is the load that has come through one member.
type MemberLoad struct {
	ID int64 `json:"id"`
	Rates
}

// A PathLoad is the load on a znode, and on those of its descendants that have no row of their own. So no request is
// in two rows.
type PathLoad struct {
	Path  string `json:"path"`
	Below bool   `json:"below"` // Some of it is on descendants.
	Rates
}

// A SessionLoad is the load of one session.
type SessionLoad struct {
	Session    string   `json:"session"`
	Member     int64    `json:"member"`
	Address    string   `json:"address"`    // host:port. It is empty if it is unknown, or not for the caller to see.
	Identities []string `json:"identities"` // Likewise.
	Ended      bool     `json:"ended"`
	IdleMs     int64    `json:"idle_ms"` // The time since its last request or event in the sample.
	Rates
}

// A ClientLoad is the load of all sessions that have the same host and identities.
type ClientLoad struct {
	Host       string   `json:"host"` // Empty for the sessions of which it is unknown.
	Identities []string `json:"identities"`
	Sessions   int      `json:"sessions"` // How many of them are in the sample.
	Rates
}
