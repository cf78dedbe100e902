//go:build conformance

package monitoring

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func awaitMetric(t *testing.T, s *harness.Server, name string, want float64) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		got, err := s.Monitor(name)
		if err == nil && got != want {
			return fmt.Errorf("%s is %v, want %v", name, got, want)
		}
		return err
	}))
}

func readiness(t *testing.T, s *harness.Server) string {
	t.Helper()
	response, err := (&http.Client{Timeout: harness.Patience}).Get("http://" + s.AdminAddr + "/readyz")
	harness.Check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(text)))
}

// The longest heartbeat keeps a busy machine from causing elections of its own.
var watchedElections = harness.Config{Admin: true, Settings: []string{harness.Administrator, wiretest.LongSessions, "zabkeeper.heartbeatMs=250"}}

func TestEachElectionIsCountedAndExplained(t *testing.T) {
	t.Parallel()
	const kind = harness.ZabKeeper
	e := harness.ServeEnsemble(t, watchedElections, kind, kind, kind)
	harness.Check(t, e.Transfer(2))
	witness, leader := e[0], e[1]
	c := wiretest.Open(t, witness.Addr)
	awaitMetric(t, witness, "zabkeeper_continuity", 1)
	awaitMetric(t, witness, "start_zabkeeper_elections_total", 1)

	held := 0.0
	expect := func(cause string, lose func()) {
		t.Helper()
		name := cause + "_zabkeeper_elections_total"
		before, err := witness.Monitor(name)
		harness.Check(t, err)
		lose()
		c.Do(t, wire.SetData("/", nil))
		held++
		awaitMetric(t, witness, name, before+1)
		awaitMetric(t, witness, "held_zabkeeper_election_connections_total", held)
		harness.WantIn(t, witness.Log(), `"cause":"`+cause+`"`)
	}
	lastElection := func() string {
		text, err := harness.Command("", "status", "--json", "--timeout", "30s", witness.Addr)
		harness.Check(t, err)
		var report struct {
			Hidden bool                   `json:"elections_hidden"`
			Last   struct{ Cause string } `json:"last_election"`
		}
		harness.Check(t, json.Unmarshal([]byte(text), &report))
		return fmt.Sprint(report.Hidden, " ", report.Last.Cause)
	}
	leadAgain := func() {
		_, err := e.Leader()
		harness.Check(t, err)
		expect("transfer", func() { harness.Check(t, e.Transfer(2)) })
		harness.Equal(t, "status", lastElection(), "true transfer")
	}

	expect("leader_stopped", func() {
		_, err := leader.Stop()
		harness.Check(t, err)
	})
	harness.Equal(t, "status", lastElection(), "true leader_stopped")
	harness.Check(t, leader.Start(kind))
	leadAgain()
	expect("leader_closed", leader.Kill)
	harness.Check(t, leader.Start(kind))
	leadAgain()
	expect("leader_silent", func() { harness.Check(t, leader.Freeze()) })
	awaitMetric(t, witness, "closed_zabkeeper_election_connections_total", 0)
	awaitMetric(t, witness, "zabkeeper_rejoins_total", 0)
	took, err := witness.Monitor("zabkeeper_last_election_duration_seconds")
	harness.Check(t, err)
	harness.Equal(t, "the last election has a length", took > 0, true)

	// In a minority the member lets its client go, which mntr can show only once it serves again.
	leader.Kill()
	e[2].Kill()
	harness.Eventually(t, "readiness", func() string { return readiness(t, witness) }, "503 not serving clients")
	harness.Check(t, e[2].Start(kind))
	awaitMetric(t, witness, "closed_zabkeeper_election_connections_total", 1)
}

func TestComingBackToTheSameLeaderIsNoElection(t *testing.T) {
	t.Parallel()
	const kind = harness.ZabKeeper
	n := harness.ServeNetwork(t, watchedElections, kind, kind, kind)
	leader, err := n.Leader()
	harness.Check(t, err)
	follower := n.Ensemble[(slices.Index(n.Ensemble, leader)+1)%3]
	n.Reset(harness.Ensemble{follower}, harness.Ensemble{leader})
	awaitMetric(t, follower, "zabkeeper_rejoins_total", 1)
	awaitMetric(t, follower, "leader_closed_zabkeeper_elections_total", 0)
	awaitMetric(t, follower, "zabkeeper_last_election_duration_seconds", 0)
}

func TestAMemberStaysReadyThroughAnElection(t *testing.T) {
	t.Parallel()
	const kind = harness.ZabKeeper
	n := harness.ServeNetwork(t, watchedElections, kind, kind, kind)
	harness.Check(t, n.Transfer(3))
	_, err := n.Leader()
	harness.Check(t, err)
	follower := n.Ensemble[0]
	n.Delay(20 * time.Millisecond) // The election is then long enough for a probe to fall into it.
	n.Ensemble[2].Kill()
	harness.Await(t, "the election", func() bool {
		harness.Equal(t, "readiness", readiness(t, follower), "200 ok")
		elections, _ := follower.Monitor("leader_closed_zabkeeper_elections_total")
		return elections == 1
	})
}

func TestAMemberThatIsStoppingIsNotReady(t *testing.T) {
	t.Parallel()
	const kind = harness.ZabKeeper
	cfg := harness.Config{Admin: true, Settings: []string{wiretest.LongSessions, "zabkeeper.heartbeatMs=0", "syncLimit=60"}}
	e := harness.ServeEnsemble(t, cfg, kind, kind, kind)
	leader, err := e.Leader()
	harness.Check(t, err)
	follower := e[(slices.Index(e, leader)+1)%3]
	awaitMetric(t, follower, "zabkeeper_continuity", 0)
	c := connect(t, follower)
	harness.Check(t, leader.Freeze())
	c.Post(wire.SetData("/", nil)) // The stop waits for this write.
	awaitMetric(t, follower, "outstanding_requests", 1)
	harness.Check(t, syscall.Kill(follower.Pid(), syscall.SIGTERM))
	harness.Eventually(t, "readiness", func() string { return readiness(t, follower) }, "503 stopping")
}
