package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A failingFS fails one step or, like a process that is killed, all from that one on.
type failingFS struct {
	vfs.FS
	left   int
	killed bool
}

func (f *failingFS) step(do func() error) error {
	if f.left--; f.left == -1 || f.left < 0 && f.killed {
		return errors.New("injected")
	}
	return do()
}

func (f *failingFS) Rename(a, b string) error {
	return f.step(func() error { return f.FS.Rename(a, b) })
}
func (f *failingFS) Remove(path string) error {
	return f.step(func() error { return f.FS.Remove(path) })
}
func (f *failingFS) SyncDir(string) error { return f.step(func() error { return nil }) }

func TestASwapThatIsCutShortIsRefusedUntilItIsFinished(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 2} {
		for _, killed := range []bool{false, true} {
			seen := map[string]bool{}
			for step := 0; ; step++ {
				dirs, staging := oldAndNew(t, count)
				fs := &failingFS{vfs.OS(), step, killed}
				_, swapErr := swapAll(fs, dirs, staging)
				want := map[string]bool{"old": swapErr != nil, "new": true}
				if opens(t, dirs) != nil {
					seen["refused"], want["old"] = true, false
					finish(t, dirs[0])
					must(t, opens(t, dirs))
				}
				age := ageOf(dirs[0], versionDir)
				for _, dir := range dirs {
					if got := ageOf(dir, versionDir); !want[got] || got != age || age == "new" && ageOf(dir, quarantinePrefix+"1") != "old" {
						t.Fatalf("%d directories, killed %v at step %d: %s is %q, and the first %q", count, killed, step, dir, got, age)
					}
				}
				if seen[age] = true; fs.left >= 0 {
					must(t, swapErr)
					break
				}
			}
			if len(seen) != 3 {
				t.Errorf("%d directories, killed %v: saw only %v", count, killed, seen)
			}
		}
	}
}

func oldAndNew(t *testing.T, count int) (dirs, staging []string) {
	for i := range count {
		dirs = append(dirs, t.TempDir())
		staging = append(staging, filepath.Join(dirs[i], stagingPrefix+"1"))
		for age, dir := range map[string]string{"old": dirs[i], "new": staging[i]} {
			dir = filepath.Join(dir, versionDir)
			must(t, os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "age"), []byte(age), 0o600))
		}
	}
	return dirs, staging
}

func ageOf(dir, name string) string {
	age, _ := os.ReadFile(filepath.Join(dir, name, "age"))
	return string(age)
}

// opens returns a server's refusal, and checks that the tools give it too.
func opens(t *testing.T, dirs []string) error {
	s, err := store.Open(vfs.OS(), store.Options{DataDir: dirs[0], LogDir: dirs[len(dirs)-1], AutoCreateDirs: true})
	if err == nil {
		return s.Close()
	}
	_, openErr := Open(dirs[0], Options{})
	_, restoreErr := Restore(Restoration{DataDir: dirs[0], Replace: true}, Options{})
	for _, err := range []error{err, openErr, restoreErr} {
		if !strings.Contains(fmt.Sprint(err), replacingName) {
			t.Fatalf("the marker is not named in: %v", err)
		}
	}
	return err
}

// finish does what the marker says.
func finish(t *testing.T, dir string) {
	marker := filepath.Join(dir, replacingName)
	text, err := os.ReadFile(marker)
	must(t, err)
	for line := range strings.Lines(string(text)) {
		var m move
		if _, err := fmt.Sscanf(line, "%q to %q", &m.from, &m.to); err == nil && !exists(m.to) {
			must(t, os.Rename(m.from, m.to))
		}
	}
	must(t, os.Remove(marker))
}
