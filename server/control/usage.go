package control

// DiskUsage is the command that returns the Usage of a subtree. It takes a UsageQuery.
const DiskUsage = "du"

// These and ByBytes, which is the default, are the orders of a Usage.
const (
	ByZnodes     = "znodes"
	ByEphemerals = "ephemerals"
	ByWatches    = "watches"
)

// UsageOrders lists them.
func UsageOrders() []string { return []string{ByBytes, ByZnodes, ByEphemerals, ByWatches} }

// A UsageQuery says what a Usage is to show.
type UsageQuery struct {
	Path  string `json:"path"`
	Depth int    `json:"depth"` // No row is more levels below Path.
	Order string `json:"order"`
	Limit int    `json:"limit"` // The most rows in each list.
}

// A Usage is what a subtree holds. Its lists are largest first.
type Usage struct {
	Subtrees []SubtreeUsage `json:"subtrees"`
	// Sessions has those with the most watches in the subtree, and those with the most ephemerals there.
	Sessions []SessionUsage `json:"sessions"`

	Stale         bool     `json:"stale"`         // See StaleCause.
	Administrator bool     `json:"administrator"` // If not, no address and no identity is shown.
	Unseen        []Unseen `json:"unseen"`        // These members' watches are missing.
}

// A SubtreeUsage is what a znode and all its descendants hold.
type SubtreeUsage struct {
	Path       string `json:"path"`
	Znodes     int64  `json:"znodes"`
	Bytes      int64  `json:"bytes"` // Of paths and data.
	Ephemerals int64  `json:"ephemerals"`
	Watches    int64  `json:"watches"`
}

// Add adds what other holds to u.
func (u *SubtreeUsage) Add(other SubtreeUsage) {
	u.Znodes, u.Bytes, u.Ephemerals, u.Watches = u.Znodes+other.Znodes, u.Bytes+other.Bytes, u.Ephemerals+other.Ephemerals, u.Watches+other.Watches
}

// By returns the number that an order ranks by.
func (u *SubtreeUsage) By(order string) int64 {
	switch order {
	case ByZnodes:
		return u.Znodes
	case ByEphemerals:
		return u.Ephemerals
	case ByWatches:
		return u.Watches
	}
	return u.Bytes
}

// A SessionUsage is what one session holds in the subtree.
type SessionUsage struct {
	Session    string   `json:"session"`
	Member     int64    `json:"member"`
	Address    string   `json:"address"`    // host:port. It is empty if it is unknown, or not for the caller to see.
	Identities []string `json:"identities"` // Likewise.
	Ephemerals int64    `json:"ephemerals"`
	Watches    int64    `json:"watches"`
}
