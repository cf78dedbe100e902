package control

import "time"

const (
	// History is the command that tells how a znode or a subtree was changed. It takes a HistoryQuery, and returns a
	// ZnodeHistory.
	History = "history"
	// ExportAsOf is the command that sends a subtree as it once was. It takes an ExportQuery. Its Data has a line of
	// JSON for each PastZnode, in no order, and it returns an Exported.
	ExportAsOf = "export_as_of"
)

// The default and the greatest HistoryQuery.Limit.
const (
	DefaultChanges = 50
	MaxChanges     = 10_000
)

// A Point is a place in a history, given by one of its fields. The zero Point sets no bound.
type Point struct {
	Zxid string    `json:"zxid,omitempty"` // In hex, after 0x.
	Time time.Time `json:"time,omitzero"`  // By the leader's clock.
}

// A HistoryQuery chooses changes.
type HistoryQuery struct {
	Path      string `json:"path"`
	Recursive bool   `json:"recursive"`
	Deletes   bool   `json:"deletes"` // Only deletions are wanted.
	Since     Point  `json:"since"`   // Both ends are included.
	Until     Point  `json:"until"`
	Limit     int    `json:"limit"`    // Only so many of the newest are wanted; 0 is DefaultChanges.
	MaxData   int    `json:"max_data"` // Only so many bytes of each value are wanted; 0 is all.
}

// A ZnodeHistory is the changes that a caller may see, newest first.
type ZnodeHistory struct {
	Path    string   `json:"path"`
	Changes []Change `json:"changes"`
	// More is true if the limit or the size of the answer has ended the search, so that there may be older changes.
	More bool `json:"more"`
	// Withheld is true if an ACL has kept changes out. It stays false for a znode whose parent the caller could not list.
	Withheld bool `json:"withheld"`
	// Exists says whether the znode exists now.
	Exists bool `json:"exists"`

	Server int64 `json:"server"` // The member whose files were read.
	// From and Through are the first and the last txn that were searched. From is zero if there was none.
	From    Point  `json:"from,omitzero"`
	Through string `json:"through"`
	// Reach says why the search went no further back.
	Reach Reach `json:"reach"`

	// Notes are whole sentences on what the answer lacks, and why.
	Notes  []string `json:"notes"`
	Unseen []Unseen `json:"unseen"`
}

// A Reach is the reason why a search has ended.
type Reach string

// The reasons.
const (
	ReachAsked     Reach = "asked"     // It has met its limit or its Since.
	ReachBeginning Reach = "beginning" // The tree had never been changed before.
	ReachFiles     Reach = "files"     // Older txns have been purged, or are lost.
)

// A Change is what one txn did to one znode.
type Change struct {
	Zxid string    `json:"zxid"`
	Time time.Time `json:"time"`
	Path string    `json:"path"`
	// Type is create, setData, setACL, reconfig or delete.
	Type string `json:"type"`
	// Cause is empty if a client asked for just this change.
	Cause   Cause  `json:"cause,omitempty"`
	Session string `json:"session,omitempty"` // It is empty if the leader acted by itself.

	// Only an administrator gets these three, and only if some member still has a record of the session.
	Address    string   `json:"address,omitempty"`
	Identities []string `json:"identities,omitempty"`
	Member     *int64   `json:"member,omitempty"`
	// LastKnown says that they are only those of the session's last known connection, which may have ended before the change.
	LastKnown bool `json:"last_known,omitempty"`

	// Before is nil for a create, and After for a delete. Otherwise nil means that the files do not tell.
	Before *PastZnode `json:"before"`
	After  *PastZnode `json:"after"`
}

// A Cause is what a Change was a part of.
type Cause string

// The causes.
const (
	CauseMulti     Cause = "multi"
	CauseClosed    Cause = "session_closed"
	CauseExpired   Cause = "session_expired" // An eviction makes the same txn.
	CauseContainer Cause = "container_empty"
	CauseTTL       Cause = "ttl_expired"
	CauseReaped    Cause = "reaped" // It was a container or a TTL node, and the files do not tell which.
)

// A PastZnode is a znode at one moment.
type PastZnode struct {
	Path string `json:"path,omitempty"` // Only an export has it.
	// Data is nil for null data. It is the start of the value if it has fewer bytes than DataLength.
	Data []byte `json:"data"`
	// DataLength is -1 if the files do not tell the value.
	DataLength int   `json:"data_length"`
	Version    int32 `json:"version"`
	// ACL is nil if the files do not tell it. Its digests are masked unless the caller had the admin permission.
	ACL []PastACL `json:"acl"`

	EphemeralOwner string `json:"ephemeral_owner,omitempty"`
	Container      bool   `json:"container,omitempty"`
	TTL            int64  `json:"ttl_ms,omitempty"`
	Sequence       int32  `json:"sequence,omitempty"` // The number of its next sequential child. Only an export has it.
}

// A PastACL is an entry of a PastZnode's ACL. Its id is bytes, since it need not be UTF-8.
type PastACL struct {
	Perms  int32  `json:"perms"`
	Scheme string `json:"scheme"`
	ID     []byte `json:"id"`
}

// An ExportQuery names a subtree, and the last txn or the time up to which it is wanted.
type ExportQuery struct {
	Path string `json:"path"`
	AsOf Point  `json:"as_of"`
}

// Exported ends an export.
type Exported struct {
	Server int64  `json:"server"` // The member whose files were read.
	Zxid   string `json:"zxid"`   // The last txn that the export includes.
}
