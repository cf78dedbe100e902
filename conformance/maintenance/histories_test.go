//go:build conformance

package maintenance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// These tests are about members that start with no data. A majority of such members can elect a leader and begin a
// second history, which has nothing to do with the first.

var brisk = harness.Config{Settings: []string{"tickTime=500", "preAllocSize=64"}}

func three(kind harness.Kind) []harness.Kind { return []harness.Kind{kind, kind, kind} }

func launch(t *testing.T, kind harness.Kind, servers ...*harness.Server) {
	t.Helper()
	for _, s := range servers {
		harness.Check(t, s.Launch(kind))
	}
}

func awaitServing(t *testing.T, servers ...*harness.Server) {
	t.Helper()
	for _, s := range servers {
		harness.Check(t, s.AwaitServing())
	}
}

// awaitWaiting waits until `status` says why a server does not serve.
func awaitWaiting(t *testing.T, s *harness.Server, saying string) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		if out, err := harness.Command("", "status", s.Addr); !strings.Contains(out, saying) {
			return errors.Join(errors.New(out), err)
		}
		return nil
	}))
}

func awaitChildren(t *testing.T, s *harness.Server, want string) {
	t.Helper()
	harness.Eventually(t, "the children of / on "+s.Addr, func() string {
		out, _ := harness.Command("", "ls", "--server", s.Addr, "/")
		return strings.Join(strings.Fields(out), " ")
	}, want)
}

func quarantines(t *testing.T, s *harness.Server) int {
	t.Helper()
	return len(harness.Glob(t, s.DataDir, "version-2", "zabkeeper.aside.*"))
}

func TestAWipedMemberWaitsForTheOnlyCopyOrForTheOperator(t *testing.T) {
	t.Parallel()
	for _, accepted := range []bool{false, true} {
		t.Run(fmt.Sprint("accepted ", accepted), func(t *testing.T) {
			t.Parallel()
			e := harness.ServeEnsemble(t, brisk, three(harness.ZabKeeper)...)
			a, b, c := e[0], e[1], e[2]
			zabkeeper(t, "create", "--server", c.Addr, "/old")
			c.Kill()
			create(t, connect(t, a), "/acknowledged", "", 0)
			a.Kill()
			harness.Wipe(t, b)
			launch(t, harness.ZabKeeper, b, c)
			awaitWaiting(t, b, "waiting for servers [1]")
			awaitWaiting(t, c, "zabkeeper data accept-loss")
			if !accepted {
				harness.Await(t, "the log to say so", func() bool { return strings.Contains(b.Log(), "waiting for servers [1]") })
				launch(t, harness.ZabKeeper, a)
				awaitChildren(t, b, "acknowledged old zookeeper")
				return
			}
			zabkeeper(t, "data", "accept-loss", b.DataDir)
			awaitChildren(t, b, "old zookeeper")
			if _, err := harness.Command("", "data", "accept-loss", b.DataDir); err == nil || !strings.Contains(err.Error(), "nothing was changed") {
				t.Errorf("a member that serves answers %v", err)
			}
			launch(t, harness.ZabKeeper, a)
			awaitChildren(t, a, "old zookeeper")
			harness.Equal(t, "quarantine directories", quarantines(t, a), 1)
		})
	}
}

func TestAFullServerJoinsNewcomersThatStartedFirst(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		was, newcomers harness.Kind
		written        bool
	}{
		{harness.ZabKeeper, harness.ZabKeeper, false},
		{harness.ZabKeeper, harness.ZabKeeper, true},
		{harness.Release, harness.ZabKeeper, false},
		{harness.Release, harness.ZabKeeper, true},
		{harness.ZabKeeper, harness.Apache39, true},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			alone, e := harness.Serve(t, c.was, brisk), harness.PrepareEnsemble(t, 3, brisk)
			zabkeeper(t, "create", "--server", alone.Addr, "/full")
			alone.Kill()
			harness.Check(t, os.Rename(filepath.Join(alone.DataDir, "version-2"), filepath.Join(e[0].DataDir, "version-2")))
			launch(t, c.newcomers, e[1], e[2])
			awaitServing(t, e[1], e[2])
			awaitChildren(t, e[1], "zookeeper")
			if c.written {
				zabkeeper(t, "create", "--server", e[1].Addr, "/new")
			}
			launch(t, harness.ZabKeeper, e[0])
			if !c.written {
				for _, s := range e {
					awaitChildren(t, s, "full zookeeper")
				}
				return
			}
			awaitWaiting(t, e[0], "keeps its files and stays out")
			awaitChildren(t, e[1], "new zookeeper")
			e[0].Kill()
			harness.WantIn(t, zabkeeper(t, "data", "dump", e[0].DataDir), "/full")
		})
	}
}

func TestTwoHistoriesWhoseZxidsOverlapAreNeverBothServed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ third, wiped harness.Kind }{
		{harness.ZabKeeper, harness.ZabKeeper}, {harness.ZabKeeper, harness.Apache39}, {harness.Apache39, harness.ZabKeeper},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			e := harness.PrepareEnsemble(t, 3, brisk)
			for epoch := range 3 {
				harness.Check(t, e.Start(three(harness.ZabKeeper)...))
				for n := range 3 {
					zabkeeper(t, "create", "--server", e[0].Addr, fmt.Sprint("/old", epoch, n))
				}
				for _, s := range e {
					s.Kill()
				}
			}
			harness.Wipe(t, e[1])
			harness.Wipe(t, e[2])
			launch(t, c.wiped, e[1], e[2])
			awaitServing(t, e[1], e[2])
			for _, path := range []string{"/a", "/b", "/c"} {
				zabkeeper(t, "create", "--server", e[1].Addr, path)
			}
			launch(t, c.third, e[0])
			if c.third == harness.ZabKeeper {
				awaitWaiting(t, e[0], "keeps its files and stays out")
			} else {
				harness.Await(t, "the leader to turn it away", func() bool {
					return slices.ContainsFunc(e[1:], func(s *harness.Server) bool { return strings.Contains(s.Log(), "history of another ensemble") })
				})
			}
			if mode, err := e[0].Mode(); err == nil {
				t.Errorf("the third serves as %s", mode)
			}
			awaitChildren(t, e[1], "a b c zookeeper")
			awaitChildren(t, e[2], "a b c zookeeper")
		})
	}
}

// The old history is shorter than the new one and has the same epoch, so its zxids alone do not show that it is a
// different history.
func TestApacheWithAnEarlierHistoryGetsTheLeadersTree(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, brisk, three(harness.ZabKeeper)...)
	zabkeeper(t, "create", "--server", e[0].Addr, "/old")
	e[0].Kill()
	harness.Wipe(t, e[1])
	harness.Wipe(t, e[2])
	launch(t, harness.ZabKeeper, e[1], e[2])
	awaitServing(t, e[1], e[2])
	for _, path := range []string{"/a", "/b", "/c"} {
		zabkeeper(t, "create", "--server", e[1].Addr, path)
	}
	launch(t, harness.Apache39, e[0])
	awaitChildren(t, e[0], "a b c zookeeper")
}

func TestAMemberThatIsRestoredAloneStaysOut(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, brisk, three(harness.ZabKeeper)...)
	zabkeeper(t, "create", "--server", e[0].Addr, "/old")
	e[0].Kill()
	create(t, connect(t, e[1]), "/new", "", 0)
	file := filepath.Join(e[0].DataDir, "version-2", "zabkeeper.ensemble.secret")
	before := harness.ReadFile(t, file)
	zabkeeper(t, "restore", "--replace", e[0].DataDir, e[0].DataDir)
	info, err := os.Stat(file)
	harness.Check(t, err)
	harness.Equal(t, "the mode of the secret's file", info.Mode().Perm(), 0o600)
	const secretAt, secretBytes = 33, 32
	harness.Equal(t, "the secret", harness.ReadFile(t, file)[secretAt:][:secretBytes], before[secretAt:][:secretBytes])

	launch(t, harness.ZabKeeper, e[0])
	awaitWaiting(t, e[0], "keeps its files and stays out")
	awaitChildren(t, e[1], "new old zookeeper")
}
