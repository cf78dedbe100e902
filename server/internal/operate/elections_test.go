package operate

import (
	"fmt"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Leader 3 of epoch 1 is lost, and server 2 leads epoch 2 since 10 s ago.
func TestAnElectionGetsItsTrueCause(t *testing.T) {
	saw := func(id quorum.ServerID, cause zab.Cause, beganMsAgo, endedMsAgo int) answer[health] {
		a := account{Ago: time.Duration(endedMsAgo) * time.Millisecond, Outage: zab.Outage{
			Cause: cause, Took: time.Duration(beganMsAgo-endedMsAgo) * time.Millisecond, PreviousEpoch: 1, PreviousLeader: 3, Epoch: 2, Leader: 2,
		}}
		if cause == zab.Started {
			a.PreviousEpoch, a.PreviousLeader = -1, 0
		}
		return answer[health]{id, health{Accounts: []account{a}}}
	}
	for name, c := range map[string]struct {
		answers []answer[health]
		want    string
	}{
		"it was killed and has restarted": {
			[]answer[health]{saw(1, zab.LeaderClosed, 10_040, 9_990), saw(2, zab.LeaderClosed, 10_050, 10_000), saw(3, zab.Started, 900, 800)},
			"leader_closed by 2 in 50",
		},
		"it froze, and blames the others": {
			[]answer[health]{saw(2, zab.LeaderSilent, 10_050, 10_000), saw(3, zab.QuorumLost, 900, 800)}, "leader_silent by 2 in 50",
		},
		"it was cut off": {
			[]answer[health]{saw(2, zab.LeaderSilent, 10_050, 10_000), saw(3, zab.QuorumLost, 10_020, 800)}, "leader_silent by 2 in 50",
		},
		"it gave up, and alone knows why": {
			[]answer[health]{saw(2, zab.LeaderClosed, 10_050, 10_000), saw(3, zab.SlowDisk, 10_051, 9_000)}, "slow_disk by 3 in 50",
		},
		"the new leader had long been cut off": {
			[]answer[health]{saw(1, zab.LeaderClosed, 10_070, 9_990), saw(2, zab.LeaderSilent, 500_000, 10_000)}, "leader_closed by 1 in 70",
		},
		"the new leader had just started": {
			[]answer[health]{saw(1, zab.LeaderClosed, 15_000, 9_990), saw(2, zab.Started, 10_100, 10_000)}, "leader_closed by 1 in 5000",
		},
		"the new leader is gone": {[]answer[health]{saw(1, zab.LeaderClosed, 10_040, 9_990)}, "leader_closed by 1 in 50"},
		"all have started":       {[]answer[health]{saw(1, zab.Started, 10_010, 9_990), saw(2, zab.Started, 10_100, 10_000)}, "start by 2 in 100"},
		"one has only joined":    {[]answer[health]{saw(1, zab.Started, 900, 800)}, ""},
	} {
		var got string
		for _, e := range mergeElections(c.answers, time.Now()) {
			got += fmt.Sprintf("%s by %d in %d", e.Cause, e.Witness, e.TookMs)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
