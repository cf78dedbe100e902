//go:build conformance

package durability

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const adviceWhenFull = `make room on the disk`

// expectRefusal starts a server on damaged files. It must exit, and say what to do.
func expectRefusal(t *testing.T, s *harness.Server, patterns ...string) {
	t.Helper()
	if s.Start(subject()) == nil {
		t.Fatal("the server serves from damaged files")
	}
	harness.WantExit(t, s, failure, append(patterns, `restore the directory from a backup`)...)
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
			want := client.Tree(t, "/")
			s.Kill()

			// As after a power cut, the log ends in part of a record that was never synced or acknowledged:
			// a copy of the last one with the next zxid.
			log := newestLog(t, s)
			last := log.last()
			end := last.offset + 12 + len(last.txn) + 1
			log.content = slices.Concat(log.content[:end], log.content[last.offset:])
			next := record{end, log.content[end+12:][:len(last.txn)]}
			binary.BigEndian.PutUint64(next.txn[12:], uint64(client.Hello.LastZxid+1))
			log.records = append(log.records, next)
			log.fixChecksum(next)
			tear(&log)
			log.save(t)
			restartWithTree(t, s, client, want)

			// Once more is written, the place where the log was cut must not look like damage in the middle of the
			// history.
			client.Do(t, wire.Create("/later", nil, wire.Persistent))
			want = client.Tree(t, "/")
			s.Kill()
			restartWithTree(t, s, client, want)
		})
	}
}

func TestDamagedLog(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(l logFile, r record){
		"a flipped bit":       func(_ logFile, r record) { r.txn[40] ^= 1 },
		"an absurd length":    func(l logFile, r record) { l.content[r.offset+8] = 0x7f },
		"a flipped length":    func(l logFile, r record) { l.content[r.offset+10] ^= 1 },
		"zeros in the middle": func(l logFile, r record) { clear(l.content[r.offset:l.records[8].offset]) },
		// The txn still decodes, so only the checksum reveals the damage.
		"a flipped bit in the data": func(_ logFile, r record) { r.txn[bytes.Index(r.txn, []byte("some data"))] ^= 1 },
		// The zeros look like the end of the log, but the records that they replace had been acknowledged.
		"a lost end": func(l logFile, r record) { clear(l.content[r.offset:]) },
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := serveTenNodes(t)
			s.Kill()
			log := newestLog(t, s)
			damage(log, log.records[5])
			log.save(t)
			expectRefusal(t, s, fileName(log.path), fmt.Sprintf(`offset\W+%d\b`, log.records[5].offset))
			if after, err := os.ReadFile(log.path); err != nil || string(after) != string(log.content) {
				t.Errorf("the damaged log was changed (%v)", err)
			}
		})
	}
}

// createUntilStopped creates znodes until the server stops. For each create that was acknowledged, it returns a request
// that reads the znode.
func createUntilStopped(t *testing.T, client *wiretest.Session) (acked []wire.Request) {
	t.Helper()
	for i := range 1000 {
		p := fmt.Sprint("/", i)
		replies, err := client.Try(wire.Create(p, make([]byte, 4096), wire.Persistent))
		if err != nil {
			break
		}
		if replies[0].Refused() {
			t.Fatalf("create %s: %v", p, replies[0])
		}
		acked = append(acked, wire.Exists(p, false))
	}
	if len(acked) == 0 || len(acked) == 1000 {
		t.Fatalf("%d of 1000 writes were acknowledged", len(acked))
	}
	return acked
}

func TestFailedWrite(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{Settings: []string{wiretest.LongSessions, smallLogs}})
	harness.Check(t, s.Launch(subject(), "sh", "-c", `ulimit -f 512 && exec "$@"`, "sh")) // No file may exceed 256 KiB.
	harness.Check(t, s.AwaitServing())
	acked := createUntilStopped(t, wiretest.Open(t, s.Addr))
	logs := dataFiles(t, s, "log")
	harness.WantExit(t, s, failure, fileName(logs[len(logs)-1]), `offset\W+\d+`, `(?i)file too large`, adviceWhenFull)

	harness.Check(t, s.Start(subject()))
	wiretest.Open(t, s.Addr).Do(t, acked...)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, subject(), harness.Config{Settings: []string{wiretest.LongSessions, smallLogs, "snapCount=20"}})
	client := wiretest.Open(t, s.Addr)
	// The first snapshot and the first log have used two temporary names. The next log and snapshot race for
	// the others, so either may be the one that finds no space.
	for _, name := range []string{"zabkeeper.tmp.3", "zabkeeper.tmp.4"} {
		harness.Check(t, os.Symlink("/dev/full", filepath.Join(s.DataDir, "version-2", name)))
	}
	acked := createUntilStopped(t, client)
	harness.WantExit(t, s, failure, `zabkeeper\.tmp\.[34]: no space left on device`, adviceWhenFull)

	harness.Check(t, s.Start(subject()))
	wiretest.Open(t, s.Addr).Do(t, acked...)
}

// serveThreeLogs leaves a killed server with at least three logs, and returns its tree.
func serveThreeLogs(t *testing.T) (*harness.Server, *wiretest.Session, map[string]wiretest.Node) {
	s := harness.Serve(t, subject(), harness.Config{Settings: []string{wiretest.LongSessions, smallLogs, "snapCount=10"}})
	client := wiretest.Open(t, s.Addr)
	snapshotUntil(t, s, client, 4)
	client.Do(t, wire.Create("/last", nil, wire.Persistent))
	want := client.Tree(t, "/")
	s.Kill()
	return s, client, want
}

func TestMissingLog(t *testing.T) {
	t.Parallel()
	for name, gone := range map[string]int{"the first": 0, "in the middle": 1} {
		t.Run(name, func(t *testing.T) {
			s, _, _ := serveThreeLogs(t)
			logs := dataFiles(t, s, "log")
			for _, file := range append(dataFiles(t, s, "snapshot")[1:], logs[gone]) {
				harness.Check(t, os.Remove(file))
			}
			expectRefusal(t, s, fileName(logs[gone+1])+` at offset 16: the txns between \w+ and \w+ are missing`)
		})
	}
	t.Run("the only one", func(t *testing.T) {
		s, _ := serveTenNodes(t)
		s.Kill()
		log := newestLog(t, s)
		harness.Check(t, os.Remove(log.path))
		expectRefusal(t, s, fileName(log.path)+` \(missing\)`)
	})
}

func TestHarmlessDamage(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*testing.T, *harness.Server, *wiretest.Session){
		"an empty newest log": func(t *testing.T, s *harness.Server, client *wiretest.Session) {
			name := fmt.Sprintf("log.%x", client.Hello.LastZxid+1)
			harness.Check(t, os.WriteFile(filepath.Join(s.DataDir, "version-2", name), nil, 0o644))
		},
		"a flipped bit in every snapshot but the first": func(t *testing.T, s *harness.Server, _ *wiretest.Session) {
			for _, file := range dataFiles(t, s, "snapshot")[1:] {
				content, err := os.ReadFile(file)
				harness.Check(t, err)
				content[len(content)/2] ^= 1
				harness.Check(t, os.WriteFile(file, content, 0o644))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, client, want := serveThreeLogs(t)
			damage(t, s, client)
			restartWithTree(t, s, client, want)
		})
	}
}
