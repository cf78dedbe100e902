package control

import "time"

// A Client says who and where a session was at some moment. Only an administrator may see its address and identities.
type Client struct {
	Session string `json:"session"`
	Member  int64  `json:"member"` // The server to which it was connected.
	Address string `json:"address"`
	// Identities are those besides the address, such as "sasl:alice" or "digest:bob#1f0c9a7e". The last part of the latter
	// is a fingerprint, which differs if the password does. A final "..." stands for those that were not recorded.
	Identities []string  `json:"identities"`
	Since      time.Time `json:"connected"`       // When that connection began.
	Opened     time.Time `json:"opened,omitzero"` // When the session began, if that is known.
	// Disconnected means that this connection had ended by then, and that no later one is known.
	Disconnected bool `json:"disconnected"`
}
