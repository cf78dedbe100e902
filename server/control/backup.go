package control

const (
	// Backup is the command that sends a snapshot as Data. It takes no parameters, and returns a Snapshot.
	Backup = "backup"
	// RecordBackup is the command that tells every member of a scheduled backup, once that is verified and stored. It takes
	// a BackupRecord, and returns BackupRecorded.
	RecordBackup = "record_backup"
)

const (
	// TooSoon means that the same request may succeed in a moment.
	TooSoon Code = "too_soon"
	// TryAnother means that nothing was done, because this member does not serve.
	TryAnother Code = "try_another"
)

// A Snapshot describes the Data that was sent.
type Snapshot struct {
	Server int64  `json:"server"`
	Zxid   string `json:"zxid"`
	Bytes  int64  `json:"bytes"`
}

// A BackupRecord has no time, since the caller's clock may be wrong. Each member takes its own.
type BackupRecord struct {
	Forget bool `json:"forget,omitempty"` // There are no scheduled backups any more.
}

// BackupRecorded lists the members that were not told.
type BackupRecorded struct {
	Unseen []Unseen `json:"unseen"`
}
