package reconfig

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/survey"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

func TestWhichChangesAreSafe(t *testing.T) {
	const (
		one, four = "server.1=a:1:2;3\n", "server.4=d:1:2;3"
		three     = one + "server.2=b:1:2;3\nserver.3=c:1:2;3\n"
		observed  = three + "server.4=d:1:2:observer;3"
	)
	for _, c := range []struct{ members, states, change, want string }{
		{three, "leader follower follower non-voting", "add " + four, "4 voters tolerate no more"},
		{three, "leader follower unreachable non-voting", "add " + four, "tolerates no failure: 3 of its 4"},
		{three, "leader follower follower joining", "add " + four, "refused: server 4 has not caught up with"},
		{three, "leader follower follower lagging", "add " + four, "refused: server 4 has not caught up, and lacks"},
		{three, "leader follower follower", "add server.4=d:1:2:observer;3", "Server 4 is not running"},
		{three, "leader follower follower", "add server.4=C:7:8:observer;3", "refused: the address c:3 is taken"},
		{three, "leader follower silent", "remove 2", "refused: that would lose the quorum"},
		{three, "leader follower hung", "remove 1", "server 3 has a disk that hangs"},
		{three, "leader follower unreachable", "remove 3", "tolerates no failure: 2 of its 2"},
		{three, "not-serving not-serving unreachable", "remove 3", "refused: no single leader"},
		{one + "server.2=b:1:2:observer;3", "leader observer", "remove 1", "refused: that is the last voter"},
		{one + "server.2=b:1:2:observer;3", "leader observer", "demote 1", "refused: that is the last voter"},
		{observed, "leader follower follower observer", "add " + four, "4 voters tolerate no more"},
		{observed, "leader follower follower unreachable", "promote 4", "refused: server 4 is not running"},
		{observed, "leader follower unreachable observer", "promote 4", "refused: an observer cannot acknowledge"},
		{observed, "leader follower unreachable observer", "remove 4", "tolerates no failure: 2 of its 3"},
		{three + "server.4=d:1:2:observer", "leader follower follower observer", "promote 4", "member add 'server.4=d:1:2:participant;PORT'"},
		{three + "group.1=1:2:3", "leader follower follower", "remove 3", "refused: a membership with groups"},
	} {
		membership, err := quorum.Parse(c.members)
		if err != nil {
			t.Fatal(err)
		}
		s := situation{Report: survey.Report{Membership: membership, Serving: true}}
		for i, state := range strings.Fields(c.states) {
			m := &survey.Member{
				ID: new(quorum.ServerID(i + 1)), Role: state, Lag: new(int64(0)),
				Details: &control.OwnStatus{ReconfigEnabled: true}, Link: &control.LearnerLink{Synced: true},
			}
			switch state {
			case "lagging":
				m.Role, *m.Lag = "non-voting", maxLag+1
			case "silent":
				m.Role, m.Link.Silent = "follower", true
			case "hung":
				m.Role, m.Details.Disk.BusyMs = "follower", 5000
			}
			s.Members = append(s.Members, m)
		}
		kind, text, _ := strings.Cut(c.change, " ")
		change, err := Parse(Kind(kind), text)
		if err != nil {
			t.Fatal(err)
		}
		p, err := s.plan(change)
		got := fmt.Sprint(p.warnings)
		if err != nil {
			got = "refused: " + err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.change, c.states, got, c.want)
		}
	}
}
