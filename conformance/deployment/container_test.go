//go:build conformance

package deployment

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/imagetest"
)

func TestTheImagesCommandFormsAnEnsemble(t *testing.T) {
	t.Parallel()
	bin := filepath.Dir(ourScript(t))
	e := harness.PrepareEnsemble(t, 3, harness.Config{}) // Only its ports are used.
	servers := strings.Join(regexp.MustCompile(`(?m)^server\..*`).FindAllString(harness.ReadFile(t, e[0].ConfigFile), -1), " ")
	harness.Check(t, os.Chmod(filepath.Dir(filepath.Dir(bin)), 0o755))
	wantUID := os.Geteuid()
	if wantUID == 0 {
		wantUID = 1000
	}
	var members []*harness.Process
	var envs [][]string
	for i := range e {
		root := t.TempDir()
		conf := filepath.Join(root, "conf")
		harness.Check(t, os.Mkdir(conf, 0o755))
		harness.Check(t, os.Chown(conf, wantUID, -1)) // The image does this.
		env := []string{
			"PATH=" + bin + ":" + os.Getenv("PATH"), "ZOOCFGDIR=" + conf, "ZOO_CONF_DIR=" + conf,
			"ZOO_DATA_DIR=" + root + "/data", "ZOO_DATA_LOG_DIR=" + root + "/datalog", "ZOO_LOG_DIR=" + root + "/logs",
			fmt.Sprint("ZOO_MY_ID=", i+1), "ZOO_SERVERS=" + servers, "ZOO_ADMINSERVER_ENABLED=false", "ZOO_4LW_COMMANDS_WHITELIST=conf",
		}
		argv := imagetest.Command()
		cmd := exec.Command(filepath.Join(bin, argv[0]), argv[1:]...)
		cmd.Env = environment(env...)
		members, envs = append(members, harness.Run(t, cmd)), append(envs, env)
		defer func() {
			info, err := os.Stat(root + "/datalog/version-2")
			if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != wantUID {
				t.Errorf("the log's directory is not user %d's: %v", wantUID, err)
			}
		}()
	}
	for i, s := range e {
		awaitServing(t, s)
		if conf, err := s.Word("conf"); !strings.Contains(conf, fmt.Sprintf("serverId=%d\n", i+1)) {
			t.Errorf("conf: %q, %v", conf, err)
		}
		run(t, envs[i], filepath.Join(bin, "zkServer.sh"), "status").expect(t, 0, found(s)+`Mode: (leader|follower)\n`)
	}
	for _, p := range members {
		if status, err := p.Stop(); status != 143 {
			t.Errorf("status %d, %v", status, err)
		}
	}
}

func TestTheEntryPointRefusesBitnamisAuthentication(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	got := run(t, []string{"ZOO_CONF_DIR=" + dir, "ZOO_DATA_DIR=" + dir, "ZOO_ENABLE_AUTH=yes"}, binary(t), "container", "echo", "started")
	got.expect(t, 1, "")
	if left, _ := os.ReadDir(dir); len(left) > 0 || !strings.Contains(got.stderr, "ZOO_ENABLE_AUTH") {
		t.Errorf("left %v, and said %q", left, got.stderr)
	}
}
