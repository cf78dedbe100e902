package survey

import "fmt"

// judgeWayBack works out whether every session would survive a move to Apache. It reports nothing
// unless a ZabKeeper member is serving and the leader, which counts the sessions, has answered.
func (r *Report) judgeWayBack() {
	asked, secret, sessions := false, false, 0
	led := false
	for _, m := range r.Members {
		led = led || m.Role == leader || m.Role == standalone
		if m.passwords != "" && m.Role != notServing {
			asked, secret, sessions = true, secret || m.passwords == "secret", sessions+m.secretSessions
		}
	}
	switch {
	case !asked || !led:
		return
	case secret:
		r.WayBack = "There is no way back to Apache for sessions, which have secret passwords; zabkeeper.sessionPasswords=apache opens it."
	case sessions > 0:
		r.WayBack = fmt.Sprintf("There is no way back to Apache yet. Sessions that keep a secret password until they reconnect: %d.", sessions)
	default:
		r.WayBack = "The way back to Apache is open: sessions have its passwords, which follow from their ids."
	}
	r.WayBackOpen = new(!secret && sessions == 0)
}
