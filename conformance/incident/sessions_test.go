//go:build conformance

package incident

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A holder is one connection of a session, which never reconnects by itself.
type holder struct {
	t           *testing.T
	conn        *wire.Conn
	hello       wire.Hello
	id, address string
}

func newHolder(t *testing.T, s *harness.Server, credentials ...string) holder {
	h := holder{t: t, hello: wire.Hello{Timeout: 40_000}}.resume(s)
	for _, credential := range credentials {
		h.must(wire.Auth("digest", credential))
	}
	return h
}

func (h holder) resume(s *harness.Server) holder {
	h.t.Helper()
	conn, hello, err := wire.Connect(s.Addr, h.hello)
	harness.Check(h.t, err)
	h.t.Cleanup(func() { conn.Close() })
	return holder{h.t, conn, hello, fmt.Sprintf("%#x", hello.Session), conn.LocalAddr().String()}
}

func (h holder) must(requests ...wire.Request) {
	h.t.Helper()
	replies, err := h.conn.Do(requests...)
	harness.Check(h.t, err)
	for _, r := range replies {
		harness.Equal(h.t, r.Op.String(), r.Err, wire.OK)
	}
}

// listed describes the row of a session.
func (o operator) listed(id string) string {
	rows := asJSON[control.SessionList](o, "sessions", "--match", id).Sessions
	if len(rows) != 1 {
		return fmt.Sprint(len(rows), " rows")
	}
	s := rows[0]
	text := fmt.Sprint(s.State, map[bool]string{true: " local"}[s.Local], " ", s.TimeoutMs)
	for _, count := range []*int{s.Ephemerals, s.Watches} {
		if count == nil {
			text += " -"
		} else {
			text += fmt.Sprint(" ", *count)
		}
	}
	if c := s.Client; c != nil {
		text += fmt.Sprint(" ", c.Member, " ", c.Address, " ", strings.Join(c.Identities, ","))
	}
	return strings.TrimSpace(text)
}

func (o operator) expectListed(h holder, want ...any) {
	o.t.Helper()
	harness.Eventually(o.t, "session "+h.id, func() string { return o.listed(h.id) }, strings.TrimSpace(fmt.Sprintln(want...)))
}

func TestAnAdministratorListsAndClosesSessionsThroughAnyMember(t *testing.T) {
	t.Parallel()
	e := harness.PrepareEnsemble(t, 3, administered("audit.enable=true", "localSessionsEnabled=true", "localSessionsUpgradingEnabled=true"))
	for _, s := range e {
		harness.Check(t, s.Configure("log.dir="+s.Dir))
	}
	harness.Check(t, e.Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
	leader, err := e.Leader()
	harness.Check(t, err)
	near, far := e.Without(leader)[0], e.Without(leader)[1]
	admin, stranger := administratorOf(t, near), strangerTo(t, near)
	passLockOn(t, admin, "/through-a-follower", far, leader, near, far)
	passLockOn(t, administratorOf(t, leader), "/through-the-leader", far, leader)

	global, local := newHolder(t, far, "app:secret"), newHolder(t, far, "app:guess")
	global.must(wire.Create("/mine", nil, 1), wire.Exists("/mine", true), wire.GetChildren("/mine", true))
	app := asJSON[control.Standing](operator{t: t, server: near.Addr, auth: "digest:app:secret"}, "whoami").Identities[0]
	impostor := asJSON[control.Standing](operator{t: t, server: far.Addr, auth: "digest:app:guess"}, "whoami").Identities[0]
	harness.Equal(t, "two passwords have the same fingerprint", app == impostor, false)
	admin.expectListed(global, "connected 40000 1 2", far.ID, global.address, app)
	admin.expectListed(local, "connected local 40000 0 0", far.ID, local.address, impostor)
	harness.Equal(t, "the one with most watches", asJSON[control.SessionList](admin, "sessions", "--sort", "watches", "--limit", "1").Sessions[0].Session, global.id)
	harness.WantNotIn(t, admin.run("sessions", "--member", fmt.Sprint(near.ID)), global.id)
	global.conn.Close()
	admin.expectListed(global, "disconnected 40000 1 0", far.ID, global.address, app)
	t.Log("\n" + admin.run("sessions"))

	stranger.isRefused("sessions")
	stranger.isRefused("sessions", "close", global.id)
	stranger.isRefused("sessions", "close", "--dry-run", global.id)
	harness.WantIn(t, admin.run("sessions", "close", "--dry-run", global.id), "Would delete /mine", "Nothing has changed")
	global = global.resume(leader)
	admin.expectListed(global, "connected 40000 1 0", leader.ID, global.address)
	for _, h := range []holder{global, local} {
		t.Log("\n" + admin.run("sessions", "close", fmt.Sprint(h.hello.Session)))
		harness.Equal(t, "after its close", admin.listed(h.id), "0 rows")
		harness.Equal(t, "the session that its client is given", h.resume(far).hello.Session, int64(0))
		harness.WantIn(t, admin.try("sessions", "close", h.id).stderr, "there is no session "+h.id)
	}
	harness.Equal(t, "a malformed id", admin.try("sessions", "close", "0xzz").status, 2)
	for _, result := range []string{"failure", "success"} {
		harness.Await(t, "the audited "+result, func() bool {
			return strings.Contains(harness.ReadFile(t, filepath.Join(near.Dir, "zookeeper_audit.log")),
				"operation=sessionClose\ttarget="+global.id+"\tresult="+result)
		})
	}
}

func TestAnObserverPassesACloseOnAndIsCopied(t *testing.T) {
	t.Parallel()
	n := harness.PrepareNetwork(t, 3, 1, administered())
	harness.Check(t, n.UseObserverMasters())
	harness.Check(t, n.Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
	observer := n.Ensemble[3]
	for _, s := range n.Ensemble {
		h := newHolder(t, s)
		harness.WantIn(t, administratorOf(t, observer).run("sessions", "close", h.id), h.address, "Closed session")
		harness.Equal(t, "the session that its client is given", h.resume(s).hello.Session, int64(0))
	}
	newHolder(t, observer, "watcher:x")
	for _, s := range n.Ensemble {
		awaitRecord(t, s, "digest:watcher")
	}
}

// An observer has no election connection to another observer, nor to a voter that has started after it found its leader.
func TestMembersWithoutAnElectionConnectionCopyEachOther(t *testing.T) {
	t.Parallel()
	n := harness.PrepareNetwork(t, 3, 2, administered())
	late := n.Ensemble[:1]
	harness.Check(t, n.Without(late...).Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
	harness.Check(t, late.Start(harness.ZabKeeper))
	for _, s := range n.Ensemble {
		newHolder(t, s, fmt.Sprint("on", s.ID, ":x"))
	}
	for _, s := range n.Ensemble {
		for _, other := range n.Ensemble {
			awaitRecord(t, s, fmt.Sprint("digest:on", other.ID))
		}
	}
}

func awaitRecord(t *testing.T, s *harness.Server, identity string) {
	t.Helper()
	harness.Await(t, fmt.Sprint("the record of ", identity, " on server ", s.ID), func() bool {
		content, _ := os.ReadFile(recordFile(s))
		return strings.Contains(string(content), identity)
	})
}

func recordFile(s *harness.Server) string {
	return filepath.Join(s.DataDir, "version-2", "zabkeeper.clients.secret")
}

func TestTheRecordOutlivesItsMemberAndEveryCrash(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	h := newHolder(t, e[0], "app:secret")
	h.must(wire.Create("/mine", nil, 1))
	for _, s := range e {
		awaitRecord(t, s, "digest:app")
		info, err := os.Stat(recordFile(s))
		harness.Check(t, err)
		harness.Equal(t, "the file's mode", info.Mode().Perm(), os.FileMode(0o600))
		harness.WantNotIn(t, harness.ReadFile(t, recordFile(s)), "secret", strings.TrimPrefix(wire.Digest("app:secret"), "app:"))
	}
	for _, s := range e {
		s.Kill()
	}
	harness.Check(t, os.WriteFile(recordFile(e[1]), []byte("ZKc1 is all that is left"), 0o600))
	harness.Check(t, e[1:].Start(harness.ZabKeeper, harness.ZabKeeper))
	admin := administratorOf(t, e[1])
	harness.WantIn(t, admin.run("owner", "/mine"), h.address, "digest:app#", "server 1 is down")
	harness.WantIn(t, admin.listed(h.id), "unknown 40000 1 - 1 "+h.address)

	e[2].Kill()
	harness.Await(t, "the loss of the quorum", func() bool {
		srvr, _ := e[1].Word("srvr")
		return strings.Contains(srvr, "not currently serving")
	})
	harness.WantIn(t, admin.run("sessions"), "no quorum")
	harness.WantIn(t, admin.try("sessions", "close", h.id).stderr, "has a leader")
	harness.Check(t, e[2].Start(harness.ZabKeeper))
	harness.Check(t, e[1].AwaitServing())
	harness.WantIn(t, admin.run("sessions", "close", h.id), "Deleted /mine")
}

func TestSessionsBesideApacheAndUnderItsLeadership(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.Apache39, harness.Apache39)
	leader, err := e.Leader()
	harness.Check(t, err)
	if leader == e[0] {
		harness.Check(t, e.CrashLeader(harness.ZabKeeper))
		leader, err = e.Leader()
		harness.Check(t, err)
	}
	follower, admin := e.Without(e[0], leader)[0], administratorOf(t, e[0])
	passLockOn(t, admin, "/lock", follower, leader, e[0], follower)
	harness.WantNoDigestMismatch(t, leader)

	h := newHolder(t, e[0], "app:secret")
	h.must(wire.Create("/mine", nil, 1))
	h.conn.Close()
	h = h.resume(follower)
	admin.expectListed(h, "connected 40000 1 -", follower.ID, h.address)
	t.Log("\n" + admin.run("sessions"))

	e[0].Kill()
	alone := administratorOf(t, leader)
	alone.expectListed(h, "connected 40000 1 -", follower.ID, h.address)
	harness.WantIn(t, alone.run("owner", "/mine"), "owns", h.id, h.address, "only its clients' addresses are known", "server 1 does not answer")
	harness.WantIn(t, alone.try("sessions", "close", h.id).stderr, "name a ZabKeeper member")
	t.Log("\n" + alone.run("sessions"))
}

func TestEachWriteIsPutDownToTheConnectionThatMadeIt(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	first, set := newHolder(t, e[0]), wire.SetData("/a", nil)
	first.must(wire.Create("/a", nil, 0), wire.Auth("digest", "one:x"), set, wire.Auth("digest", "two:x"), set) // These are pipelined.
	second := first.resume(e[1])
	second.must(set, wire.Auth("digest", "three:x"))
	second.must(set, wire.Req(wire.OpCloseSession))
	want := []string{
		"1 " + first.address + " ", "1 " + first.address + " digest:one", "1 " + first.address + " digest:one digest:two",
		"2 " + second.address + " ", "2 " + second.address + " digest:three",
	}
	fingerprint := regexp.MustCompile(`#\w{8}`)
	harness.Eventually(t, "the authors", func() (authors []string) {
		var h control.ZnodeHistory
		_ = json.Unmarshal([]byte(administratorOf(t, e[2]).try("history", "/a", "--json").stdout), &h) // The member may lag.
		slices.SortFunc(h.Changes, func(a, b control.Change) int { return strings.Compare(a.Zxid, b.Zxid) })
		for _, c := range h.Changes {
			if c.Member != nil {
				authors = append(authors, fmt.Sprint(*c.Member, " ", c.Address, " ", fingerprint.ReplaceAllString(strings.Join(c.Identities, " "), "")))
			}
		}
		return authors
	}, want)
}
