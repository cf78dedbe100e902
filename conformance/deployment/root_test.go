//go:build conformance

package deployment

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const serviceUser = 1000

// asServiceUser returns the prefix of a command line that runs as the service's user. It is empty if the test does not
// run as root.
func asServiceUser() []string {
	if os.Geteuid() != 0 {
		return nil
	}
	return []string{"setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"}
}

// giveToRoot makes the files in a directory readable but not writable for the service's user.
func giveToRoot(t *testing.T, dir string) {
	t.Helper()
	harness.Check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		if os.Geteuid() == 0 {
			harness.Check(t, os.Chown(path, 0, 0))
		}
		return os.Chmod(path, 0o444)
	}))
}

func TestARunAsRootDoesNotLockTheServiceOut(t *testing.T) {
	t.Parallel()
	zabkeeper := filepath.Join(install(t, binary(t)), "zabkeeper")
	harness.Check(t, os.Chmod(filepath.Dir(filepath.Dir(filepath.Dir(zabkeeper))), 0o755))
	for name, c := range map[string]struct {
		first harness.Kind
		umask string
	}{
		"files that are root's":          {harness.ZabKeeper, "022"},
		"Apache":                         {harness.Apache39, "022"},
		"a first start, for nobody else": {harness.ZabKeeper, "077"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.Prepare(t, harness.Config{})
			files, audit := filepath.Join(s.DataDir, "version-2"), filepath.Join(s.Dir, "audit")
			harness.Check(t, s.Configure("audit.enable=true", "log.dir="+audit))
			dirs := []string{filepath.Dir(s.Dir), s.Dir, s.ConfigFile, s.DataDir, audit}
			if harness.Check(t, os.Mkdir(audit, 0o755)); c.umask == "022" {
				harness.Check(t, os.MkdirAll(files, 0o755))
				dirs = append(dirs, files)
			}
			for _, path := range dirs {
				if os.Geteuid() == 0 {
					harness.Check(t, os.Chown(path, serviceUser, serviceUser))
				}
			}
			harness.Check(t, s.Launch(c.first, "sh", "-c", "umask "+c.umask+` && exec "$@"`, "sh"))
			harness.Check(t, s.AwaitServing())
			run(t, nil, zabkeeper, "create", "--server", s.Addr, "/a").expect(t, 0, ".*")
			if s.Kill(); c.umask == "022" {
				giveToRoot(t, files)
				giveToRoot(t, audit)
			}

			run(t, nil, append(asServiceUser(), zabkeeper, "check", s.ConfigFile)...).expect(t, 0, `.*Nothing was found that would stop a start\..*`)
			harness.Check(t, s.Launch(harness.ZabKeeper, append(asServiceUser(), "sh", "-c", `shift && exec "$0" "$@"`, zabkeeper)...))
			harness.Check(t, s.AwaitServing())
			run(t, nil, zabkeeper, "create", "--server", s.Addr, "/a/b").expect(t, 0, ".*")
			if got := run(t, nil, append(asServiceUser(), zabkeeper, "data", "purge", s.DataDir)...); !strings.Contains(got.stderr, "a server is running") {
				t.Errorf("the lock does not hold: %+v", got)
			}
		})
	}
}
