package frontend

// CatchUp is a sync for a reader that has no session. outcome, which must have room, gets true once the tree has every write
// that had been acknowledged anywhere, or false if the leader is lost for good first. The server must serve, or hold
// its connections.
func (f *Frontend) CatchUp(outcome chan<- bool) {
	f.inFlight.add(&f.inFlight.syncs, &request{caughtUp: outcome})
	if !f.holding {
		f.leader.Sync(barrier())
	}
}
