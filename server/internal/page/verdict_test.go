package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/control"
)

const three = "server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\n"

// ensembleOf has a member for each role, as server 1 tells of them. A role that ends in * is that of an Apache member.
func ensembleOf(membership string, roles ...string) *control.EnsembleStatus {
	e := &control.EnsembleStatus{Server: 1, Membership: membership}
	for i, role := range roles {
		m := control.MemberStatus{ID: int64(i + 1), InMembership: true, Role: strings.TrimSuffix(role, "*")}
		switch {
		case role != m.Role:
			e.Unseen = append(e.Unseen, control.Unseen{ID: m.ID, Reason: "is Apache", Lacks: true})
		case role == "absent" || role == "unknown":
			e.Unseen = append(e.Unseen, control.Unseen{ID: m.ID, Reason: "is down"})
		default:
			m.Own = new(control.OwnStatus)
		}
		e.Members = append(e.Members, m)
	}
	return e
}

func TestTheVerdictOnAnEnsemble(t *testing.T) {
	for _, c := range []struct{ members, roles, want string }{
		{three, "leader follower follower", "{3 3 0 false []}"},
		{three, "follower leader absent", "{3 2 1 true [Server 3 is down.]}"},
		{three, "follower leader syncing", "{3 2 1 true [Server 3 is catching up with the leader.]}"},
		{three, "looking looking unknown", "{3 0 3 false [Server 2 has no leader. Server 3 is down.]}"},
		{three, "follower leader* unknown*", "{3 2 0 false []}"},
		{three, "leader follower* absent*", "{3 2 1 true [Server 3 is not in touch with the leader.]}"},
		{three + "server.4=d:1:2:observer", "leader follower absent observer", "{4 3 1 true [Server 3 is down.]}"},
		{three + "server.4=d:1:2:observer", "leader follower follower unknown", "{4 3 1 false [Server 4 is down.]}"},
		{three + "group.1=1:2:3\nweight.1=1\nweight.2=5\nweight.3=1", "leader follower follower", "{3 3 0 true []}"},
	} {
		if got := fmt.Sprint(judge(ensembleOf(c.members, strings.Fields(c.roles)...))); got != c.want {
			t.Errorf("%s of %q: got %s, want %s", c.roles, c.members, got, c.want)
		}
	}
}

func TestTheWarningsCoverEveryMember(t *testing.T) {
	e := ensembleOf(three, "leader", "follower", "follower")
	e.Members[0].Own.Disk.BusyMs = 1000
	*e.Members[2].Own = control.OwnStatus{Damaged: true, DigestMismatches: 1, Disk: control.DiskStatus{BusyMs: 7000}}
	want := []string{"Server 3 has lost its data", "Server 3's disk has been at one batch of work for 7 s", "Server 3's tree has differed"}
	if got := judge(e).Warnings; !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got %q, want %q", got, want)
	}
}
