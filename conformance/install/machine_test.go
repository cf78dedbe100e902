//go:build conformance

package install

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A machine is a private copy of the host's root file system: an overlay in memory, in a mount namespace that ends
// with the test. Its /run is empty, so no package's script reaches the real systemd. Its systemctl only records its arguments.
type machine struct {
	t    *testing.T
	root string
}

func newMachine(t *testing.T, files ...string) machine {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("only root can install a package, even in a private root; CI does")
	}
	dir := t.TempDir()
	// The copy needs Debian's zookeeper package. The script removes that package's data from the copy.
	need(t, "/etc/zookeeper/conf/zoo.cfg", "zookeeper")
	const script = `mount -t tmpfs tmpfs "$0"; cd "$0"
		mkdir upper work root
		mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work overlay root
		for dir in run tmp; do mount -t tmpfs tmpfs root/$dir; done
		mount -t proc proc root/proc
		touch root/dev/null; mount --bind /dev/null root/dev/null
		mkdir -p root/run/systemd/system
		cp "$@" root/tmp
		exec chroot root sh -ec '
			rm -rf /var/lib/zookeeper/version-2 /usr/bin/systemctl
			printf "#!/bin/sh\necho \"\$*\" >>/tmp/systemctl\n" >/usr/bin/systemctl; chmod +x /usr/bin/systemctl
			echo mounted; exec sleep infinity'`
	holder := harness.Run(t, exec.Command("unshare", append([]string{"--mount", "--propagation=private", "sh", "-ec", script, dir}, files...)...))
	harness.Check(t, harness.Poll(func() error {
		if holder.Exited() {
			t.Fatalf("no private root: %s", holder.Log())
		}
		if !strings.HasSuffix(holder.Log(), "mounted\n") {
			return fmt.Errorf("no private root: %s", holder.Log())
		}
		return nil
	}))
	return machine{t, fmt.Sprintf("/proc/%d/root", holder.Pid())}
}

// sh runs a script as root, and returns its output.
func (m machine) sh(script string, args ...string) string {
	m.t.Helper()
	return run(m.t, "/", append([]string{"chroot", m.root, "env", "-i", "PATH=/usr/sbin:/usr/bin", "sh", "-ec", script, "sh"}, args...)...)
}

func (m machine) expect(script, want string) {
	m.t.Helper()
	if got := m.sh(script); got != want {
		m.t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

// expectSystemctl checks the calls of systemctl since the last check, and then forgets them.
func (m machine) expectSystemctl(want string) {
	m.t.Helper()
	m.expect("uniq /tmp/systemctl; rm /tmp/systemctl", want)
}

// startUnit runs the installed unit's command as the unit's user. The rest of the unit cannot be run without systemd.
func (m machine) startUnit(s *harness.Server) {
	m.t.Helper()
	unit := m.sh("cat /usr/lib/systemd/system/zabkeeper.service; find /etc/systemd/system -path '*/zabkeeper.service.d/*' -exec cat {} +")
	setting := func(key string) string {
		all := regexp.MustCompile(`(?m)^`+key+`=(.*)$`).FindAllStringSubmatch(unit, -1)
		return all[len(all)-1][1]
	}
	// A change of user clears the parent-death signal. Without --pdeathsig=keep, the server would outlive a killed test.
	serve(m.t, s, append([]string{"chroot", m.root, "setpriv", "--pdeathsig=keep", "--init-groups",
		"--reuid=" + setting("User"), "--regid=" + setting("Group")}, strings.Fields(setting("ExecStart"))...)...)
}

// verifyUnit fails if the unit has a misspelt line, which systemd only warns about, or if its sandbox has been weakened.
func (m machine) verifyUnit() {
	m.t.Helper()
	need(m.t, "systemd-analyze", "systemd")
	m.expect("systemd-analyze verify --recursive-errors=no zabkeeper.service zabkeeper-backup.service zabkeeper-backup.timer", "")
	m.sh("systemd-analyze security --offline=yes --threshold=20 zabkeeper.service zabkeeper-backup.service")
}
