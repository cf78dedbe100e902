package control

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// Both commands are only for an administrator.
const (
	// Sessions lists every session of the ensemble. It takes no parameters, and returns a SessionList.
	Sessions = "sessions"
	// CloseSession ends one, and returns once that is committed. It takes an Eviction, and returns an Evicted.
	CloseSession = "close_session"
)

// The states of a LiveSession.
const (
	Connected    = "connected"
	Disconnected = "disconnected" // It ends with its timeout, unless its client comes back.
	Unlocated    = "unknown"      // It is connected to no member that could be asked.
)

// A LiveSession is one that has not ended.
type LiveSession struct {
	Session    string  `json:"session"`
	State      string  `json:"state"`
	Local      bool    `json:"local"`
	TimeoutMs  int64   `json:"timeout_ms"`
	AgeMs      *int64  `json:"age_ms"`     // Nil if it is unknown, as are the next three.
	Ephemerals *int    `json:"ephemerals"` // How many it owns.
	Watches    *int    `json:"watches"`
	Client     *Client `json:"client"`
}

// A SessionList is in the order of the sessions' ids.
type SessionList struct {
	Sessions []LiveSession `json:"sessions"`
	Stale    bool          `json:"stale"` // See StaleCause.
	Unseen   []Unseen      `json:"unseen"`
}

// An Eviction names a session as ParseSession takes it.
type Eviction struct {
	Session string `json:"session"`
	DryRun  bool   `json:"dry_run"`
}

// Evicted describes a session as it was just before its close.
type Evicted struct {
	LiveSession
	Closed bool `json:"closed"`
	Stale  bool `json:"stale"` // See StaleCause.
	// Paths has the first MaxEvictedPaths of its ephemerals that the caller may see.
	Paths []string `json:"paths"`
}

// MaxEvictedPaths bounds Evicted.Paths.
const MaxEvictedPaths = 1000

// ParseSession takes an id in hex after 0x, or in decimal, which Java prints with a sign. Without 0x it is hex if it has
// one of the letters a to f.
func ParseSession(text string) (proto.SessionID, error) {
	digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x")
	base := 10
	if isHex || strings.ContainsAny(digits, "abcdef") {
		base = 16
	} else if id, err := strconv.ParseInt(digits, 10, 64); err == nil && id != 0 {
		return proto.SessionID(id), nil
	}
	id, err := strconv.ParseUint(digits, base, 64)
	if err != nil || id == 0 {
		return 0, fmt.Errorf("%.40q is no session id; give it in hex, such as 0x1000a3c5e7f0002, or in decimal", text)
	}
	return proto.SessionID(id), nil
}
