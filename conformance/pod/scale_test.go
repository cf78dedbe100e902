//go:build conformance

package pod

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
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

func TestAStrangerNeitherSetsNorLiftsTheLimitOfAScaleDown(t *testing.T) {
	const limit, forged = "/zookeeper/config/resize", `{"replicas":1}`
	s := newSet(t, 1)
	s.up(1)
	isRefused := func(args ...string) {
		t.Helper()
		out, err := s.run("", append(args, "--server="+s.addr(1))...)
		harness.Equal(t, args[0]+" has failed", err != nil, true)
		harness.WantIn(t, out, "ACL")
	}
	isRefused("create", limit, forged)
	s.size(3, 0)
	s.up(2, 3)
	s.resize(2, 0)
	isRefused("set", limit, forged)
	isRefused("delete", limit)
	s.awaitLog(3, "once the super user deletes "+limit)
	s.administrator().Do(t, wire.Delete(limit))
	s.awaitMembers("1 2 3")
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

func (s *set) administrator() *wiretest.Session {
	session := wiretest.Open(s.t, s.addr(1))
	session.Do(s.t, wire.Auth("digest", "super:first ${secret}"))
	return session
}

// The test makes a pod's join by hand, so that the whole hook falls between its checks and its reconfig.
func TestAJoinThatHasMissedTheHookFails(t *testing.T) {
	s := newSet(t, 1)
	s.up(1)
	s.start(2)
	s.awaitReadiness(outside, 2)
	config := s.administrator().Do(t, wire.GetData("/zookeeper/config", false))[0].Data
	line, hex, _ := strings.Cut(string(config), "\nversion=")
	version, err := strconv.ParseInt(hex, 16, 64)
	harness.Check(t, err)
	line = strings.NewReplacer("server.1", "server.2", s.host(1), s.host(2)).Replace(line)

	// Only the hook's file has the larger size, so the pod makes no attempt of its own.
	s.mount("larger", map[string]string{"size.json": `{"replicas":3}`})
	if out, err := s.tryResize(1, 0, "--size="+s.path("larger/size.json")); err != nil {
		t.Fatal(err, out)
	}
	replies, err := s.administrator().Try(wire.Req(wire.OpReconfig, line, wire.Null, wire.Null, version))
	harness.Check(t, err)
	harness.Equal(t, "the answer to the join", replies[0].Err, wire.BadVersion)
	s.awaitMembers("1")
}

func TestPodsJoinWhileTheHookRuns(t *testing.T) {
	s := newSet(t, 1)
	s.up(1)
	progress := s.write()
	s.start(2, 3, 4)
	s.awaitReadiness(outside, 2, 3, 4)
	s.size(4, 0)
	for _, joined := range []int{1, 2} {
		// The hook begins once so many have joined, while the others are trying to.
		harness.Await(t, "the joins", func() bool { return len(strings.Fields(s.members())) > joined })
		s.resize(1, 0)
		harness.Equal(t, "the members after the hook", s.members(), "1")
		s.awaitReadiness(outside, 2, 3, 4)
		progress()
		harness.Equal(t, "the members a while later", s.members(), "1")
		if joined == 1 {
			s.resize(4, 0)
		}
	}
	for id := 2; id <= 4; id++ {
		s.awaitLog(id, "a scale-down to 1 has left this pod out")
	}
	s.kill(2, 3, 4)
	progress()
}
