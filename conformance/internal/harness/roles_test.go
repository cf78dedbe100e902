//go:build conformance

package harness

import "testing"

func TestCrashLeaderLeavesAnotherLeading(t *testing.T) {
	t.Parallel()
	e := ServeEnsemble(t, Config{}, ZabKeeper, ZabKeeper, ZabKeeper)
	before, err := e.Leader()
	Check(t, err)
	Check(t, e.CrashLeader(ZabKeeper))
	after, err := e.Leader()
	Check(t, err)
	if mode, err := before.Mode(); after == before || mode != "follower" {
		t.Errorf("the leader before the crash is now %q (%v), want a follower", mode, err)
	}
}
