//go:build conformance

package conformance

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
		"snapshot.compression.method=lzma": `lzma`,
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

func TestTornTail(t *testing.T) {
	t.Parallel()
	for name, tear := range map[string]func(l *logFile){
		"file ends in the record": func(l *logFile) { l.content = l.content[:l.last().offset+20] },
		"its end is zeros":        func(l *logFile) { clear(l.content[l.last().offset+20:]) },
		"its middle is zeros":     func(l *logFile) { clear(l.last().txn[20:40]) },
	} {
		t.Run(name, func(t *testing.T) {
			s, client := serveTenNodes(t)
			want := client.tree(t, "/")
			s.Kill()

			// As after a power cut, the log ends in part of a record that was never synced or acknowledged:
			// a copy of the last one with the next zxid.
			log := newestLog(t, s)
			last := log.last()
			end := last.offset + 12 + len(last.txn) + 1
			log.content = slices.Concat(log.content[:end], log.content[last.offset:])
			next := record{end, log.content[end+12:][:len(last.txn)]}
			binary.BigEndian.PutUint64(next.txn[12:], uint64(client.hello.LastZxid+1))
			log.records = append(log.records, next)
			log.reseal(next)
			tear(&log)
			log.save(t)
			restartWithTree(t, s, client, want)

			// The cut must not become damage in the middle of the history.
			client.do(t, wire.Create("/later", nil, wire.Persistent))
			want = client.tree(t, "/")
			s.Kill()
			restartWithTree(t, s, client, want)
		})
	}
}

func TestDamagedLog(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(l logFile, r record){
		"a flipped bit":    func(_ logFile, r record) { r.txn[40] ^= 1 },
		"an absurd length": func(l logFile, r record) { l.content[r.offset+8] = 0x7f },
		// It looks like the end of the log, but what is gone had been acknowledged.
		"a lost end": func(l logFile, r record) { clear(l.content[r.offset:]) },
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := serveTenNodes(t)
			s.Kill()
			log := newestLog(t, s)
			damage(log, log.records[5])
			log.save(t)
			harness.Check(t, s.Launch(subject()))
			expectExit(t, s, failure, fileName(log.path), fmt.Sprintf(`offset\W+%d\b`, log.records[5].offset))
			if after, err := os.ReadFile(log.path); err != nil || string(after) != string(log.content) {
				t.Errorf("the damaged log was changed (%v)", err)
			}
		})
	}
}

func TestFailedWrite(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{Settings: []string{longSessions, smallLogs}})
	harness.Check(t, s.Launch(subject(), "sh", "-c", `ulimit -f 512 && exec "$@"`, "sh")) // 256 KiB to a file
	harness.Check(t, s.AwaitServing())
	client := open(t, s.Addr)
	var acked []wire.Request
	for i := range 1000 {
		p := fmt.Sprint("/", i)
		replies, err := client.try(wire.Create(p, make([]byte, 4096), wire.Persistent))
		if err != nil {
			break
		}
		if refused(replies[0]) {
			t.Fatalf("create %s: %v", p, replies[0])
		}
		acked = append(acked, wire.Exists(p, false))
	}
	if len(acked) == 0 || len(acked) == 1000 {
		t.Fatalf("%d of 1000 writes were acknowledged", len(acked))
	}
	logs := dataFiles(t, s, "log")
	expectExit(t, s, failure, fileName(logs[len(logs)-1]), `offset\W+\d+`, `(?i)file too large`)

	harness.Check(t, s.Start(subject()))
	open(t, s.Addr).do(t, acked...)
}
