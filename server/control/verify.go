package control

// Verify is the command that compares the members' trees, and returns a Verification. It takes no parameters. The
// caller needs the read permission on every znode, unless the word hash is in the whitelist.
const Verify = "verify"

// A Verification compares the trees at one zxid.
type Verification struct {
	Zxid  string `json:"zxid"`
	Trees []Tree `json:"trees"`
	// Differences has the first few that were found. It is empty for a caller who may not read every znode.
	Differences []Difference `json:"differences"`
	Unseen      []Unseen     `json:"unseen"`
	// Digests are those that the word hash would show on a member whose tree does not differ, for a comparison with Apache.
	Digests map[string]int64 `json:"digests,omitempty"`
}

// A Tree is what one member has.
type Tree struct {
	ID     int64  `json:"id"`
	Znodes int64  `json:"znodes"`
	Hash   string `json:"hash"` // It can be compared only with the others of its Verification.
	// Differs is false for the tree that most members have. In a tie that is the leader's.
	Differs        bool `json:"differs"`
	SessionsDiffer bool `json:"sessions_differ"`
}

// A Difference is a znode that one member does not have as most do.
type Difference struct {
	ID   int64    `json:"id"`
	Path string   `json:"path"`
	What []string `json:"what"` // Either missing or extra, or any of data, acl and stat.
}
