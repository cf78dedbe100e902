//go:build conformance

package incident

import (
	"net"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// memberRoles has the roles of the members that answer.
type memberRoles struct {
	Roles  map[int64]string
	Unseen []control.Unseen
}

func roles(t *testing.T, s *harness.Server) memberRoles {
	socket, err := net.Dial("tcp", s.Addr)
	harness.Check(t, err)
	conn, err := control.Open(t.Context(), socket, time.Minute)
	harness.Check(t, err)
	defer conn.Close()
	var ensemble control.EnsembleStatus
	harness.Check(t, conn.Call(t.Context(), control.Ensemble, nil, &ensemble))
	all := memberRoles{map[int64]string{}, ensemble.Unseen}
	for _, m := range ensemble.Members {
		if m.Own != nil {
			all.Roles[m.ID] = m.Role
		}
	}
	t.Logf("%+v", all)
	return all
}

func TestAMemberAsksTheOthersAndSaysWhomItCouldNot(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.Apache39, harness.ZabKeeper)
	harness.WantIn(t, administratorOf(t, e[0]).run("whoami"), "super", "and an administrator")
	harness.WantIn(t, strangerTo(t, e[0]).run("whoami"), "127.0.0.1", "no administrator")
	harness.WantIn(t, strangerTo(t, e[1]).try("whoami").stderr, "Apache", "the member at")

	all := roles(t, e[0])
	harness.Equal(t, "the members that answer", len(all.Roles), 2)
	harness.Equal(t, "the member that does not", all.Unseen, []control.Unseen{{ID: 2, Reason: "is Apache or an earlier release", Lacks: true}})

	harness.Check(t, e[2].Freeze())
	harness.WantIn(t, roles(t, e[0]).Unseen[1].Reason, "does not answer")
	e[2].Kill()
	e[1].Kill()
	harness.Eventually(t, "the answer without a quorum", func() memberRoles { return roles(t, e[0]) }, memberRoles{
		Roles: map[int64]string{1: "looking"}, Unseen: []control.Unseen{{ID: 2, Reason: "is down"}, {ID: 3, Reason: "is down"}},
	})

	serving := harness.Serve(t, harness.ZabKeeper, administered())
	harness.WantIn(t, operator{t: t, server: e[0].Addr + "," + serving.Addr}.run("owner", "/"), "Nobody holds /")
}
