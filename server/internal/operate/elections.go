package operate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file puts the elections together from the members' outages. No member has the whole story: one that was killed
// remembers nothing, one that froze believes that the others left, and a follower sees only that a connection closed.

// sameEvent is how far apart two members may lose a leader, and still have lost it for the same reason.
const sameEvent = time.Second

// An account is an outage of one member that ended in a new epoch.
type account struct {
	zab.Outage
	Ago time.Duration // Since it ended.

	of quorum.ServerID
}

func (a account) beganAgo() time.Duration { return a.Ago + a.Took }

// mergeElections returns the newest first. The ages in the answers count from when they were asked for, which is a while
// ago if some member was silent.
func mergeElections(answers []answer[health], asked time.Time) []control.Election {
	var all []account
	byEpoch := map[int64][]account{}
	for _, member := range answers {
		for _, a := range member.Result.Accounts {
			a.of = member.ID
			all, byEpoch[a.Epoch] = append(all, a), append(byEpoch[a.Epoch], a)
		}
	}
	elections := []control.Election{}
	for _, epoch := range slices.Backward(slices.Sorted(maps.Keys(byEpoch))) {
		if e, ok := electionOf(byEpoch[epoch], all); ok && len(elections) < metrics.MaxElections {
			at := asked.Add(-time.Duration(e.AgoMs) * time.Millisecond)
			e.At, e.AgoMs = at.UTC().Truncate(time.Millisecond), time.Since(at).Milliseconds()
			elections = append(elections, e)
		}
	}
	return elections
}

// electionOf describes the election of one epoch, from the outages that ended in that epoch. It returns false if those
// are only of members that have joined it since.
func electionOf(ended, all []account) (control.Election, bool) {
	first := slices.MaxFunc(ended, func(a, b account) int { return cmp.Compare(a.Ago, b.Ago) })
	if i := slices.IndexFunc(ended, func(a account) bool { return a.of == a.Leader }); i >= 0 {
		first = ended[i]
	}
	// A member that began its outage afterwards was frozen or cut off, and has only learnt of the election.
	present := slices.DeleteFunc(slices.Clone(ended), func(a account) bool { return a.of != first.of && a.beganAgo() < first.Ago })
	witness := slices.MaxFunc(present, compareWitnesses)
	if witness.Cause == zab.Started && first.of != first.Leader {
		return control.Election{}, false
	}
	e := control.Election{
		Epoch: first.Epoch, Leader: int64(first.Leader), AgoMs: max(first.Ago, 0).Milliseconds(), TookMs: (witness.beganAgo() - first.Ago).Milliseconds(),
	}
	if witness.Cause != zab.Started {
		e.PreviousLeader = new(int64(witness.PreviousLeader))
	}
	if witness.Cause == zab.LeaderClosed { // If the leader gave up by itself, it knows why.
		for _, a := range all {
			if a.of == witness.PreviousLeader && a.PreviousEpoch == witness.PreviousEpoch && a.beganAgo() >= first.Ago {
				witness = a
			}
		}
	}
	e.Cause, e.Detail, e.Witness = string(witness.Cause), witness.Detail, int64(witness.of)
	return e, true
}

// compareWitnesses prefers a member that followed the last leader to the end. Of several, that is the new leader.
func compareWitnesses(a, b account) int {
	followed := func(x account) int {
		if x.Cause != zab.Started && x.of == x.PreviousLeader && x.of != x.Leader {
			return 0
		}
		return 1
	}
	lateness := func(x account) time.Duration {
		switch {
		case x.of != x.Leader:
			return -x.beganAgo()
		case x.Cause == zab.Started:
			return 0
		}
		return sameEvent - x.beganAgo()
	}
	return cmp.Or(cmp.Compare(a.PreviousEpoch, b.PreviousEpoch), cmp.Compare(followed(a), followed(b)), cmp.Compare(lateness(a), lateness(b)))
}
