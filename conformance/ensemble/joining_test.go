package ensemble

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/proxy"
	"github.com/zabkeeper/zabkeeper/server"
)

func TestAnElectionPortThatIsTakenStopsTheServer(t *testing.T) {
	t.Parallel()
	m := plan(t, 3, 0).configure("electionPortBindRetry=1")[0]
	occupy(t, m.election)
	m.start()
	err := m.awaitFailure()
	wantError(t, err, "election port", loopback(m.election))
	harness.Equal(t, "the exit status", server.ExitStatus(err), 14)
}

func TestAnElectionPortThatComesFreeIsBound(t *testing.T) {
	t.Parallel()
	e := plan(t, 2, 0).configure("electionPortBindRetry=0")
	squatter := occupy(t, e[0].election)
	e[0].start()
	e[0].awaitLogged("cannot listen for peers yet", loopback(e[0].election))
	harness.Check(t, squatter.Close())
	e[1].start()
	e.wantOneTree()
}

func TestAServerThatCannotBindItsPortsAsksWhetherMyidIsRight(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0).configure()
	c := e[:2].start().leader().connect()
	var lines []string
	for _, m := range e {
		lines = append(lines, fmt.Sprintf("server.%d=%s", m.id, m.addresses()))
	}
	wrong := e[2].configure(lines, []string{
		"clientPortAddress=127.0.0.1", fmt.Sprint("clientPort=", e[2].client), "electionPortBindRetry=1",
	})
	wrong.write("myid", "1")
	wrong.start()
	wantError(t, wrong.awaitFailure(), "server.1", "is myid right?")
	c.OK(node("/a"))

	wrong.write("myid", "7")
	_, err := wrong.load()
	wantError(t, err, "myid", "no server.7 line")
}

func TestAServerLineThatLeadsBackIsReported(t *testing.T) {
	t.Parallel()
	e := plan(t, 2, 0)
	m := e[0]
	detour := fmt.Sprintf("127.0.0.1:%d:%d", e[1].quorum, forward(t, m.election, proxy.NewValve()))
	m.configure([]string{m.line(), e[1].lineAt(detour)}).start()
	m.awaitLogged("another server has myid 1 too, or a server line leads back to this one")
}

// The two servers with the same id keep replacing each other's connection to the leader.
func TestADuplicateIDIsReportedWithoutAFlood(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0).configure()
	leader := e[:2].start().leader()
	c := leader.connect()
	e[2].start()
	e.leader()
	twin := newMember(t, 3)
	twin.configure(e[:2].lines(), []string{twin.line()}).start()

	const rounds = 100
	harness.Eventually(t, "they have joined often", func() bool {
		joins, _ := strconv.Atoi(leader.metric("diff_count"))
		return joins >= rounds
	}, true)
	c.OK(node("/a"))
	leader.awaitLogged("another server has its myid", `"learner":3`)
	for _, m := range append(e, twin) {
		if lines := len(m.logged()); lines >= rounds {
			t.Errorf("%v has logged %d lines", m, lines)
		}
	}
	twin.stop()
	e.wantOneTree()
}

func TestAServerThatTheOthersDoNotKnowFollowsWithoutAVote(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0)
	leader, followers := e.leader(), e.followers()
	// The stranger with the higher id dials the members. The stranger with the lower id is dialed
	// back, at the address in its hello.
	strangers := ensemble{newMember(t, 0), newMember(t, 9)}
	for _, m := range strangers {
		m.configure(e.lines(), []string{m.line()}).start()
		leader.awaitLogged("in no server line here", fmt.Sprintf(`"learner":%d`, m.id))
	}
	append(strangers, e...).wantOneTree()
	harness.Equal(t, "followers without a vote", leader.metric("synced_non_voting_followers"), "2")
	c := leader.connect()
	followers.stop()
	c.WantClosed()
}

func TestAMemberLogsItsMissingPeersOnlyOnce(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0).configure()
	m := e[0]
	occupy(t, e[2].election)
	m.start()
	// By the time of this line, the member has tried each peer many times.
	m.awaitLogged("no leader yet", `"unreachable":[2]`, `"silent":[3]`)
	harness.Equal(t, "complaints about the port", len(m.logged("cannot reach an election port", loopback(e[1].election))), 1)
	harness.Equal(t, "warnings", len(m.logged(`"level":"warn"`, "leader")), 1)
}
