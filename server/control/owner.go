package control

import "time"

// Owner is the command that says who holds a lock and who waits. It takes an OwnerQuery, and returns an Ownership.
const Owner = "owner"

// The limits of an OwnerQuery.
const (
	DefaultContenders = 100
	MaxContenders     = 10_000
)

// An OwnerQuery names an ephemeral, or the znode of a lock, an election or a semaphore.
type OwnerQuery struct {
	Path  string `json:"path"`
	Limit int    `json:"limit"` // The most contenders to list, or 0 for DefaultContenders.
}

// The states of a Contender.
const (
	Owns  = "owns" // The znode is an ephemeral that is part of no queue.
	Holds = "holds"
	Waits = "waits"
)

// A Contender is one znode of a lock, or an ephemeral by itself.
type Contender struct {
	State string `json:"state"`
	Kind  string `json:"kind"` // It is lock, read, write, leader, lease or ephemeral.
	Path  string `json:"path"`
	// Session is empty if the znode is persistent, and so stays until it is deleted, or if it is Unreadable.
	Session    string    `json:"session"`
	Unreadable bool      `json:"unreadable"` // Its ACL lets the caller know only its name.
	Created    time.Time `json:"created,omitzero"`
	AgeMs      int64     `json:"age_ms"`
	Data       string    `json:"data"`   // Only if it is a short text. Curator puts its host's address there, and kazoo an identifier.
	Client     *Client   `json:"client"` // Nil if it is unknown or Hidden.
}

// An Ownership lists those that hold a lock, and then those that wait, in their order.
type Ownership struct {
	Path       string      `json:"path"`
	Contenders []Contender `json:"contenders"`
	More       int         `json:"more"`             // How many znodes come after these. A waiter for Curator's semaphore may have two.
	Hidden     string      `json:"hidden,omitempty"` // Why the caller is shown no Client.
	Stale      bool        `json:"stale"`            // See StaleCause.
	Unseen     []Unseen    `json:"unseen"`
}
