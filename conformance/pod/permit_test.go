//go:build conformance

package pod

import (
	"os"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// awaitRefusal waits until the first pod has heard from all that they are empty, and has begun nothing.
func (s *set) awaitRefusal(ids ...int) {
	s.t.Helper()
	s.awaitLog(1, "restore a backup, or begin an empty ensemble with: kubectl exec zk-1 -- zabkeeper pod begin "+s.volume(1))
	s.awaitReadiness("not serving clients", ids...)
}

func (s *set) wantNoPermit(id int) {
	s.t.Helper()
	out, err := s.run("", "pod", "begin", s.volume(id))
	harness.Equal(s.t, "the permit is refused", err != nil, true)
	harness.WantIn(s.t, out, "not the data directory of a first pod that waits")
}

func TestPodsThatLoseEveryVolumeWaitForTheOperator(t *testing.T) {
	s := newSet(t, 3)
	s.up(1, 2, 3)
	s.must("create", "--server="+s.addr(1), "/lost")
	s.wantNoPermit(1)
	s.loseVolumes(1, 2, 3)
	s.start(1, 2, 3)
	s.awaitRefusal(1, 2, 3)
	s.awaitLog(2, "the first pod's log says how to go on")
	s.wantNoPermit(2)
	s.must("pod", "begin", s.volume(1))
	s.awaitReadiness("", 1, 2, 3)
	harness.WantNotIn(t, s.must("ls", "--server="+s.addr(3), "/"), "lost")
}

func TestPodsThatLoseTheirVolumesInTurnBeginNothing(t *testing.T) {
	s := newSet(t, 2)
	s.up(1, 2)
	s.loseVolumes(1)
	s.start(1)
	s.awaitLog(1, "stop all pods and start them with new volumes")
	s.loseVolumes(2)
	s.start(2)
	s.awaitReadiness("not serving clients", 1, 2)
	s.loseVolumes(1, 2)
	s.start(1, 2)
	s.awaitRefusal(1, 2)
}

func TestALonePodLosesItsVolume(t *testing.T) {
	s := newSet(t, 1)
	s.up(1)
	s.loseVolumes(1)
	s.start(1)
	s.awaitRefusal(1)
	s.kill(1)
	s.start(1)
	s.awaitRefusal(1)
	s.must("pod", "begin", s.volume(1))
	s.awaitReadiness("", 1)

	// The permit has served, even if only the data goes and the other files stay.
	s.kill(1)
	harness.Check(t, os.RemoveAll(s.volume(1)+"/version-2"))
	harness.Check(t, os.Remove(s.volume(1)+"/zabkeeper.membership"))
	s.start(1)
	s.awaitRefusal(1)

	s.loseVolumes(1)
	s.install()
	s.up(1)
}

func TestAReleaseThatBeginsWithDataHasHadAnEnsemble(t *testing.T) {
	s := newSet(t, 1)
	s.up(1)
	s.kill(1)
	s.install()
	s.up(1)
	s.loseVolumes(1)
	s.start(1)
	s.awaitRefusal(1)
}

func TestAPermitEndsAtTheSightOfData(t *testing.T) {
	s := newSet(t, 3)
	s.up(1, 2, 3)
	s.loseVolumes(1)
	s.kill(2, 3)
	s.install()
	s.start(1)
	s.awaitLog(1, "which may have data")
	harness.Equal(t, "the permits", len(harness.Glob(t, s.volume(1), "zabkeeper.begin-permitted")), 1)
	s.start(2)
	harness.Await(t, "the end of the permit", func() bool {
		_, err := os.Stat(s.volume(1) + "/zabkeeper.begin-permitted")
		return os.IsNotExist(err)
	})
	harness.WantNotIn(t, s.pods[1].Log(), "so this one begins")
}

func TestAFirstStartOutlastsFaultsBeforeItHasFormed(t *testing.T) {
	s := newSet(t, 1)
	wantFailure := func() {
		t.Helper()
		out, err := s.register(1, "300ms")
		harness.Equal(t, "the init container has failed", err != nil, true)
		harness.WantIn(t, out, "cannot find out whether the release has had an ensemble")
	}
	s.mount("kubernetes", map[string]string{"token": "the-token", "namespace": "space", "ca.crt": harness.ReadFile(t, certtest.SelfSigned(t, "other").TrustStore)})
	wantFailure()
	s.install()
	for _, f := range []fault{forbidden, answerLost} {
		s.api.fail(f)
		wantFailure()
	}
	s.api.fail(noFault)
	s.settings = []string{"db.autocreate=false"}
	s.start(1)
	s.awaitLog(1, "it begins no new ensemble")
	s.awaitReadiness("not serving clients", 1)
	s.kill(1)
	s.settings = nil
	s.up(1)

	// Neither a pod with data nor a later one depends on the API server.
	s.kill(1)
	s.api.fail(forbidden)
	for id, words := range map[int]string{1: "so it starts although", 2: "is not the one that begins"} {
		out, err := s.register(id, "100ms")
		harness.Check(t, err)
		harness.WantIn(t, out, words)
	}
}
