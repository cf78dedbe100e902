//go:build apps

package kubernetes

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// roll waits for a rolling update to replace every pod. No pod may be taken while another is
// not ready. Each name keeps leading to the old pod until the new one runs, as it does behind a cache of DNS.
func (e trio) roll(begin func()) {
	e.t.Helper()
	old := e.uids()
	var undo [3]func()
	for i := range 3 {
		undo[i] = e.Resolve(e.name(i), e.Pod(e.pod(i)).IP())
	}
	begin()
	e.Wait("the rolling update", func() bool {
		var ready, replaced int
		for _, pod := range e.Pods() {
			for i := range 3 {
				if pod.Metadata.Name != e.pod(i) {
					continue
				}
				if pod.Ready() {
					ready++
				}
				if pod.UID() != old[i] && pod.Status.Phase == "Running" {
					undo[i]()
					replaced++
				}
			}
		}
		if ready < 2 {
			e.t.Fatalf("only %d pods are ready", ready)
		}
		return replaced == 3
	})
	e.WaitRollout("zabkeeper")
}

func TestARollingUpdateUnderLoadLeavesNoRequestInDoubt(t *testing.T) {
	t.Parallel()
	e := newTrio(t)
	e.install("settings: {" + calm + "}")
	wantSetting := func(want string) {
		t.Helper()
		for i := range 3 {
			conf, err := wire.Word(e.Addr(e.pod(i), 2181), "conf")
			harness.Check(t, err)
			harness.Equal(t, e.pod(i)+"'s setting", regexp.MustCompile(`maxSessionTimeout=\d+`).FindString(conf), want)
		}
	}
	earlier := map[string]bool{}
	for line := range strings.Lines(e.Logs("zabkeeper-?")) {
		earlier[line] = true
	}
	l := startLoad(t, e.Namespace, e.name(0), e.name(1), e.name(2))
	l.flood()

	e.roll(func() { e.Install("zabkeeper", "settings: {maxSessionTimeout: 50000, "+calm+"}") })
	wantSetting("maxSessionTimeout=50000")
	l.progress()
	e.roll(func() { e.Helm("rollback", "zabkeeper", "1") })
	wantSetting("maxSessionTimeout=40000")
	if tally := l.stop(); tally.Reconnects < 6 {
		t.Errorf("each client's pod was replaced twice, and yet there were only %d reconnections", tally.Reconnects)
	}

	// A member says why it has a new leader. Each time that must be a handover, of which each update needs one at least.
	epochs := map[string]bool{}
	change := regexp.MustCompile(`"epoch":(\d+).*"cause":"(\w+)".*"election":true`)
	for line := range strings.Lines(e.Logs("zabkeeper-?")) {
		match := change.FindStringSubmatch(line)
		if match == nil || earlier[line] {
			continue
		}
		if epochs[match[1]] = true; match[2] != "leader_stopped" || !strings.Contains(line, "has handed over") {
			t.Errorf("the leader did not hand over: %s", line)
		}
	}
	if len(epochs) < 2 {
		t.Errorf("the logs show only %d handovers", len(epochs))
	}
	e.wantSound()
}

// A drain evicts pods, and the API server refuses an eviction that the disruption budget does not allow.
func TestADrainWaitsForAPodThatHasNotCaughtUp(t *testing.T) {
	t.Parallel()
	e := newTrio(t)
	e.install("")
	evict := func(i int) error {
		file := filepath.Join(e.Dir, "eviction.json")
		eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, e.pod(i))
		harness.Check(t, os.WriteFile(file, []byte(eviction), 0o600))
		_, err := e.TryKubectl("create", "--raw", "/api/v1/namespaces/"+e.Name+"/pods/"+e.pod(i)+"/eviction", "--filename", file)
		return err
	}
	leader := e.leader()
	first, second := (leader+1)%3, (leader+2)%3
	old := e.uids()

	// The new pod cannot reach the leader, and so runs without catching up.
	undo := e.Resolve(e.name(leader))
	harness.Check(t, harness.Poll(func() error { return evict(first) }))
	e.waitReplaced(first, old[first])
	e.session(leader).Do(t, wire.Create("/missed", []byte("by one"), wire.Persistent))
	if err := evict(second); err == nil || !strings.Contains(err.Error(), "disruption budget") {
		t.Fatalf("an eviction that would end the quorum gave %v", err)
	}
	e.wantUnready(first)
	if _, err := e.TryHelm("test", "zabkeeper"); err == nil {
		t.Error("helm test passes although only one member can be reached")
	}

	undo()
	e.Wait("the pod to be ready", func() bool { return e.Pod(e.pod(first)).Ready() })
	harness.Equal(t, "the write that it missed", string(e.session(first).Do(t, wire.GetData("/missed", false))[0].Data), "by one")
	harness.Check(t, harness.Poll(func() error { return evict(second) }))
	e.waitReplaced(second, old[second])
	e.WaitRollout("zabkeeper")
	e.wantSound()
}
