//go:build apps

package kubernetes

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func (e trio) tryUpgrade(set string) error {
	_, err := e.TryHelm("upgrade", "zabkeeper", "configs/chart", "--reuse-values", "--no-hooks", "--set", set)
	return err
}

func TestAnUpgradeGoesByThePodsAsTheyAre(t *testing.T) {
	t.Parallel()
	e := newTrio(t)
	e.Apply("{apiVersion: v1, kind: Secret, metadata: {name: peers}, stringData: {password: secret}}")
	e.install("minReadySeconds: 0")
	replaced := func(i int, uid string) {
		e.waitReplaced(i, uid)
		e.Wait(e.pod(i)+" to be ready", func() bool { return e.Pod(e.pod(i)).Ready() })
	}
	settings := func(i int) string { return e.Kubectl("exec", e.pod(i), "--", "cat", "/conf/zoo.cfg") }

	// A pod that starts before its turn has its old settings. With the new ones it would miss the password's mount.
	old := e.uids()
	harness.Check(t, e.tryUpgrade("sasl.peers=accept,sasl.peerSecret=peers,updateStrategy.rollingUpdate.partition=2"))
	replaced(2, old[2])
	e.Kubectl("delete", "pod", e.pod(0))
	replaced(0, old[0])
	harness.WantIn(t, settings(2), "quorum.auth.enableSasl")
	harness.WantNotIn(t, settings(0), "quorum.auth.enableSasl")
	harness.WantIn(t, fmt.Sprint(e.tryUpgrade("sasl.peers=use")), "sasl.peers cannot go from none to use")

	// Kubernetes would take the last pod although the first is down.
	undo := e.HoldVolume("data-" + e.pod(0))
	e.Kubectl("delete", "pvc", "data-"+e.pod(0), "--wait=false")
	e.Kubectl("delete", "pod", e.pod(0))
	old = e.uids()
	const change = "settings.maxClientCnxns=77"
	harness.WantIn(t, fmt.Sprint(e.tryUpgrade(change)), "would restart zabkeeper-2 and so end the quorum", "not ready: zabkeeper-0.")
	harness.Check(t, e.tryUpgrade("service.labels.restarts=none"))

	// This is what the refusal advises.
	harness.Check(t, e.tryUpgrade(change+",updateStrategy.type=OnDelete"))
	undo()
	e.Kubectl("delete", "pod", e.pod(0), "--ignore-not-found")
	replaced(0, old[0])
	harness.WantIn(t, settings(0), "maxClientCnxns=77")
	harness.Equal(t, "the last pod", e.Pod(e.pod(2)).UID(), old[2])
	harness.Check(t, e.tryUpgrade("updateStrategy.type=RollingUpdate,updateStrategy.rollingUpdate.partition=0"))
	e.WaitRollout("zabkeeper")
	harness.WantIn(t, settings(1), "maxClientCnxns=77")
	e.wantSound()
}

func TestTheManualEnlargesVolumesAndCopiesBackups(t *testing.T) {
	t.Parallel()
	e := newTrio(t)
	e.install("{replicaCount: 1, minReadySeconds: 0, backup: {enabled: true}}")
	pod := e.Pod(e.pod(0)).UID()
	e.Shell(manualCommands(t, "Larger volumes"))
	e.WaitRollout("zabkeeper")
	harness.Equal(t, "the pod", e.Pod(e.pod(0)).UID(), pod)
	harness.Equal(t, "the sizes", e.Kubectl("get", "statefulset/zabkeeper", "pvc/data-zabkeeper-0", "--output", "jsonpath={..requests.storage}"), "20Gi 20Gi")

	e.Shell(manualCommands(t, "Backup"))
	backups := harness.Glob(t, e.VolumeDir("zabkeeper-backup"), "*.snapshot")
	harness.Equal(t, "the number of backups", len(backups), 1)
	content := harness.ReadFile(t, backups[0])
	harness.Check(t, os.WriteFile(filepath.Join(e.Dir, "other.snapshot"), []byte(content), 0o600))
	name := filepath.Base(backups[0])
	harness.WantIn(t, e.Shell("BACKUP="+name+"\n"+manualCommands(t, "Copying backups")), name)
	harness.Equal(t, "the copy that was taken out", harness.ReadFile(t, filepath.Join(e.Dir, name)), content)
	harness.Equal(t, "the copy that was put in", harness.ReadFile(t, filepath.Join(filepath.Dir(backups[0]), "other.snapshot")), content)
}
