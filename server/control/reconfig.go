package control

// AnnounceReconfig is the command that comes before a change of the membership, and takes an Announcement. It refuses
// whoever is no administrator, and tells the audit log what is intended. The change itself is a client's reconfig,
// which works under any leader, and whose line in the audit log does not say what it changes.
const AnnounceReconfig = "announce_reconfig"

// An Announcement is a change that the caller has checked.
type Announcement struct {
	Change  string `json:"change"`
	Refused bool   `json:"refused"` // The check has failed, so no reconfig follows.
	DryRun  bool   `json:"dry_run"`
}
