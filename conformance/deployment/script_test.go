//go:build conformance

package deployment

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const notRunning = `Error contacting service\. It is probably not running\.\n`

func ourScript(t *testing.T) string {
	return filepath.Join(install(t, "../../configs/zkServer.sh", binary(t)), "zkServer.sh")
}

// apachesScript installs Debian's zkServer.sh, beside a zkEnv.sh that names no system directory.
func apachesScript(t *testing.T) string {
	script, err := harness.Debian("/usr/share/zookeeper/bin/zkServer.sh", "zookeeper")
	harness.Check(t, err)
	bin := install(t, script)
	write(t, filepath.Join(bin, "zkEnv.sh"), "JAVA=java JMXDISABLE=true CLASSPATH=/usr/share/java/zookeeper.jar ZOO_LOG_DIR=$ZOOBINDIR ZOOCFGDIR=$ZOOBINDIR\n")
	return filepath.Join(bin, "zkServer.sh")
}

func found(s *harness.Server) string {
	return `Client port found: ` + portOf(s.Addr) + `\. Client address: 127\.0\.0\.1\. Client SSL: false\.\n`
}

// awaitServing waits for a server that a script has started, and whose process the harness therefore does not know.
func awaitServing(t *testing.T, s *harness.Server) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		_, err := s.Mode()
		return err
	}))
}

func TestBothScriptsGiveTheSameStatus(t *testing.T) {
	t.Parallel()
	scripts := []string{apachesScript(t), ourScript(t)}
	both := func(s *harness.Server, status int, last string) {
		t.Helper()
		for _, script := range scripts {
			run(t, nil, script, "status", s.ConfigFile).expect(t, status, found(s)+last)
		}
	}
	narrow := harness.Config{Settings: []string{"4lw.commands.whitelist=ruok"}}
	both(harness.Serve(t, harness.ZabKeeper, narrow), 0, `Mode: standalone\n`)

	e := harness.ServeEnsemble(t, narrow, harness.ZabKeeper, harness.ZabKeeper)
	leader, err := e.Leader()
	harness.Check(t, err)
	follower := e[0]
	if follower == leader {
		follower = e[1]
	}
	both(leader, 0, `Mode: leader\n`)
	both(follower, 0, `Mode: follower\n`)
	leader.Kill()
	both(leader, 1, notRunning)
	both(follower, 1, notRunning) // It has no quorum.
}

func TestStartRestartStop(t *testing.T) {
	t.Parallel()
	s, script := harness.Prepare(t, harness.Config{}), ourScript(t)
	logs, pidFile := filepath.Join(s.Dir, "the logs"), filepath.Join(s.DataDir, "zookeeper_server.pid")
	write(t, filepath.Join(s.Dir, "zookeeper-env.sh"), fmt.Sprintf("ZOO_LOG_DIR=%q\nSERVER_JVMFLAGS='-Xmx1g -Dzookeeper.maxCnxns=77'\n", logs))
	write(t, filepath.Join(s.Dir, "java.env"), "JVMFLAGS=-Djute.maxbuffer=4321\n")
	zk := func(verb string) outcome { return run(t, nil, script, "--config", s.Dir, verb) }
	atTheEnd(t, nil, script, "--config", s.Dir, "stop")

	zk("start").expect(t, 0, `Starting zookeeper \.\.\. STARTED\n`)
	awaitServing(t, s)
	first := harness.ReadFile(t, pidFile)
	given := harness.ReadFile(t, "/proc/"+first+"/cmdline") + harness.ReadFile(t, "/proc/"+first+"/environ")
	for _, want := range []string{"\x00-Dzookeeper.log.dir=" + logs + "\x00", "-Dzookeeper.maxCnxns=77", "JVMFLAGS=-Djute.maxbuffer=4321"} {
		if !strings.Contains(given, want) {
			t.Errorf("the server was not given %q: %q", want, given)
		}
	}
	host, err := os.Hostname()
	harness.Check(t, err)
	logFile := filepath.Join(logs, "zookeeper-zk-server-"+host+".out")
	if log := harness.ReadFile(t, logFile); !strings.Contains(log, s.Addr) {
		t.Errorf("the log holds %q", log)
	}
	zk("status").expect(t, 0, found(s)+`Mode: standalone\n`)
	zk("start").expect(t, 1, `Starting zookeeper \.\.\. already running as process `+first+`\.\n`)
	zk("restart").expect(t, 0, `Stopping zookeeper \.\.\. STOPPED\nStarting zookeeper \.\.\. STARTED\n`)
	awaitServing(t, s)
	if harness.ReadFile(t, pidFile) == first {
		t.Error("the process is the same")
	}
	if log := harness.ReadFile(t, logFile); strings.Count(log, `"listening"`) != 2 || !strings.Contains(log, `"stopped"`) {
		t.Errorf("the log lacks the first run: %q", log)
	}

	// A mistake in the file must not keep anyone from asking or stopping the server.
	harness.Check(t, s.Configure("tickTime=soon"))
	zk("status").expect(t, 0, found(s)+`Mode: standalone\n`)
	zk("stop").expect(t, 0, `Stopping zookeeper \.\.\. STOPPED\n`)
	zk("status").expect(t, 1, found(s)+notRunning)
	failed := zk("start")
	if failed.expect(t, 1, `Starting zookeeper \.\.\. FAILED TO START\n`); !strings.Contains(failed.stderr, "tickTime") || strings.Contains(failed.stderr, `"stopped"`) {
		t.Errorf("want the cause alone, got %q", failed.stderr)
	}
	zk("start-foreground").expect(t, 2, "")
	zk("stop").expect(t, 0, `Stopping zookeeper \.\.\. no zookeeper to stop \(could not find file .*zookeeper_server\.pid\)\n`)
}

func TestStartInTheForeground(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{})
	cmd := exec.Command(ourScript(t), "start-foreground")
	cmd.Env = environment("ZOOCFGDIR=" + s.Dir)
	p := harness.Run(t, cmd)
	awaitServing(t, s)
	if status, err := p.Stop(); status != 143 || err != nil || !strings.Contains(p.Log(), `"stopped"`) {
		t.Errorf("the signal did not reach the server: status %d, %v", status, err)
	}
}

func TestAPidFileThatNamesNoProcessSignalsNone(t *testing.T) {
	t.Parallel()
	s, script := harness.Prepare(t, harness.Config{}), ourScript(t)
	pidFile := filepath.Join(s.Dir, "elsewhere.pid")
	for _, text := range []string{"", "none\n", strconv.Itoa(1<<22 + 1)} { // That is above Linux's highest pid.
		write(t, pidFile, text)
		run(t, []string{"ZOOPIDFILE=" + pidFile}, script, "stop", s.ConfigFile).expect(t, 0, `Stopping zookeeper \.\.\. STOPPED\n`)
		if _, err := os.Stat(pidFile); err == nil {
			t.Errorf("the file with %q stays", text)
		}
	}
}

func TestNoDirectoryIsMadeWhenThatIsForbidden(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{})
	harness.Check(t, os.Remove(s.DataDir))
	for _, script := range []string{apachesScript(t), ourScript(t)} {
		run(t, []string{"ZOO_DATADIR_AUTOCREATE_DISABLE=1"}, script, "start-foreground", s.ConfigFile).
			expect(t, 1, `ZooKeeper data directory is missing at .*/data fix the path or run initialize\n`)
	}
	if _, err := os.Stat(s.DataDir); err == nil {
		t.Error("it was made")
	}
}

func TestTheOtherVerbs(t *testing.T) {
	t.Parallel()
	script := ourScript(t)
	run(t, nil, script, "version").expect(t, 0, `Apache ZooKeeper, version 3\.9\.\d+-zabkeeper-\S+ \d{4}-\d\d-\d\d \d\d:\d\d UTC\n`)
	run(t, []string{"ZOOCFGDIR=/c", "ZOOCFG=my.cfg", "ZOO_LOG_DIR=/l"}, script, "print-cmd").
		expect(t, 0, `.*/zabkeeper serve -Dzookeeper\.log\.dir=/l /c/my\.cfg >> /l/zookeeper-zk-server-.*`)
	run(t, []string{"JVMFLAGS=-Dzookeeper.log.dir=/own"}, script, "print-cmd", "./z.cfg").expect(t, 0, `.*=/own .*/zabkeeper serve \./z\.cfg >.*`)
	run(t, []string{"JVMFLAGS=@flags", "ZOO_LOG_DIR=/l"}, script, "print-cmd", "./z.cfg").
		expect(t, 0, `JDK_JAVA_OPTIONS=.*-Dzookeeper\.log\.dir=/l.* JVMFLAGS=@flags .*/zabkeeper serve \./z\.cfg >.*`)
	run(t, nil, script, "--help").expect(t, 0, `Usage: .*Example: .*`)
	run(t, nil, script, "strat").expect(t, 2, "")
	run(t, nil, script, "status", "missing.cfg").expect(t, 1, "")
}
