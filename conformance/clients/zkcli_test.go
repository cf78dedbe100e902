//go:build conformance

package clients

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func zkCliConfig() harness.Config {
	return harness.Config{
		Settings: []string{"extendedTypesEnabled=true", "enforceQuota=true", wiretest.LongSessions},
		// Deleting an empty container would use a zxid at an unpredictable time.
		Flags: []string{"-Dznode.container.checkIntervalMs=3600000"},
	}
}

func TestZkCli(t *testing.T) {
	t.Parallel()
	harness.OnOneAndThree(t, testZkCli)
}

// testZkCli types one script into Apache's shell twice, and compares what it prints.
func testZkCli(t *testing.T, deploy harness.Deploy) {
	text, err := os.ReadFile("zkcli.txt")
	harness.Check(t, err)
	script := regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(string(text), "")
	want := transcript(t, deploy(t, harness.Apache39, zkCliConfig()), script)
	got := transcript(t, deploy(t, subject(), zkCliConfig()), script)

	// The script asks for the usage text, which has a line for every command.
	commands := regexp.MustCompile(`(?m)^\t(\w+) `).FindAllStringSubmatch(want, -1)
	if len(commands) == 0 {
		t.Errorf("no usage text in:\n%s", want)
	}
	for _, command := range commands {
		if !regexp.MustCompile(`(?m)^` + command[1] + `\b`).MatchString(script) {
			t.Errorf("the script leaves out %s", command[1])
		}
	}
	if !strings.HasSuffix(want, "the end\n") {
		t.Errorf("the script does not reach its end on Apache:\n%s", want)
	}

	if got != want {
		g, w := strings.Split(got, "\n"), strings.Split(want, "\n")
		at := 0
		for at < min(len(g), len(w)) && g[at] == w[at] {
			at++
		}
		around := func(lines []string) string { return strings.Join(lines[max(0, at-8):min(len(lines), at+8)], "\n") }
		t.Errorf("the transcripts differ from line %d\n--- got\n%s\n--- Apache\n%s", at+1, around(g), around(w))
	}
}

func transcript(t *testing.T, c harness.Cluster, script string) string {
	argv, err := harness.Java("", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC",
		"org.apache.zookeeper.ZooKeeperMain", "-server", c.Connect, "-timeout", "120000")
	harness.Check(t, err)
	text := renumberEpochs(strings.ReplaceAll(typeAcrossCrash(t, c, argv, script), c.Connect, "<servers>"))
	text = regexp.MustCompile(`(127\.0\.0\.1)(:\d+)+`).ReplaceAllString(text, "$1:<ports>")
	// A time or an owner of zero is compared as it is.
	text = regexp.MustCompile(`(?m)^([cm]time = ).* 2\d{3}$`).ReplaceAllString(text, "$1<time>")
	text = regexp.MustCompile(`(?m)^(ephemeralOwner = )0x[1-9a-f][0-9a-f]*$`).ReplaceAllString(text, "$1<session>")

	// A second thread of the shell prints the watch events, at any time before the answer to the next sync. Move them
	// all to that answer, so that two transcripts can be compared.
	event := regexp.MustCompile(`\n(WATCHER::|WatchedEvent .*)\n`)
	steps := strings.Split(text, "Sync is OK\n")
	for i, step := range steps {
		steps[i] = event.ReplaceAllString(step, "") + strings.Join(event.FindAllString(step, -1), "")
	}
	return strings.Join(steps, "Sync is OK\n")
}

// renumberEpochs numbers the epochs in the order in which they appear, because an election may use up more than one
// epoch. After the crash it counts from the first zxid that appears, because in an ensemble of ZabKeeper the session's
// resumption takes a zxid.
func renumberEpochs(text string) string {
	epochs, firsts := []int64{0}, map[int64]int64{}
	zxids := regexp.MustCompile(`(Zxid = |zxid: |version=)(\w+)`)
	return zxids.ReplaceAllStringFunc(text, func(match string) string {
		parts := zxids.FindStringSubmatch(match)
		label, digits := parts[1], parts[2]
		if label == "version=" {
			digits = "0x" + digits
		}
		zxid, err := strconv.ParseInt(digits, 0, 64)
		if err != nil {
			return match
		}
		if !slices.Contains(epochs, zxid>>32) {
			epochs = append(epochs, zxid>>32)
			if afterCrash := len(epochs) > 2; afterCrash {
				firsts[zxid>>32] = int64(uint32(zxid))
			}
		}
		return fmt.Sprintf("%s%d:%d", label, slices.Index(epochs, zxid>>32), int64(uint32(zxid))-firsts[zxid>>32])
	})
}

// typeAcrossCrash is like typeInto, but crashes the server at the line CRASH. It goes on typing once the shell has
// resumed its session.
func typeAcrossCrash(t *testing.T, c harness.Cluster, argv []string, script string) string {
	before, after, _ := strings.Cut(script, "CRASH\n")
	cmd := exec.Command(argv[0], argv[1:]...)
	keys, err := cmd.StdinPipe()
	harness.Check(t, err)
	p := harness.Run(t, cmd)
	await := func(pattern string) {
		harness.Check(t, harness.Poll(func() error {
			if !regexp.MustCompile(pattern).MatchString(p.Log()) {
				return fmt.Errorf("the shell has not printed %q", pattern)
			}
			return nil
		}))
	}
	_, err = io.WriteString(keys, before)
	harness.Check(t, err)
	await(`ready for the crash\n`)
	c.Crash()
	await(`(?s)ready for the crash\n.*state:Disconnected.*state:SyncConnected`)
	_, err = io.WriteString(keys, after)
	harness.Check(t, errors.Join(err, keys.Close()))
	return printed(t, p)
}

// typeInto gives a shell its input and returns all that it prints.
func typeInto(t *testing.T, argv []string, input string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input)
	return printed(t, harness.Run(t, cmd))
}

func printed(t *testing.T, p *harness.Process) string {
	if status := harness.ExitStatus(t, p); status != 0 {
		t.Fatalf("the shell ends with status %d", status)
	}
	return p.Log()
}

func TestDebianZkCli(t *testing.T) {
	t.Parallel()
	harness.OnOneAndThree(t, testDebianZkCli)
}

// testDebianZkCli runs Debian's zkCli.sh, which is from Apache 3.8, once for each command. It crashes the server after
// the first command.
func testDebianZkCli(t *testing.T, deploy harness.Deploy) {
	c := deploy(t, subject(), harness.Config{})
	zkCli, err := harness.Debian("/usr/share/zookeeper/bin/zkCli.sh", "zookeeper")
	harness.Check(t, err)
	for i, step := range []struct{ command, want string }{
		{"create /greeting hello", "Created /greeting"},
		{"get /greeting", "hello"},
		{"ls /", "[greeting, zookeeper]"},
	} {
		if i == 1 {
			c.Crash()
		}
		got := typeInto(t, append([]string{zkCli, "-server", c.Connect, "-waitforconnection"}, strings.Fields(step.command)...), "")
		if !slices.Contains(strings.Split(got, "\n"), step.want) {
			t.Errorf("%s prints no line %q:\n%s", step.command, step.want, got)
		}
	}
}
