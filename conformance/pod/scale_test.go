//go:build conformance

package pod

import (
	"os"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const outside = "not in the membership"

// write starts a client that fails the test if a write is lost or doubled. The result waits for one more write.
func (s *set) write() (progress func()) {
	w, err := wiretest.StartWriter(1, s.addr(1))
	harness.Check(s.t, err)
	s.t.Cleanup(func() { _ = w.Stop() })
	return func() {
		s.t.Helper()
		harness.Check(s.t, w.AwaitWrites())
	}
}

func TestScalingUpAndDownWithOldVolumes(t *testing.T) {
	s := newSet(t, 1)
	s.up(1)
	s.must("create", "--server="+s.addr(1), "/kept", "since the first pod")
	progress := s.write()
	s.size(3, 0)
	s.up(3, 2)
	s.size(5, 0)
	s.up(4, 5)
	s.awaitMembers("1 2 3 4 5")

	// The file still says 5, also to a pod that restarts between the hook and its end.
	s.resize(3, 0)
	s.kill(4)
	s.start(4)
	s.awaitLog(4, "a scale-down to 3 has left this pod out")
	s.awaitReadiness(outside, 4, 5)
	s.kill(4, 5)
	s.size(3, 0)
	progress()

	s.resize(1, 0)
	s.kill(2, 3)
	s.size(1, 0)
	progress()
	s.awaitMembers("1")

	s.resize(5, 0)
	s.size(5, 0)
	s.start(2, 3, 4, 5)
	s.awaitMembers("1 2 3 4 5")
	s.awaitReadiness("", 2, 3, 4, 5)
	progress()
	harness.WantIn(t, s.must("get", "--server="+s.addr(5), "/kept"), "since the first pod")
}

func TestVolumesThatMissedTheirRemovalAreNoQuorum(t *testing.T) {
	s := newSet(t, 5)
	s.up(1, 2, 3, 4, 5)
	s.kill(4, 5)
	s.resize(1, 0)
	s.loseVolumes(2, 3)
	s.size(1, 0)
	s.must("create", "--server="+s.addr(1), "/later", "unknown to the old volumes")
	s.resize(5, 0)
	s.kill(1)
	s.size(5, 0)
	s.start(2, 3, 4, 5)
	s.awaitLog(5, "no leader yet")
	s.awaitReadiness("not serving clients", 2, 3, 4, 5)
	s.start(1)
	s.awaitMembers("1 2 3 4 5")
	s.awaitReadiness("", 5)
	harness.WantIn(t, s.must("get", "--server="+s.addr(5), "/later"), "unknown to the old volumes")
}

func TestALonePodThatRestartsDuringAScaleUpGoesOnAlone(t *testing.T) {
	s := newSet(t, 1)
	s.up(1)
	s.size(3, 0)
	s.kill(1)
	s.up(1)
	s.awaitMembers("1")
	s.resize(1, 0)
}

func TestObserversJoinAndLeave(t *testing.T) {
	s := newSet(t, 1)
	s.size(1, 2)
	s.up(101, 102, 1)
	harness.WantIn(t, s.must("get", "--server="+s.addr(102), "/zookeeper/config"), "server.102=", ":observer")
	s.resize(1, 1)
	s.awaitReadiness(outside, 102)
	s.awaitReadiness("", 101)
}

func TestScalingWithoutTheHook(t *testing.T) {
	s := newSet(t, 3)
	s.up(1, 2, 3)
	s.start(4)
	s.awaitLog(4, "only the first 3 pods are wanted")
	s.awaitReadiness(outside, 4)
	s.kill(3, 4)
	s.size(2, 0)
	s.awaitMembers("1 2")
}

func TestOnlyAScaleDownNeedsTheEnsemble(t *testing.T) {
	s := newSet(t, 3)
	s.resize(3, 0)
	s.resize(5, 1)
	out, err := s.tryResize(1, 0, "--wait=100ms")
	harness.Equal(t, "a scale-down has failed", err != nil, true)
	harness.WantIn(t, out, "the pods must not be stopped")
	harness.Check(t, os.RemoveAll(s.path("size")))
	s.resize(1, 0)
}
