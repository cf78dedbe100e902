//go:build conformance

package incident

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/adler32"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// statusReport is the part of status --json that these tests look at.
type statusReport struct {
	Members []struct {
		ID             int
		Address, Role  string
		Implementation string
		Joining        string
		Sessions, Lag  *int
		Details        *control.OwnStatus
		Link           *control.LearnerLink
	}
	MayStopOne   bool `json:"may_stop_one"`
	Elections    []control.Election
	Verification struct {
		control.Verification
		ByDigest []struct {
			ID      int
			Differs bool
		} `json:"by_digest"`
		Equal, Complete bool
	}
}

const (
	noWords        = "4lw.commands.whitelist=srvr"
	slowHeartbeats = "zabkeeper.heartbeatMs=250" // A loaded machine then causes no election of its own.
)

func (o operator) status(args ...string) (r statusReport) {
	o.t.Helper()
	got := o.try(append([]string{"status", "--json", "--timeout=30s"}, args...)...)
	harness.Check(o.t, json.Unmarshal([]byte(got.stdout), &r))
	return r
}

// awaitSaying repeats a command until its output or its error matches.
func (o operator) awaitSaying(pattern string, args ...string) (got outcome) {
	o.t.Helper()
	harness.Check(o.t, harness.Poll(func() error {
		if got = o.try(args...); !regexp.MustCompile(pattern).MatchString(got.stdout + got.stderr) {
			return fmt.Errorf("zabkeeper %s does not say %q:\n%s%s", strings.Join(args, " "), pattern, got.stdout, got.stderr)
		}
		return nil
	}))
	o.t.Logf("zabkeeper %s\n%s%s", strings.Join(args, " "), got.stdout, got.stderr)
	return got
}

func plainSession(t *testing.T, s *harness.Server) *wire.Conn {
	c, _, err := wire.Connect(s.Addr, wire.Hello{Timeout: 40_000, Password: make([]byte, 16)})
	harness.Check(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func succeed(t *testing.T, c *wire.Conn, requests ...wire.Request) {
	t.Helper()
	replies, err := c.Do(requests...)
	harness.Check(t, err)
	if i := slices.IndexFunc(replies, wire.Reply.Refused); i >= 0 {
		t.Fatalf("%v: %v", requests[i], replies[i])
	}
}

func editConfig(t *testing.T, s *harness.Server, pattern, replacement string) {
	text := regexp.MustCompile(pattern).ReplaceAllString(harness.ReadFile(t, s.ConfigFile), replacement)
	harness.Check(t, os.WriteFile(s.ConfigFile, []byte(text), 0o644))
}

func leaderOf(t *testing.T, e harness.Ensemble) *harness.Server {
	t.Helper()
	leader, err := e.Leader()
	harness.Check(t, err)
	return leader
}

// The lines name no client port, and no word is allowed.
func TestOneAddressGivesTheWholeTableAndEveryElection(t *testing.T) {
	t.Parallel()
	e := harness.PrepareEnsemble(t, 3, administered(noWords, slowHeartbeats))
	for _, s := range e {
		editConfig(t, s, `;.*`, "")
	}
	harness.Check(t, e.Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
	plainSession(t, e[2])
	o := strangerTo(t, e[0])
	o.awaitSaying("Any one member may be stopped", "status")
	for i, m := range o.status().Members {
		harness.Equal(t, "a member", fmt.Sprint(m.ID, m.Implementation, portIn(m.Address), *m.Sessions), fmt.Sprint(i+1, "ZabKeeper", portIn(e[i].Addr), i/2))
	}

	// Each loss is followed by the old leader's return, after which that one knows nothing, or has its own story.
	for _, loss := range []struct {
		cause string
		lose  func(*harness.Server)
	}{
		{"leader_closed", func(s *harness.Server) { s.Kill() }},
		{"leader_silent", func(s *harness.Server) { harness.Check(t, s.Freeze()) }},
		{"leader_stopped", func(s *harness.Server) { _, _ = s.Stop() }},
	} {
		old := leaderOf(t, e)
		o.awaitSaying("Any one member may be stopped", "status")
		var before int64
		if elections := o.status().Elections; len(elections) > 0 {
			before = elections[0].Epoch
		}
		loss.lose(old)
		harness.Await(t, "another leader", func() bool {
			return slices.ContainsFunc(e.Without(old), func(s *harness.Server) bool { mode, _ := s.Mode(); return mode == "leader" })
		})
		if old.Running() {
			harness.Check(t, old.Thaw())
		} else {
			harness.Check(t, old.Start(harness.ZabKeeper))
		}
		o.awaitSaying("Any one member may be stopped", "status")
		elections := strangerTo(t, old).status().Elections
		if !slices.ContainsFunc(elections, func(e control.Election) bool {
			return e.Epoch > before && e.Cause == loss.cause && *e.PreviousLeader == int64(old.ID)
		}) {
			t.Fatalf("want %s of server %d after epoch %d, got %+v", loss.cause, old.ID, before, elections)
		}
	}
	o.awaitSaying(`(?s)ELECTION.*leader_stopped.*leader_silent`, "status", "--elections=32")
}

func portIn(addr string) string { return addr[strings.LastIndexByte(addr, ':'):] }

func TestASingleSlowFsyncShows(t *testing.T) {
	t.Parallel()
	cfg := administered(noWords)
	cfg.Disk = true
	e := harness.ServeEnsemble(t, cfg, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	leader := leaderOf(t, e)
	slow, o, c := e.Without(leader)[0], strangerTo(t, leader), plainSession(t, leader)
	disk := func() control.DiskStatus {
		if own := o.status().Members[slow.ID-1].Details; own != nil {
			return own.Disk
		}
		return control.DiskStatus{}
	}
	succeed(t, c, slices.Repeat([]wire.Request{wire.SetData("/", nil)}, 10)...)
	slow.Disk.Hang()
	succeed(t, c, wire.SetData("/", nil))
	harness.Await(t, "a hang of 300 ms", func() bool { d := disk(); return d.Hanging && d.BusyMs >= 300 })
	o.awaitSaying(fmt.Sprintf(`(?s)The disk of server %d hangs.*\n%[1]d .* for \d+ ms`, slow.ID), "status", "--latency")
	o.awaitSaying("only of those marked", "status")
	slow.Disk.Resume()

	o.awaitSaying(fmt.Sprintf(`An fsync on server %d took \d{3,} ms, \d+s ago; see --latency`, slow.ID), "status")
	o.awaitSaying(fmt.Sprintf(`\n%d +\d+ +[\d./]+ ms +\d{3,}\.\d ms, \d+s ago +no .* ms to \d`, slow.ID), "status", "--latency")
	harness.Await(t, "the sync in the JSON", func() bool { return disk().Syncs.MaxMs >= 300 })
	harness.Await(t, "the line in the log", func() bool { return strings.Contains(slow.Log(), "slow sync of the log") })
}

func TestAMemberThatCatchesUpIsListed(t *testing.T) {
	t.Parallel()
	cfg := administered(noWords)
	cfg.Disk = true
	n := harness.ServeNetwork(t, cfg, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	leader := leaderOf(t, n.Ensemble)
	late := n.Without(leader)[0]
	o, c := strangerTo(t, leader), plainSession(t, leader)

	// The command reaches the member that the others cannot.
	n.Isolate(late)
	o.awaitSaying(fmt.Sprintf(`(?s)\n%d +\S+ +not-serving +ZabKeeper.*server %[1]d has had no leader.*No voter may be stopped`, late.ID), "status")
	succeed(t, c, wire.Create("/missed", nil, wire.Persistent))
	late.Disk.Hang() // It cannot finish without storing what it is sent.
	n.Heal()
	o.awaitSaying(fmt.Sprintf(`(?s)\n%d +\S+ +joining.*Server %[1]d is (taking a \w+ from|synchronizing)`, late.ID), "status")
	late.Disk.Resume()
	o.awaitSaying("Any one member may be stopped", "status")
}

// forgeLog replaces text in a stopped server's logs, and mends the records' checksums.
func forgeLog(t *testing.T, s *harness.Server, text, forgery string) {
	const header, recordHeader = 16, 12
	for _, name := range harness.Glob(t, s.DataDir, "version-2", "log.*") {
		log := bytes.ReplaceAll([]byte(harness.ReadFile(t, name)), []byte(text), []byte(forgery))
		for rest := log[header:]; len(rest) > recordHeader && binary.BigEndian.Uint32(rest[8:]) > 0; {
			end := recordHeader + binary.BigEndian.Uint32(rest[8:])
			binary.BigEndian.PutUint64(rest, uint64(adler32.Checksum(rest[recordHeader:end])))
			rest = rest[end+1:]
		}
		harness.Check(t, os.WriteFile(name, log, 0o644))
	}
}

// keepWriting writes through a server until the function that it returns is called.
func keepWriting(t *testing.T, s *harness.Server) (stop func()) {
	c := plainSession(t, s)
	var writing sync.WaitGroup
	writing.Go(func() {
		for err := error(nil); err == nil; {
			_, err = c.Do(slices.Repeat([]wire.Request{wire.SetData("/", []byte("load"))}, 20)...)
		}
	})
	return func() {
		c.Close()
		writing.Wait()
	}
}

func TestVerifyNamesTheMemberAndThePathsThatDiffer(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(noWords, "digest.enabled=false", "preAllocSize=64"), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	leader := leaderOf(t, e)
	odd, o := e.Without(leader)[0], administratorOf(t, leader)
	c := plainSession(t, odd)
	secret := []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "ip", Name: "10.11.12.13"}}}
	succeed(t, c, wire.Create("/data", []byte("the truth"), wire.Persistent), wire.Req(wire.OpCreate, "/acl", []byte{}, secret, wire.Persistent),
		wire.Create("/name-one", nil, wire.Persistent), wire.Create("/mine", nil, wire.Ephemeral))
	o.awaitSaying("The trees of all 3 members are equal", "status", "--verify")

	got := strangerTo(t, leader).try("status", "--verify")
	harness.Equal(t, "a stranger's status", got.status, 4)
	harness.WantIn(t, got.stderr, "the read permission on every znode", "superDigest")

	stop := keepWriting(t, leader)
	zxids := map[string]bool{}
	harness.Await(t, "five comparisons under load", func() bool {
		v := o.status("--verify").Verification
		if len(v.Trees) > 1 && !v.Equal {
			t.Fatalf("under load: %+v", v)
		} else if v.Complete {
			zxids[v.Zxid] = true
		}
		return len(zxids) == 5
	})
	stop()

	odd.Kill()
	o.awaitSaying(fmt.Sprintf(`Not seen: server %d is down.\nThe trees of 2 of 3 members are equal`, odd.ID), "status", "--verify")
	forgeLog(t, odd, "the truth", "not truth")
	forgeLog(t, odd, "10.11.12.13", "10.11.12.14")
	forgeLog(t, odd, "/name-one", "/name-two")
	harness.Check(t, odd.Start(harness.ZabKeeper))
	defer keepWriting(t, leader)()
	got = administratorOf(t, odd).awaitSaying("most members disagree", "status", "--verify")
	harness.Equal(t, "the status", got.status, 1)
	harness.WantIn(t, got.stdout, fmt.Sprintf(`Server %d differs in acl at /acl
Server %[1]d differs in data at /data
Server %[1]d lacks /name-one
Server %[1]d should not have /name-two
The trees are NOT equal: most members disagree with server %[1]d.`, odd.ID))
}

func TestStatusOfOneServer(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, administered(noWords))
	o := strangerTo(t, s)
	harness.WantIn(t, o.run("status", "--latency", "--verify"), "standalone", "FSYNC P50/P99", "nothing to compare")
	harness.WantIn(t, o.run("member", "list"), "A standalone server has no membership")
	harness.WantIn(t, administratorOf(t, s).try("member", "remove", "1").stderr, "a standalone server has no membership")
}
