//go:build conformance

package conformance

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func zkCliConfig() harness.Config {
	return harness.Config{
		Settings: []string{"extendedTypesEnabled=true", "enforceQuota=true"},
		Flags:    []string{"-Dznode.container.checkIntervalMs=3600000"}, // Reaping would take a zxid at a time of its own.
	}
}

func TestZkCli(t *testing.T) {
	t.Parallel()
	testZkCli(t, standalone(t, subject(), zkCliConfig()).connect, standalone(t, harness.Apache39, zkCliConfig()).connect)
}

// testZkCli types one script into Apache's shell twice, and compares what it prints.
func testZkCli(t *testing.T, connect, apache string) {
	text, err := os.ReadFile("clients/zkcli.txt")
	harness.Check(t, err)
	script := regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(string(text), "")
	want, got := transcript(t, apache, script), transcript(t, connect, script)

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

func transcript(t *testing.T, connect, script string) string {
	argv, err := harness.Java("", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC",
		"org.apache.zookeeper.ZooKeeperMain", "-server", connect)
	harness.Check(t, err)
	text := strings.ReplaceAll(typeInto(t, argv, script), connect, "<servers>")
	// A time or an owner of zero is compared as it is.
	text = regexp.MustCompile(`(?m)^([cm]time = ).* 2\d{3}$`).ReplaceAllString(text, "$1<time>")
	text = regexp.MustCompile(`(?m)^(ephemeralOwner = )0x[1-9a-f][0-9a-f]*$`).ReplaceAllString(text, "$1<session>")

	// A second thread prints the events, at any time up to the answer to the next sync. They are all moved there.
	event := regexp.MustCompile(`\n(WATCHER::|WatchedEvent .*)\n`)
	steps := strings.Split(text, "Sync is OK\n")
	for i, step := range steps {
		steps[i] = event.ReplaceAllString(step, "") + strings.Join(event.FindAllString(step, -1), "")
	}
	return strings.Join(steps, "Sync is OK\n")
}

// typeInto gives a shell its input and returns all that it prints.
func typeInto(t *testing.T, argv []string, input string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input)
	p := harness.Run(t, cmd)
	if status := exitStatus(t, p); status != 0 {
		t.Fatalf("%s ends with status %d", argv[0], status)
	}
	return p.Log()
}

func TestDebianZkCli(t *testing.T) {
	t.Parallel()
	testDebianZkCli(t, standalone(t, subject(), harness.Config{}).connect)
}

// testDebianZkCli runs the real zkCli.sh, which is that of 3.8, once for each command.
func testDebianZkCli(t *testing.T, connect string) {
	zkCli, err := harness.Debian("/usr/share/zookeeper/bin/zkCli.sh", "zookeeper")
	harness.Check(t, err)
	for _, step := range []struct{ command, want string }{
		{"create /greeting hello", "Created /greeting"},
		{"get /greeting", "hello"},
		{"ls /", "[greeting, zookeeper]"},
	} {
		got := typeInto(t, append([]string{zkCli, "-server", connect, "-waitforconnection"}, strings.Fields(step.command)...), "")
		if !slices.Contains(strings.Split(got, "\n"), step.want) {
			t.Errorf("%s prints no line %q:\n%s", step.command, step.want, got)
		}
	}
}
