//go:build conformance

package incident

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

type pastValue struct {
	Data string
	ACL  []string
}

type pastChange struct {
	Zxid, Path, Type, Cause, Session, Address string
	Identities                                []string
	Member                                    int
	Before, After                             pastValue
}

type pastOfZnode struct {
	Changes []pastChange
	Server  int
	Reach   string
}

func (o operator) past(args ...string) pastOfZnode {
	o.t.Helper()
	return asJSON[pastOfZnode](o, append([]string{"history"}, args...)...)
}

func (p pastOfZnode) brief() (changes []string) {
	for _, c := range p.Changes {
		changes = append(changes, strings.TrimSpace(fmt.Sprintf("%s %s>%s %s", c.Type, c.Before.Data, c.After.Data, c.Cause)))
	}
	return changes
}

func historyConfig(settings ...string) harness.Config {
	cfg := administered(append(settings, wiretest.LongSessions, "minSessionTimeout=100", "tickTime=200", "initLimit=100", "syncLimit=50")...)
	cfg.Flags = []string{"-Dznode.container.checkIntervalMs=20", "-Dzookeeper.extendedTypesEnabled=true", "-Dzookeeper.closeSessionTxn.enabled=false"}
	return cfg
}

// changeInEveryWay makes the changes that wantEveryChange expects, and returns the session that has made most of them.
func changeInEveryWay(t *testing.T, s *harness.Server) *wiretest.Session {
	alice, all := wiretest.Open(t, s.Addr), wire.World(wire.PermAll)
	alice.Do(t, wire.Auth("digest", "alice:secret"), wire.Create("/h", nil, 0), wire.Create("/h/mode", []byte("one"), 0),
		wire.SetData("/h/mode", []byte("two")), wire.Req(wire.OpSetACL, "/h/mode", wire.World(wire.PermRead|wire.PermWrite), -1),
		wire.Multi(wire.SetData("/h/mode", []byte("three")), wire.Delete("/h/mode")), wire.Create("/h/mode", []byte("again"), 0),
		wire.Create("/h/closed", []byte("c"), wire.Ephemeral), wire.Req(wire.OpCreateTTL, "/h/ttl", []byte("t"), all, wire.TTL, int64(1)),
		wire.Req(wire.OpCreateContainer, "/h/box", []byte("b"), all, wire.Container), wire.Create("/h/box/x", nil, 0), wire.Delete("/h/box/x"))
	_, err := alice.Try(wire.Multi(wire.SetData("/h/mode", []byte("never")), wire.Delete("/absent")))
	harness.Check(t, err)

	harness.Check(t, harness.Poll(func() error { // On a loaded machine the session may expire before it has written.
		brief, _, err := wire.Connect(s.Addr, wire.Hello{Timeout: 1000, Password: make([]byte, 16)})
		if err != nil {
			return err
		}
		defer brief.Close()
		replies, err := brief.Do(wire.Create("/h/expired", []byte("e"), wire.Ephemeral))
		if err == nil && replies[0].Refused() {
			err = fmt.Errorf("%v", replies[0])
		}
		return err
	}))
	harness.Await(t, "the deletions by the leader", func() bool {
		replies, err := alice.Try(wire.Exists("/h/expired", false), wire.Exists("/h/ttl", false), wire.Exists("/h/box", false))
		harness.Check(t, err)
		return replies[0].Err == wire.NoNode && replies[1].Err == wire.NoNode && replies[2].Err == wire.NoNode
	})
	alice.Do(t, wire.Req(wire.OpCloseSession))
	return alice
}

func wantEveryChange(t *testing.T, o operator) {
	t.Helper()
	for path, want := range map[string][]string{
		"/h/mode":   {"create >again", "delete three> multi", "setData two>three multi", "setACL two>two", "setData one>two", "create >one"},
		"/h/closed": {"delete c> session_closed", "create >c"},
		"/h/ttl":    {"delete t> ttl_expired", "create >t"},
		"/h/box":    {"delete b> container_empty", "create >b"},
	} {
		harness.Equal(t, path, o.past(path).brief(), want)
	}
	harness.Equal(t, "/h/expired", o.past("/h/expired", "-n", "2").brief(), []string{"delete e> session_expired", "create >e"})
}

func TestHistoryInAnEnsemble(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, historyConfig("reconfigEnabled=true", "audit.enable=true"), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	alice := changeInEveryWay(t, e[0])
	wantAlice := func(o operator) {
		t.Helper()
		wantEveryChange(t, o)
		c := o.past("/h/mode").Changes[1]
		harness.Equal(t, "the session", c.Session, fmt.Sprintf("%#x", alice.Hello.Session))
		harness.Equal(t, "the member", c.Member, e[0].ID)
		harness.WantIn(t, fmt.Sprint(c.Address, c.Identities), "127.0.0.1:", "digest:alice")
	}
	wantAlice(administratorOf(t, e[1]))
	harness.WantIn(t, administratorOf(t, e[1]).run("history", "/h/mode"), "digest:alice", `"two"`, "in a multi", "the whole history")
	wantEveryChange(t, strangerTo(t, e[2]))
	for _, out := range []string{strangerTo(t, e[2]).run("history", "/h/mode"), strangerTo(t, e[2]).run("history", "--json", "/h/mode")} {
		harness.WantNotIn(t, out, "alice", "127.0.0.1")
		harness.WantIn(t, out, "Only an administrator", "superDigest")
	}

	t.Run("ACLs", func(t *testing.T) { testHistoryObeysACLs(t, e[2]) })
	t.Run("an accidental delete", func(t *testing.T) { testHistoryUndoesADelete(t, e[1]) })
	t.Run("text", func(t *testing.T) { testHistoryKeepsText(t, e[0]) })

	admin := wiretest.Open(t, e[0].Addr)
	config := admin.Do(t, wire.Auth("digest", "super:secret"), wire.GetData("/zookeeper/config", false))[1].Data
	line, _, _ := strings.Cut(string(config), "\n")
	admin.Do(t, wire.Req(wire.OpReconfig, line, wire.Null, wire.Null, int64(-1)))
	harness.Equal(t, "the last change of the membership", strangerTo(t, e[1]).past("/zookeeper/config").Changes[0].Type, "reconfig")

	for _, s := range e {
		_, err := s.Stop()
		harness.Check(t, err)
	}
	harness.Check(t, e[2].Launch(harness.ZabKeeper))
	harness.Await(t, "the refusal of a member that cannot tell what is committed", func() bool {
		return strings.Contains(administratorOf(t, e[2]).try("history", "/h/mode").stderr, "which txns are committed")
	})
	harness.Check(t, e[:2].Start(harness.ZabKeeper, harness.ZabKeeper))
	harness.Check(t, e[2].AwaitServing())
	wantAlice(administratorOf(t, e[2]))

	e[0].Kill()
	e[1].Kill()
	harness.Await(t, "the answer without a quorum", func() bool {
		return strings.Contains(administratorOf(t, e[2]).try("history", "/h/mode").stdout, "No member that answered is serving")
	})
	wantAlice(administratorOf(t, e[2]))
	strangerTo(t, e[2]).isRefused("history", "/h/mode")
}

func testHistoryObeysACLs(t *testing.T, s *harness.Server) {
	bobs := []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "digest", Name: wire.Digest("bob:pw")}}}
	c, stranger, bob := wiretest.Open(t, s.Addr), strangerTo(t, s), operator{t: t, server: s.Addr, auth: "digest:bob:pw"}
	c.Do(t, wire.Auth("digest", "bob:pw"), wire.Create("/key", []byte("hunter2"), 0), wire.Req(wire.OpSetACL, "/key", bobs, -1))
	created := bob.past("/key").Changes[1].Zxid
	wantRefusals := func() {
		for _, args := range [][]string{{"/key"}, {"/key", "--json"}, {"-R", "/"}, {"--after", created, "/key"}} {
			got := stranger.try(append([]string{"history"}, args...)...)
			harness.Equal(t, fmt.Sprint("the status of ", args), got.status, 4)
			harness.WantNotIn(t, got.stdout+got.stderr, "hunter2", "bob")
		}
	}
	wantRefusals()
	c.Do(t, wire.Delete("/key"))
	wantRefusals()
	harness.Equal(t, "what bob sees", bob.past("/key").brief(), []string{"delete hunter2>", "setACL hunter2>hunter2", "create >hunter2"})
	harness.Equal(t, "the status for a znode that never was", stranger.try("history", "/never").status, 3)
	stranger.isRefused("export", "--as-of", created, "/key")
	harness.Await(t, "the audit log", func() bool {
		return strings.Contains(s.Log(), "operation=history\tznode=/key\tresult=failure") && strings.Contains(s.Log(), "operation=export\tznode=/key\tresult=failure")
	})
}

func testHistoryUndoesADelete(t *testing.T, s *harness.Server) {
	requests := []wire.Request{wire.Create("/shop", nil, 0), wire.Create("/shop/queue", []byte("jobs"), 0)}
	for i := range 60 {
		requests = append(requests, wire.Create("/shop/queue/job-", []byte{byte(i)}, wire.Sequential))
	}
	c, admin := wiretest.Open(t, s.Addr), operator{t: t, server: s.Addr + "/shop", auth: harness.AdministratorAuth}
	c.Do(t, requests...)
	sorted := func(export string) []string { return slices.Sorted(strings.SplitSeq(export, "\n")) }
	before := sorted(admin.run("export", "/queue"))
	undo := func(args ...string) {
		t.Helper()
		hint := regexp.MustCompile(`zabkeeper (export .*) \| zabkeeper import -`).FindStringSubmatch(admin.run(append([]string{"history"}, args...)...))
		importer := admin
		importer.stdin = admin.run(strings.Fields(hint[1])...)
		importer.run("import", "-")
		harness.Equal(t, "the subtree", sorted(admin.run("export", "/queue")), before)
	}
	admin.run("delete", "-r", "/queue")
	harness.Equal(t, "the deleted znodes", len(admin.past("-R", "--deleted", "-n", "100", "--since", "1h", "/").Changes), 61)
	undo("/queue")

	keeper := wiretest.Open(t, s.Addr)
	keeper.Do(t, wire.Discover(), wire.RemoveRecursive("/shop/queue", 100))
	undo("-R", "--deleted", "/")
}

func testHistoryKeepsText(t *testing.T, s *harness.Server) {
	const path = "/a\u202e'b $(x)"
	value := "\x1b[2J\n\xff" + strings.Repeat("v", 900_000)
	wiretest.Open(t, s.Addr).Do(t, wire.Auth("digest", "\x1b[31m\n:x"), wire.Create(path, []byte(value), 0), wire.Delete(path))
	admin := administratorOf(t, s)
	table := admin.run("history", "-R", "-n", "2", "/")
	harness.WantNotIn(t, table, "\x1b", "\u202e", "\xff")
	harness.WantIn(t, table, "(900006 bytes)", `$'/a\xe2\x80\xae\x27b\x20\x24\x28x\x29'`)
	if admin.run("history", "--before", admin.past(path).Changes[0].Zxid, path) != value {
		t.Error("the old value is not the one that was deleted")
	}
}

func TestHistoryComesFromTheMemberThatHasMostOfIt(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, historyConfig("snapCount=10"), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	c := wiretest.Open(t, e[0].Addr)
	c.Do(t, wire.Create("/old", []byte("one"), 0), wire.Create("/busy", nil, 0))
	snapshots := func(s *harness.Server) []string {
		found, _ := filepath.Glob(filepath.Join(s.DataDir, "version-2", "snapshot.*"))
		return found
	}
	harness.Await(t, "enough snapshots to purge", func() bool {
		c.Do(t, wire.SetData("/busy", nil))
		return len(snapshots(e[2])) > 7
	})
	c.Do(t, wire.SetData("/old", []byte("two")))
	_, err := e[2].Stop()
	harness.Check(t, err)
	strangerTo(t, e[2]).run("data", "purge", e[2].DataDir)
	harness.Check(t, e[2].Start(harness.ZabKeeper))

	got := strangerTo(t, e[2]).past("/old")
	harness.Equal(t, "the changes", got.brief(), []string{"setData one>two", "create >one"})
	harness.Equal(t, "whether another member has answered", got.Server != e[2].ID, true)

	for _, s := range e[:2] {
		harness.Check(t, os.Remove(harness.Glob(t, s.DataDir, "version-2", "log.*00000001")[0]))
	}
	got = strangerTo(t, e[2]).past("/old")
	harness.Equal(t, "the changes that are left", got.brief(), []string{"setData one>two"})
	harness.WantIn(t, strangerTo(t, e[2]).run("history", "/old"), "reaches only back to 0x")

	for _, s := range e { // Each takes a SNAP, and then has nothing older.
		_, err := s.Stop()
		harness.Check(t, err)
		harness.Wipe(t, s)
		harness.Check(t, s.Start(harness.ZabKeeper))
	}
	harness.WantIn(t, strangerTo(t, e[2]).run("history", "/old"), "No change was found", "reaches only")
	strangerTo(t, e[2]).run("set", "/old", "three")
	harness.Equal(t, "the changes after a SNAP", strangerTo(t, e[2]).past("/old").brief(), []string{"setData two>three"})
}

func TestHistoryOfWhatApacheLogged(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.Apache39, historyConfig("snapCount=6", "preAllocSize=16"))
	changeInEveryWay(t, s)
	c, writes := wiretest.Open(t, s.Addr), []wire.Request{wire.Create("/n", []byte("0"), 0)}
	for i := range 300 { // Apache writes its snapshots meanwhile.
		writes = append(writes, wire.SetData("/n", fmt.Append(nil, i+1)))
	}
	c.Do(t, writes...)
	harness.WantIn(t, administratorOf(t, s).try("history", "/n").stderr, "ZabKeeper member", "data dump")

	_, err := s.Stop()
	harness.Check(t, err)
	harness.Check(t, s.Start(harness.ZabKeeper))
	wantEveryChange(t, strangerTo(t, s))
	changes := strangerTo(t, s).past("/n", "-n", "300").brief()
	harness.Equal(t, "the number of changes", len(changes), 300)
	for i, got := range changes {
		harness.Equal(t, "a change", got, fmt.Sprintf("setData %d>%d", 299-i, 300-i))
	}
	harness.WantIn(t, administratorOf(t, s).run("history", "/h/mode"), "No member has a record")
}
