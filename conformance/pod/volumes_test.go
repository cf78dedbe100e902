//go:build conformance

package pod

import (
	"os"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestAFirstStartWaitsForEveryPod(t *testing.T) {
	s := newSet(t, 3)
	s.start(2, 1)
	s.awaitLog(1, "waiting for ["+s.host(3)+"], which may have data")
	s.awaitReadiness("not serving clients", 1, 2)
	s.kill(2)
	s.start(3, 2)
	s.awaitReadiness("", 1, 2, 3)
}

func TestTheFirstPodLosesItsVolume(t *testing.T) {
	s := newSet(t, 3)
	s.up(1, 2, 3)
	s.must("create", "--server="+s.addr(1), "/kept", "on the others")
	s.loseVolumes(1)
	s.up(1)
	harness.WantIn(t, s.must("get", "--server="+s.addr(1), "/kept"), "on the others")
}

func TestTwoOfThreeLoseTheirVolumes(t *testing.T) {
	s := newSet(t, 3)
	s.up(1, 2, 3)
	s.must("create", "--server="+s.addr(3), "/kept", "on the third")
	harness.Await(t, "the third pod's own copy", func() bool { // The others were enough to commit the write.
		out, _ := s.run("", "data", "dump", s.volume(3))
		return strings.Contains(out, "/kept")
	})
	s.kill(3)
	s.loseVolumes(1, 2)
	s.start(1, 2)
	s.awaitLog(1, "waiting for ["+s.host(3)+"], which may have data")
	s.start(3)
	harness.Await(t, "the third pod to say why it waits", func() bool {
		out, _ := s.run("", "status", s.addr(3))
		return strings.Contains(out, "servers [1 2] have lost their data")
	})
	s.awaitReadiness("not serving clients", 1, 2, 3)
	s.must("data", "accept-loss", s.volume(3))
	s.awaitReadiness("", 1, 2, 3)
	harness.WantIn(t, s.must("get", "--server="+s.addr(1), "/kept"), "on the third")
}

func TestDataWithoutAMembershipServesAndThenGrows(t *testing.T) {
	s := newSet(t, 1)
	s.up(1)
	s.must("create", "--server="+s.addr(1), "/kept", "as after a restore")
	s.kill(1)
	harness.Check(t, os.Remove(s.volume(1)+"/zabkeeper.membership"))
	s.up(1)
	s.size(3, 0)
	s.up(2, 3)
	harness.WantIn(t, s.must("get", "--server="+s.addr(3), "/kept"), "as after a restore")
}

func TestDataWithoutAMembershipRefusesAnotherSize(t *testing.T) {
	s := newSet(t, 1)
	s.up(1)
	s.kill(1)
	harness.Check(t, os.Remove(s.volume(1)+"/zabkeeper.membership"))
	s.settings = []string{"reconfigEnabled=false"}
	s.size(3, 0)
	s.start(1)
	s.awaitReadiness("not serving clients", 1)
	s.kill(1)
	s.size(1, 0)
	for _, s.settings = range [][]string{{"reconfigEnabled=false"}, nil} {
		s.start(1)
		harness.Equal(t, "the exit status", harness.ExitStatus(t, s.pods[1]), 2)
		s.awaitLog(1, "from an ensemble of 3 voters, and to start with 1")
	}
	harness.Check(t, os.Remove(s.volume(1)+"/zabkeeper.voters"))
	s.up(1)
}

func TestAnotherPodsVolumeIsRefused(t *testing.T) {
	s := newSet(t, 3)
	harness.Check(t, os.Mkdir(s.volume(2), 0o700))
	harness.Check(t, os.WriteFile(s.volume(2)+"/myid", []byte("1\n"), 0o600))
	s.start(2)
	harness.Equal(t, "the exit status", harness.ExitStatus(t, s.pods[2]), 2)
	s.awaitLog(2, "the volume is another pod's")
}
