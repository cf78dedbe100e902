//go:build conformance

package durability

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const saysItPurges = "short of disk space: deleting the oldest files"

// smallDisk returns a directory on a file system of 2 MiB, mounted in a namespace of its own.
func smallDisk(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-ec", `mount -t tmpfs -o size=2m tmpfs "$0"; echo; cat`, dir)
	in, inErr := holder.StdinPipe()
	out, outErr := holder.StdoutPipe()
	holder.Stderr = os.Stderr
	harness.Check(t, errors.Join(inErr, outErr, holder.Start()))
	t.Cleanup(func() { harness.Check(t, errors.Join(in.Close(), holder.Wait())) })
	_, err := bufio.NewReader(out).ReadByte()
	harness.Check(t, err)
	return fmt.Sprint("/proc/", holder.Process.Pid, "/root", dir)
}

// overwrite writes the given number of KiB to the log by overwriting one znode, so that the tree does not grow.
func overwrite(client *wiretest.Session, kib int) error {
	for range kib / 16 {
		if _, err := client.Try(wire.SetData("/", make([]byte, 16<<10))); err != nil {
			return err
		}
	}
	return nil
}

// fillUp takes all the space that is left on a disk.
func fillUp(t *testing.T, dir string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "ballast"), make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
}

func TestOldFilesGoBeforeTheDiskIsFull(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"dataDir=$", "dataLogDir=$", "dataDir=$ autopurge.purgeInterval=24 autopurge.snapRetainCount=500"} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			s := harness.Prepare(t, harness.Config{Settings: []string{wiretest.LongSessions, "snapCount=10"}})
			harness.Check(t, s.Configure(strings.Fields(strings.Replace(settings, "$", smallDisk(t), 1))...))
			harness.Check(t, s.Start(harness.ZabKeeper))
			client := wiretest.Open(t, s.Addr)
			harness.Check(t, overwrite(client, 6<<10))
			client.Do(t, wire.Create("/last", nil, wire.Persistent))
			harness.Await(t, "a line in the log", func() bool { return strings.Contains(s.Log(), saysItPurges) })
			s.Kill()
			harness.Check(t, s.Start(harness.ZabKeeper))
			wiretest.Open(t, s.Addr).Do(t, wire.Exists("/last", false))
		})
	}
}

func TestAnIdleServerNoticesThatOthersFillItsDisk(t *testing.T) {
	t.Parallel()
	dir, s := smallDisk(t), harness.Prepare(t, harness.Config{Settings: []string{wiretest.LongSessions, "snapCount=10"}})
	harness.Check(t, s.Configure("dataDir="+dir))
	harness.Check(t, s.Start(harness.ZabKeeper))
	harness.Check(t, overwrite(wiretest.Open(t, s.Addr), 512))
	harness.Check(t, os.WriteFile(filepath.Join(dir, "ballast"), make([]byte, 1300<<10), 0o600))
	harness.Await(t, "a purge", func() bool { return strings.Contains(s.Log(), saysItPurges) })
}

func TestAFullDiskIsPurgedAtStartOnlyIfThatIsAllowed(t *testing.T) {
	t.Parallel()
	dir, s := smallDisk(t), harness.Prepare(t, harness.Config{Settings: []string{wiretest.LongSessions, "snapCount=10"}})
	harness.Check(t, s.Configure("dataDir="+dir, "autopurge.purgeInterval=0"))
	harness.Check(t, s.Start(harness.ZabKeeper))
	client := wiretest.Open(t, s.Addr)
	client.Do(t, wire.Create("/first", nil, wire.Persistent))
	if overwrite(client, 6<<10) == nil {
		t.Fatal("6 MiB fitted into 2")
	}
	harness.WantExit(t, s, failure, adviceWhenFull)
	_, err := os.Stat(filepath.Join(dir, "version-2", "snapshot.0"))
	harness.Check(t, err)

	fillUp(t, dir)
	harness.Check(t, s.Configure("autopurge.purgeInterval=1"))
	harness.Check(t, s.Start(harness.ZabKeeper))
	wiretest.Open(t, s.Addr).Do(t, wire.Exists("/first", false), wire.Create("/second", nil, wire.Persistent))
}
