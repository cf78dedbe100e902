package control

// TransferLeader is the command that moves the leadership. It takes a Transfer, and returns Transferred.
const TransferLeader = "transfer_leader"

// A Transfer names the next leader.
type Transfer struct {
	To int64 `json:"to"`
}

// Transferred describes a transfer that has succeeded. The two ids are equal if there was nothing to do.
type Transferred struct {
	Leader   int64 `json:"leader_id"`
	Previous int64 `json:"previous_leader_id"`
	TookMs   int64 `json:"took_ms"`
}
