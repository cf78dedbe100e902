package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

// A past is the directory of a stopped server that has created /n0 to /n19. It took a
// snapshot and began a new log after every fourth znode, except after the last.
type past struct {
	*rig
	zxids []int64 // The zxid that created each znode.
}

func makePast(t *testing.T, logs string) past {
	t.Helper()
	p := past{rig: startRig(t, "", logs)}
	p.create("/lock", "", zk.FlagEphemeral)
	for i := range 20 {
		p.zxids = append(p.zxids, p.create(fmt.Sprint("/n", i), fmt.Sprintf("value %02d", i), 0))
		if i%4 == 3 && i < 19 {
			p.Restart() // It also lifts the limit on how often a snapshot may be asked for.
			p.keepSnapshot()
			p.connect()
		}
	}
	p.Stop()
	return p
}

// keepSnapshot has the server add a snapshot to its own.
func (r *rig) keepSnapshot() {
	request, err := http.NewRequest(http.MethodGet, "http://"+r.AdminAddr()+"/commands/snapshot?streaming=false", nil)
	noError(r.t, err)
	request.Close = true
	request.Header.Set("Authorization", "ip")
	response, err := http.DefaultClient.Do(request)
	noError(r.t, err)
	noError(r.t, response.Body.Close())
	same(r.t, response.StatusCode, http.StatusOK)
}

// args returns a command line that names the directories.
func (p past) args(args ...string) []string { return append(args, p.data, "--log-dir", p.logs) }

func (p past) snapshot(n int) string {
	return filepath.Join(p.data, "version-2", fmt.Sprintf("snapshot.%x", p.zxids[n]))
}

// logOf returns the log that has the creation of a znode.
func (p past) logOf(n int) string {
	logs, _ := filepath.Glob(filepath.Join(p.logs, "version-2", "log.*"))
	for _, log := range logs {
		if bytes.Contains(contentOf(p.t, log), fmt.Appendf(nil, "value %02d", n)) {
			return log
		}
	}
	p.t.Fatalf("no log has /n%d", n)
	return ""
}

// spoil changes a byte of a znode's data in a file.
func spoil(t *testing.T, path string, n int) {
	t.Helper()
	b := contentOf(t, path)
	b[bytes.Index(b, fmt.Appendf(nil, "value %02d", n))]++
	noError(t, os.WriteFile(path, b, 0o600))
}

// serves checks that a server starts on the directories with /n0 to /n<last>.
func (p past) serves(last int) *rig {
	p.t.Helper()
	r := startRig(p.t, p.data, p.logs)
	for i := range 20 {
		data, _, _ := r.conn.Get(fmt.Sprint("/n", i))
		same(p.t, string(data) == fmt.Sprintf("value %02d", i), i <= last)
	}
	return r
}

func TestReadingADirectoryChangesNothing(t *testing.T) {
	t.Parallel()
	p := makePast(t, t.TempDir())
	for _, dir := range []string{p.data, p.logs} {
		noError(t, os.Remove(filepath.Join(dir, "version-2", "zabkeeper.lock")))
		defer unchanged(t, dir)()
	}
	mentions(t, succeeds(t, p.args("data", "verify")...), "Intact: 26 znodes as of "+hexOf(p.zxids[19]))
	mentions(t, succeeds(t, p.args("data", "verify", "--json")...), `"intact":true`, `"starts":true`)
	mentions(t, succeeds(t, p.args("data", "repair")...), "Nothing to repair")
	mentions(t, succeeds(t, p.args("data", "purge", "--dry-run")...), "snapshot.0\n", "Would delete")

	lines := func(args ...string) int { return strings.Count(succeeds(t, p.args(args...)...), "\n") }
	same(t, int64(lines("data", "dump")), p.zxids[19])
	same(t, lines("data", "dump", "--from", hexOf(p.zxids[0]), "--to", hexOf(p.zxids[2])), 3)
	same(t, lines("data", "dump", "--to", "2001-01-01 00:00:00+01:00"), 0)
	created := parsed[struct{ Zxid, Session, Type, Data string }](t, succeeds(t, p.args("data", "dump", "--json", "--path", "/n1")...))
	same(t, created.Zxid+created.Type+created.Data, hexOf(p.zxids[1])+"createvalue 01")
	same(t, lines("data", "dump", "--session", created.Session), 6)
	mentions(t, succeeds(t, p.args("data", "dump", "--nodes", "--session", created.Session)...), "/lock ")
	same(t, lines("data", "dump", "--nodes", "--session", created.Session), 1)
	same(t, lines("data", "dump", "--nodes", "--from", hexOf(p.zxids[5]), "--to", hexOf(p.zxids[9])), 5)
	same(t, succeeds(t, p.args("data", "du", "--json", "-n", "1", "--path", "/n10")...), `[{"path":"/n10","znodes":1,"bytes":12}]`+"\n")
	mentions(t, succeeds(t, p.args("data", "du", "--by-znodes", "-n", "2")...), "25  /\n", "3  /zookeeper\n")

	mentions(t, succeeds(t, "data", "verify", p.data), "--log-dir")
	for cause, args := range map[string][]string{
		"--log-dir":              {"data", "du", p.data},
		"is misplaced":           {"data", "verify", p.logs, "--log-dir", p.data},
		"no snapshot and no log": {"data", "verify", t.TempDir()},
		"no such file":           {"data", "dump", filepath.Join(p.data, "typo")},
		"unknown command":        {"data", "verfy"},
		"after 0x":               p.args("data", "dump", "--from", "12"),
		"its zone":               p.args("data", "du", "--as-of", "2026-03-01T14:30:00"),
		"the logs end there":     p.args("data", "du", "--as-of", "0xffff"),
		"do not cover":           p.args("data", "du", "--as-of", "2001-01-01T00:00:00Z"),
		"jute.maxbuffer":         p.args("data", "repair", "--yes", "--jute-maxbuffer", "30"),
		"3 or more":              p.args("data", "purge", "--keep", "2"),
	} {
		failed(t, zabkeeper(t, "", args...), cause)
	}
}

func TestAZnodeAboveTheLimitNamesTheFlagAndIsNoDamage(t *testing.T) {
	t.Parallel()
	r, backup := startRig(t, "", ""), filepath.Join(t.TempDir(), "backup")
	r.create("/large", strings.Repeat("x", 5000), 0)
	succeeds(t, "backup", r.AdminAddr(), backup)
	r.Stop()
	for _, args := range [][]string{
		{"data", "verify", r.data}, {"data", "verify", backup}, {"data", "dump", r.data}, {"data", "du", r.data},
		{"data", "du", backup}, {"export", "--from", r.data, "/"}, {"restore", r.data, t.TempDir()},
	} {
		failed(t, zabkeeper(t, "", append(args, "--jute-maxbuffer", "1000")...), "with --jute-maxbuffer")
		succeeds(t, append(args, "--jute-maxbuffer", "6000")...)
	}
}

func TestRepairSaysWhatIsLostAsksAndKeepsTheOriginals(t *testing.T) {
	t.Parallel()
	p := makePast(t, t.TempDir())
	log := p.logOf(17)
	spoil(t, log, 17)
	originals := filesUnder(t, filepath.Join(p.logs, "version-2"))
	checkData, checkLogs := unchanged(t, p.data), unchanged(t, p.logs)

	got := zabkeeper(t, "", p.args("data", "verify")...)
	failed(t, got, "would not load")
	mentions(t, got.stdout, log+" at offset", "wrong checksum")
	got = zabkeeper(t, "", p.args("data", "dump")...)
	failed(t, got, "wrong checksum")
	mentions(t, got.stdout, "/n16", "/n18")
	failed(t, zabkeeper(t, "", p.args("data", "purge")...), "wrong checksum")
	for _, answer := range []string{"", "no\n"} {
		got = zabkeeper(t, answer, p.args("data", "repair")...)
		failed(t, got, "nothing was changed")
	}
	mentions(t, got.stdout, "create /n18", "create /n19", "(2 readable txns)", "as of "+hexOf(p.zxids[16]),
		fmt.Sprintf("Lost: %#x to %#[1]x, which cannot be read", p.zxids[17]))
	mentions(t, succeeds(t, p.args("data", "repair", "--dry-run", "--json")...), `"repaired":false`, `"path":"/n19"`)
	checkData()
	checkLogs()

	mentions(t, succeeded(t, zabkeeper(t, "yes\n", p.args("data", "repair")...)), "Repaired.")
	same(t, fmt.Sprint(filesUnder(t, filepath.Join(p.logs, "zabkeeper.aside.1"))), fmt.Sprint(originals))
	r := p.serves(16)
	same(t, r.create("/next", "", 0)>>32, 1)
	failed(t, r.ask("", "stat", "/lock"), "does not exist")
	failed(t, zabkeeper(t, "", p.args("data", "repair", "--yes")...), "a server is running")
}

func TestRepairKeepsAllThatCanBeKept(t *testing.T) {
	t.Parallel()
	template := makePast(t, "")
	remove := func(p past, path string) { noError(p.t, os.Remove(path)) }
	for name, c := range map[string]struct {
		damage func(past)
		keeps  int
	}{
		"an old log":          {func(p past) { spoil(p.t, p.logOf(5), 5) }, 19},
		"the newest snapshot": {func(p past) { spoil(p.t, p.snapshot(15), 5) }, 19},
		"the last record":     {func(p past) { spoil(p.t, p.logOf(19), 19) }, 18},
		"the newest log gone": {func(p past) { remove(p, p.logOf(19)) }, 15},
		"a snapshot and the log before it": {func(p past) {
			spoil(p.t, p.snapshot(15), 5)
			remove(p, p.logOf(13))
		}, 11},
		"every snapshot gone": {func(p past) {
			snapshots, _ := filepath.Glob(filepath.Join(p.data, "version-2", "snapshot.*"))
			for _, path := range snapshots {
				remove(p, path)
			}
		}, 19},
		"a log's header": {func(p past) {
			log := p.logOf(19)
			noError(p.t, os.WriteFile(log, append([]byte("junk"), contentOf(p.t, log)[4:]...), 0o600))
		}, 19},
		"a changed record with a fresh checksum": {func(p past) {
			// Adler-32 does not change if three neighbouring bytes change by +1, -2 and +1.
			log := p.logOf(18)
			noError(p.t, os.WriteFile(log, bytes.Replace(contentOf(p.t, log), []byte("value 18"), []byte("w_mue 18"), 1), 0o600))
		}, 17},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			noError(t, os.CopyFS(dir, os.DirFS(template.data)))
			p := past{&rig{t: t, data: dir, logs: dir}, template.zxids}
			c.damage(p)
			failed(t, zabkeeper(t, "", "data", "verify", dir), "there is damage")
			plan := succeeds(t, "data", "repair", "--yes", dir)
			same(t, strings.Contains(plan, "loses no txn"), c.keeps == 19)
			mentions(t, plan, "as of "+hexOf(p.zxids[c.keeps]))
			succeeds(t, "data", "verify", dir)
			_, _, err := p.serves(c.keeps).conn.Get("/lock")
			same(t, err == nil, c.keeps == 19)
		})
	}
}

func TestRepairAdmitsWhatALostLogDirectoryMayHaveCost(t *testing.T) {
	t.Parallel()
	p := makePast(t, t.TempDir())
	noError(t, os.RemoveAll(filepath.Join(p.logs, "version-2")))
	noError(t, os.Mkdir(filepath.Join(p.logs, "version-2"), 0o700))
	failed(t, zabkeeper(t, "", p.args("data", "verify")...), "there is damage")
	mentions(t, succeeds(t, p.args("data", "repair", "--yes")...), "correct dataLogDir", "Lost: any txns from", "as of "+hexOf(p.zxids[15]))
	succeeds(t, p.args("data", "verify")...)
}

func TestRepairLeavesAMemberInItsEpoch(t *testing.T) {
	t.Parallel()
	p := makePast(t, "")
	epoch := func(name string) string { return filepath.Join(p.data, "version-2", name+"Epoch") }
	noError(t, os.WriteFile(epoch("accepted"), []byte("seven"), 0o600))
	noError(t, os.WriteFile(epoch("current"), []byte("6"), 0o600))
	spoil(t, p.logOf(18), 18)
	failed(t, zabkeeper(t, "", "data", "repair", "--yes", p.data), "on the other members")

	noError(t, os.WriteFile(epoch("accepted"), []byte("7"), 0o600))
	check := unchanged(t, p.data)
	failed(t, zabkeeper(t, "", "data", "repair", "--yes", p.data), "heals from the leader")
	failed(t, zabkeeper(t, "yes\n", "data", "repair", p.data), "--no-leader")
	mentions(t, succeeds(t, "data", "repair", "--dry-run", p.data), "create /n19", "member of an ensemble")
	check()
	mentions(t, succeeds(t, "data", "repair", "--yes", "--no-leader", p.data), "Repaired.")
	same(t, string(contentOf(t, epoch("accepted")))+string(contentOf(t, epoch("current"))), "70")
	mentions(t, succeeds(t, "data", "dump", p.data), "/n16", "/n17") // These txns are still in a log, so a leader can truncate them.
	mentions(t, succeeds(t, "data", "verify", p.data), "as of "+hexOf(p.zxids[17]))
}

func TestPurgeKeepsWhatAStartNeeds(t *testing.T) {
	t.Parallel()
	p := makePast(t, "")
	spoilt := t.TempDir()
	noError(t, os.CopyFS(spoilt, os.DirFS(p.data)))
	for _, n := range []int{7, 11, 15} {
		spoil(t, strings.Replace(p.snapshot(n), p.data, spoilt, 1), 0)
	}
	defer unchanged(t, spoilt)()
	failed(t, zabkeeper(t, "", "data", "purge", spoilt), "a start needs an older one")

	// The newer snapshots have right checksums and a wrong tree, so only the oldest files lead
	// to the right tree.
	wrong := t.TempDir()
	noError(t, os.CopyFS(wrong, os.DirFS(p.data)))
	for _, n := range []int{7, 11, 15} {
		path := strings.Replace(p.snapshot(n), p.data, wrong, 1)
		noError(t, os.WriteFile(path, fuzzy(contentOf(t, path)), 0o600))
	}
	check := unchanged(t, wrong)
	failed(t, zabkeeper(t, "", "data", "purge", wrong), "does not match its digest")
	check()
	mentions(t, succeeds(t, "data", "repair", "--dry-run", wrong), "loses no txn")
	mentions(t, succeeds(t, "data", "purge", "--ignore-digest", wrong), "Deleted 3 files")

	oldest := p.logOf(0)
	purged := parsed[struct{ Files []string }](t, succeeds(t, "data", "purge", "--json", p.data)).Files
	same(t, strings.Join(purged, " "), filepath.Join(p.data, "version-2", "snapshot.0")+" "+p.snapshot(3)+" "+oldest)
	failed(t, zabkeeper(t, "", "data", "du", "--as-of", hexOf(p.zxids[2]), p.data), "no snapshot as old as")
	p.serves(19)
	failed(t, zabkeeper(t, "", "data", "purge", p.data), "a server is running")
}

func TestEveryPointOfAHistoryCanBeRead(t *testing.T) {
	t.Parallel()
	p := makePast(t, "")
	times := map[string]int{} // The last znode made in each millisecond.
	for i, zxid := range p.zxids {
		export := succeeds(t, "export", "--from", p.data, "--as-of", hexOf(zxid), "/")
		same(t, strings.Count(export, `"/n`), i+1)
		times[parsed[struct{ Time string }](t, succeeds(t, "data", "dump", "--json", "--path", fmt.Sprint("/n", i), p.data)).Time] = i
	}
	for text, i := range times {
		at, err := time.Parse(time.RFC3339, text)
		noError(t, err)
		export := succeeds(t, "export", "--from", p.data, "--as-of", at.In(time.FixedZone("", 19800)).Format(time.RFC3339Nano), "/")
		same(t, strings.Count(export, `"/n`), i+1)
	}
}
