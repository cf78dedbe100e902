package servertest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/goleak"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

func modes(e *servertest.Ensemble) string {
	var all []string
	for _, s := range e.Servers() {
		all = append(all, s.Mode())
	}
	return fmt.Sprintf("%q", slices.Sorted(slices.Values(all)))
}

func wantModes(t *testing.T, e *servertest.Ensemble, want ...string) {
	t.Helper()
	for deadline := time.Now().Add(patience); modes(e) != fmt.Sprintf("%q", want); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the modes are %s, want %q", modes(e), want)
		}
	}
}

// A new session is created after every write that has been acknowledged, so it sees them all.
func wantEverywhere(t *testing.T, e *servertest.Ensemble, znode string, want bool) {
	t.Helper()
	for _, s := range e.Servers() {
		connect(t, s).has(t, znode, want)
	}
}

func TestAnEnsembleServesOneTreeAtOnce(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsembleWithObservers(t, 3, 1)
	if got := modes(e); got != `["follower" "follower" "leader" "observer"]` {
		t.Fatalf("the modes are %s", got)
	}
	for i, s := range e.Servers() {
		if id := connect(t, s).SessionID() >> 56; id != int64(i+1) || e.Addrs()[i] != s.Addr() {
			t.Errorf("server %d at %s is at index %d of %v", id, s.Addr(), i, e.Addrs())
		}
	}
	connect(t, e.Servers()[3]).create(t, "/a", zk.FlagPersistent)
	wantEverywhere(t, e, "/a", true)
}

func TestTheOthersGoOnWithoutAStoppedLeader(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 3)
	first := e.Leader()
	first.Stop()
	e.Wait()
	connect(t, e.Leader()).create(t, "/a", zk.FlagPersistent)
	first.Restart()
	e.Wait()
	if first.Mode() != "follower" {
		t.Errorf("the old leader is %q", first.Mode())
	}
	wantEverywhere(t, e, "/a", true)
}

func TestAMemberStaysCutOffUntilItRejoins(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 3)
	cut := e.Leader()
	e.CutOff(cut)
	e.Wait()
	if e.Leader() == cut {
		t.Fatal("a member that is cut off leads")
	}
	wantModes(t, e, "", "follower", "leader")
	cut.Restart()
	connect(t, e.Leader()).create(t, "/a", zk.FlagPersistent)
	if joins := strings.Count(cut.Log(), `"message":"serving"`); joins != 1 {
		t.Fatalf("it has begun to serve %d times", joins)
	}
	e.Rejoin(cut)
	e.Wait()
	wantEverywhere(t, e, "/a", true)
}

func TestALeaderIsFoundThoughItServesNoClients(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 3, "leaderServes=no")
	if leader := e.Leader(); !strings.Contains(leader.Log(), `"role":"leader"`) || leader.Mode() != "" {
		t.Errorf("the leader has the mode %q", leader.Mode())
	}
}

func TestAnEnsembleExpiresASessionOfAnyMember(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsembleWithObservers(t, 1, 1)
	c := connect(t, e.Servers()[1])
	c.create(t, "/e", zk.FlagEphemeral)
	e.ExpireSession(c.SessionID())
	wantEverywhere(t, e, "/e", false)
	c.await(t, zk.StateExpired)
}

func TestAServerThatHasJoinedCanBeGivenAVote(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 2, "reconfigEnabled=true", "skipACL=yes")
	first := e.Leader()
	joiner, line := e.Join()
	e.Wait()
	_, err := connect(t, joiner).IncrementalReconfig([]string{line}, nil, -1)
	check(t, err)
	first.Stop()
	e.Wait()
	connect(t, joiner).create(t, "/a", zk.FlagPersistent)
	joiner.Restart()
	first.Restart()
	e.Wait()
	wantEverywhere(t, e, "/a", true)
}

// This test is not parallel, because it would count the goroutines of other tests as leaks.
func TestNothingOfAnEnsembleOutlivesTheTest(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Run("in the middle of an election", func(t *testing.T) {
		e := servertest.StartEnsembleWithObservers(t, 3, 1)
		e.CutOff(e.Servers()[0])
		e.Leader().Restart()
	})
	goleak.VerifyNone(t, before)
}
