//go:build conformance

package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// expectExit waits for the server to end by itself, with a status that ok accepts and every pattern in its log.
func expectExit(t *testing.T, s *harness.Server, ok func(status int) bool, patterns ...string) {
	t.Helper()
	if status := exitStatus(t, s.Process); !ok(status) {
		t.Errorf("wrong status %d", status)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(s.Log()) {
			t.Errorf("the log has no match for %s", pattern)
		}
	}
}

func is(want int) func(int) bool { return func(status int) bool { return status == want } }

// failure excludes the status 2 of a panic, which is also that of a wrong setting.
func failure(status int) bool { return status > 0 && status != 2 }

func fileName(path string) string { return regexp.QuoteMeta(filepath.Base(path)) + `\b` }

// serveTenNodes starts a server and creates /0 to /9 in that order.
func serveTenNodes(t *testing.T) (*harness.Server, *session) {
	s := harness.Serve(t, subject(), harness.Config{Settings: []string{longSessions, smallLogs}})
	client := open(t, s.Addr)
	for i := range 10 {
		client.do(t, wire.Create(fmt.Sprint("/", i), []byte("some data"), i%2))
	}
	return s, client
}

func restartWithTree(t *testing.T, s *harness.Server, client *session, want map[string]node) {
	t.Helper()
	harness.Check(t, s.Start(subject()))
	if !client.resume(t, s.Addr) {
		t.Fatal("the session is lost")
	}
	expectTree(t, "after the restart", client.tree(t, "/"), want)
}

func TestWrongSetting(t *testing.T) {
	t.Parallel()
	for setting, cause := range map[string]string{
		"tickTime=soon":                    `soon`,
		"tickTime=2000 # ms":               `# ms`,
		"clientPort=70000":                 `70000`,
		"sessionRequireClientSASLAuth=yes": `not true or false`,
		"minSessionTimeout=99000":          `above the maximum`,
	} {
		t.Run(setting, func(t *testing.T) {
			s := harness.Prepare(t, harness.Config{Settings: []string{setting}})
			harness.Check(t, s.Launch(subject()))
			key, _, _ := strings.Cut(setting, "=")
			// The directory's name, which has the test's in it, must not be what matches.
			after := regexp.QuoteMeta(s.ConfigFile) + ".*"
			expectExit(t, s, is(2), after+regexp.QuoteMeta(key), after+cause)
			if made, err := os.ReadDir(s.DataDir); err != nil || len(made) > 0 {
				t.Errorf("the data directory holds %v (%v), want nothing", made, err)
			}
		})
	}
}

func TestSIGTERM(t *testing.T) {
	t.Parallel()
	s, client := serveTenNodes(t)
	want := client.tree(t, "/")
	_, err := s.Stop()
	harness.Check(t, err)
	expectExit(t, s, is(143))
	if line := regexp.MustCompile(`.*"level":"(error|fatal|panic)".*`).FindString(s.Log()); line != "" {
		t.Errorf("a clean stop logs %s", line)
	}
	restartWithTree(t, s, client, want)
}

func TestOneServerToADirectory(t *testing.T) {
	t.Parallel()
	first, client := serveTenNodes(t)
	second := harness.Prepare(t, harness.Config{Settings: []string{longSessions, "dataDir=" + first.DataDir}})
	harness.Check(t, second.Launch(subject()))
	expectExit(t, second, is(3), regexp.QuoteMeta(first.DataDir))

	client.do(t, wire.Create("/undisturbed", nil, wire.Persistent))
	want := client.tree(t, "/")
	first.Kill()
	restartWithTree(t, second, client, want)
}
