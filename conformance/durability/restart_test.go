//go:build conformance

package durability

import (
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

var subject = harness.SubjectFlag()

// failure accepts any exit status that reports an error, except 2, which is the status of a panic
// and of a wrong setting.
func failure(status int) bool { return status > 0 && status != 2 }

func fileName(path string) string { return regexp.QuoteMeta(filepath.Base(path)) + `\b` }

// serveTenNodes starts a server and creates /0 to /9 in that order.
func serveTenNodes(t *testing.T) (*harness.Server, *wiretest.Session) {
	s := harness.Serve(t, subject(), harness.Config{Settings: []string{wiretest.LongSessions, smallLogs}})
	client := wiretest.Open(t, s.Addr)
	for i := range 10 {
		client.Do(t, wire.Create(fmt.Sprint("/", i), []byte("some data"), i%2))
	}
	return s, client
}

func restartWithTree(t *testing.T, s *harness.Server, client *wiretest.Session, want map[string]wiretest.Node) {
	t.Helper()
	harness.Check(t, s.Start(subject()))
	if !client.Resume(t, s.Addr) {
		t.Fatal("the session is lost")
	}
	wiretest.WantTree(t, "after the restart", client.Tree(t, "/"), want)
}

func TestSIGTERM(t *testing.T) {
	t.Parallel()
	s, client := serveTenNodes(t)
	want := client.Tree(t, "/")
	_, err := s.Stop()
	harness.Check(t, err)
	harness.WantExit(t, s, harness.Status(143))
	if line := regexp.MustCompile(`.*"level":"(error|fatal|panic)".*`).FindString(s.Log()); line != "" {
		t.Errorf("a clean stop logs %s", line)
	}
	restartWithTree(t, s, client, want)
}

func TestOneServerToADirectory(t *testing.T) {
	t.Parallel()
	first, client := serveTenNodes(t)
	second := harness.Prepare(t, harness.Config{Settings: []string{wiretest.LongSessions, "dataDir=" + first.DataDir}})
	harness.Check(t, second.Launch(subject()))
	harness.WantExit(t, second, harness.Status(3), regexp.QuoteMeta(first.DataDir))

	client.Do(t, wire.Create("/undisturbed", nil, wire.Persistent))
	want := client.Tree(t, "/")
	first.Kill()
	restartWithTree(t, second, client, want)
}
