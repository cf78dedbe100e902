//go:build conformance

package maintenance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// Each test here is a section of docs/operate/operating.md, step by step.

var (
	member = harness.Config{Admin: true, Settings: []string{"preAllocSize=64"}}
	mixed  = []harness.Kind{harness.ZabKeeper, harness.ZabKeeper, harness.Apache39}
)

// inUse starts an ensemble and creates /app and a lock in it. It also returns the session that holds the lock.
func inUse(t *testing.T) (harness.Ensemble, *zk.Conn) {
	e := harness.ServeEnsemble(t, member, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	conn := connect(t, e[0])
	create(t, conn, "/app", "", 0)
	create(t, conn, "/lock", "", zk.FlagEphemeral)
	churn(t, conn, 5)
	return e, conn
}

func stopAll(e harness.Ensemble) {
	for _, s := range e {
		s.Kill()
	}
}

// restoreAll carries out steps 2 to 4 of the section "Restore". It returns the new epoch.
func restoreAll(t *testing.T, e harness.Ensemble, source ...string) int64 {
	t.Helper()
	made := filepath.Join(t.TempDir(), "restored")
	epoch := parsed[struct{ Epoch int64 }](t, zabkeeper(t, append(append([]string{"restore", "--json"}, source...), made)...)).Epoch
	for _, s := range e {
		files := filepath.Join(s.DataDir, "version-2")
		if err := os.Rename(files, files+".old"); !errors.Is(err, os.ErrNotExist) {
			harness.Check(t, err)
		}
		harness.Check(t, os.CopyFS(files, os.DirFS(filepath.Join(made, "version-2"))))
	}
	harness.Check(t, e.Start(mixed...))
	return epoch
}

// expectRestored checks every member's tree, and that new writes have an epoch above all earlier epochs.
func expectRestored(t *testing.T, e harness.Ensemble, tree string, epoch, lastUsed int64) {
	t.Helper()
	next := create(t, connect(t, e[0]), "/next", "", 0)
	harness.Equal(t, "a later epoch", next>>32 > epoch && epoch > lastUsed>>32, true)
	for _, s := range e {
		harness.Equal(t, "the tree", served(t, s), tree)
		harness.Equal(t, "the root", zabkeeper(t, "ls", "-s", s.Addr, "/"), "app\nnext\nzookeeper\n")
		harness.WantNoDigestMismatch(t, s)
	}
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	e, holder := inUse(t)
	session, tree, backup := holder.SessionID(), served(t, e[1]), filepath.Join(t.TempDir(), "backup")
	zabkeeper(t, "backup", e[1].AdminAddr, backup)
	zabkeeper(t, "data", "verify", backup)
	for range 2 { // Go through epochs that the backup does not know of.
		harness.Check(t, e.CrashLeader(harness.ZabKeeper))
	}
	last := create(t, connect(t, e[2]), "/app/later", "", 0)

	stopAll(e)
	expectRestored(t, e, tree, restoreAll(t, e, backup), last)
	harness.Check(t, harness.Poll(func() error {
		if holder.SessionID() == session {
			return errors.New("the lock's holder has not been told that its session is over")
		}
		return nil
	}))
}

func TestALostDisk(t *testing.T) {
	t.Parallel()
	e, _ := inUse(t)
	lost := e[2]
	lost.Kill()
	harness.Check(t, os.RemoveAll(lost.DataDir))
	_, err := e.Leader()
	harness.Check(t, err)
	create(t, connect(t, e[0]), "/app/meanwhile", "", 0)

	harness.Check(t, os.Mkdir(lost.DataDir, 0o755))
	harness.Check(t, os.WriteFile(filepath.Join(lost.DataDir, "myid"), []byte("3\n"), 0o644))
	harness.Check(t, lost.Configure("db.autocreate=false"))
	harness.Check(t, lost.Start(harness.ZabKeeper))
	harness.Check(t, harness.Poll(func() error {
		if !strings.Contains(lost.Log(), "counts again") {
			return errors.New("the member has not healed")
		}
		return nil
	}))
	tree := served(t, e[0])
	e[0].Kill() // Now the quorum needs the replaced member.
	_, err = e.Leader()
	harness.Check(t, err)
	harness.Equal(t, "the tree", served(t, lost), tree)
	harness.Equal(t, "the root", zabkeeper(t, "ls", "-s", lost.Addr, "/"), "app\nlock\nzookeeper\n")
}

func TestAQuorumThatIsGoneForGood(t *testing.T) {
	t.Parallel()
	old, _ := inUse(t)
	survivor := old[0]
	tree := served(t, survivor)
	survivor.Kill()
	for range 2 { // Go through epochs that the survivor does not know of.
		old[1].Kill()
		harness.Check(t, old[1].Start(harness.ZabKeeper))
	}
	last := create(t, connect(t, old[1]), "/app/never-seen", "", 0)
	stopAll(old)

	zabkeeper(t, "data", "verify", survivor.DataDir)
	e := harness.PrepareEnsemble(t, 3, member)
	expectRestored(t, e, tree, restoreAll(t, e, survivor.DataDir), last)
}

func TestEveryMemberIsDamaged(t *testing.T) {
	t.Parallel()
	e, conn := inUse(t)
	tree := served(t, e[0])
	last := create(t, conn, "/app/lost", "a value to spoil", 0)
	create(t, conn, "/app/lost-too", "", 0)
	for _, s := range e {
		served(t, s)
	}
	var quarantine string
	for _, s := range e {
		_, err := s.Stop()
		harness.Check(t, err)
		corruptLogs(t, s.DataDir, "a value to spoil")
	}
	for _, s := range e {
		harness.Check(t, s.Launch(harness.ZabKeeper))
	}
	for _, s := range e {
		quarantine = filepath.Join(s.DataDir, "version-2", "zabkeeper.aside.1")
		harness.Check(t, harness.Poll(func() error {
			_, err := os.Stat(filepath.Join(quarantine, "zabkeeper.synced")) // The checkpoint is the last file to be quarantined.
			return err
		}))
	}
	stopAll(e)

	_, err := harness.Command("", "restore", quarantine, t.TempDir())
	intact := regexp.MustCompile(`intact up to (0x[0-9a-f]+)`).FindStringSubmatch(fmt.Sprint(err))
	harness.Equal(t, fmt.Sprint("a zxid in ", err), len(intact), 2)
	expectRestored(t, e, tree, restoreAll(t, e, "--as-of", intact[1], quarantine), last)
}

func TestOneRepairedMemberBringsBackAnEnsembleOfDamagedMembers(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, brisk, three(harness.ZabKeeper)...)
	conn := connect(t, e[0])
	create(t, conn, "/kept", "", 0)
	create(t, conn, "/lost", "a value to spoil", 0)
	create(t, conn, "/lost-too", "", 0)
	for _, s := range e {
		awaitChildren(t, s, "kept lost lost-too zookeeper")
	}
	for _, s := range e {
		_, err := s.Stop()
		harness.Check(t, err)
		corruptLogs(t, s.DataDir, "a value to spoil")
	}
	_, err := harness.Command("", "data", "repair", "--yes", e[0].DataDir)
	harness.WantIn(t, fmt.Sprint(err), "heals from the leader")
	zabkeeper(t, "data", "repair", "--yes", "--no-leader", e[0].DataDir)
	for _, s := range e {
		launch(t, harness.ZabKeeper, s)
	}
	awaitWaiting(t, e[0], "may have been the only ones")
	zabkeeper(t, "data", "accept-loss", e[0].DataDir)
	for _, s := range e {
		awaitChildren(t, s, "kept zookeeper")
	}
}

func TestARepairedApacheMemberGetsTheLostTxnsBack(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, member, mixed...)
	conn, apache := connect(t, e[0]), e[2]
	create(t, conn, "/app", "", 0)
	create(t, conn, "/app/lost", "a value to spoil", 0)
	create(t, connect(t, apache), "/app/lost-too", "", 0)
	tree := served(t, apache)
	_, err := apache.Stop()
	harness.Check(t, err)
	corruptLogs(t, apache.DataDir, "a value to spoil")
	harness.Equal(t, "the plan", strings.Contains(zabkeeper(t, "data", "repair", "--yes", "--no-leader", apache.DataDir), "member of an ensemble"), true)
	_, err = e.Leader()
	harness.Check(t, err)
	harness.Check(t, apache.Start(harness.Apache39))
	harness.Equal(t, "the tree", served(t, apache), tree)
	harness.WantNoDigestMismatch(t, apache)
}
