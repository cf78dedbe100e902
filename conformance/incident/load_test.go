//go:build conformance

package incident

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A loader is a session that makes load.
type loader struct {
	*wire.Conn
	t  *testing.T
	id string
}

func newLoader(t *testing.T, s *harness.Server, credentials ...string) loader {
	t.Helper()
	conn, hello, err := wire.Connect(s.Addr, wire.Hello{Timeout: 40_000, Password: make([]byte, 16)})
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	l := loader{conn, t, fmt.Sprintf("%#x", uint64(hello.Session))}
	for _, credential := range credentials {
		l.send(wire.Auth("digest", credential))
	}
	return l
}

func (l loader) send(requests ...wire.Request) {
	l.t.Helper()
	for some := range slices.Chunk(requests, 500) {
		_, err := l.Do(some...)
		harness.Check(l.t, err)
	}
}

func (l loader) repeat(n int, request func(i int) wire.Request) {
	l.t.Helper()
	requests := make([]wire.Request, n)
	for i := range requests {
		requests[i] = request(i)
	}
	l.send(requests...)
}

func (l loader) catchUp() { l.send(wire.Req(wire.OpSync, "/")) }
func (l loader) leave()   { l.send(wire.Req(wire.OpCloseSession)) }

const (
	ephemeralFlag, sequentialFlag = 1, 2
	recursiveMode                 = 1
)

func createFor(credential, path string) wire.Request {
	return wire.Req(wire.OpCreate, path, []byte("data"), []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "digest", Name: wire.Digest(credential)}}}, 0)
}

// topSample is a line of `top --json`.
type topSample struct {
	control.Load
	Apache *struct {
		Members []struct {
			Address string
			Packets *float64
		}
		Sessions []struct{ Session, Address string }
	}
}

// wholeTop asks for the longest window, so that a slow machine changes nothing.
func wholeTop(o operator, args ...string) topSample {
	o.t.Helper()
	return asJSON[topSample](o, append([]string{"top", "--window", "5m", "--interval", "200ms", "--limit", "100"}, args...)...)
}

// counted has the numbers of requests for which the rates of wholeTop stand.
type counted struct{ Reads, Writes, Refused, Events, Opened int }

func countsOf(r control.Rates) counted {
	n := func(rate float64) int { return int(math.Round(rate * 300)) }
	return counted{n(r.Reads), n(r.Writes), n(r.Refused), n(r.Events), n(r.Opened)}
}

func (s topSample) byPath() map[string]counted {
	all := map[string]counted{}
	for _, p := range s.Paths {
		all[p.Path] = countsOf(p.Rates)
	}
	return all
}

func (s topSample) session(t *testing.T, l loader) control.SessionLoad {
	t.Helper()
	i := slices.IndexFunc(s.Sessions, func(row control.SessionLoad) bool { return row.Session == l.id })
	if i < 0 {
		t.Fatalf("session %s is not among %+v", l.id, s.Sessions)
	}
	return s.Sessions[i]
}

// usageSample is the output of `du --json`.
type usageSample struct {
	control.Usage
	WatchesKnown bool `json:"watches_known"`
}

func TestTopAndDuCoverTheWholeEnsemble(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.ZabKeeper, harness.Apache39)
	t.Run("top", func(t *testing.T) { testTop(t, e) })
	t.Run("du", func(t *testing.T) { testDu(t, e) })
}

func testTop(t *testing.T, e harness.Ensemble) {
	admin, stranger := administratorOf(t, e[0]), strangerTo(t, e[1])
	owner, reader, writer := newLoader(t, e[0], "owner:pw"), newLoader(t, e[1], "reader:pw"), newLoader(t, e[2])
	for _, path := range []string{"/t", "/t/queue", "/t/hot", "/t/jobs"} {
		owner.send(wire.Create(path, nil, 0))
	}
	owner.send(createFor("owner:pw", "/t/secret"), wire.Create("/t/secret/name", nil, 0))
	reader.catchUp()
	reader.send(wire.Req(wire.OpAddWatch, "/t/queue", recursiveMode))
	reader.repeat(200, func(int) wire.Request { return wire.GetData("/t/hot", false) })
	reader.repeat(15, func(int) wire.Request { return wire.Multi(wire.SetData("/t/jobs", nil), wire.Delete("/t/hot/missing")) })
	owner.repeat(50, func(int) wire.Request { return wire.GetData("/t/secret/name", false) })
	writer.repeat(150, func(int) wire.Request { return wire.Create("/t/queue/item-", nil, sequentialFlag) })
	writer.repeat(5, func(int) wire.Request { return wire.Create("/t", nil, 0) })
	writer.leave()
	for range 30 {
		runaway := newLoader(t, e[1], "run\x1b[2Jaway:pw")
		runaway.send(wire.Multi(wire.SetData("/t/jobs", nil), wire.SetData("/t/jobs", nil)))
		runaway.leave()
	}
	owner.catchUp()
	reader.catchUp()

	all := wholeTop(admin)
	harness.Equal(t, "exact", all.Exact, true)
	harness.Equal(t, "the writes", countsOf(all.Total).Writes, 6+150+60)
	harness.Equal(t, "the refusals", countsOf(all.Total).Refused, 15+5)
	for i, want := range []int{6, 60, 150} {
		harness.Equal(t, fmt.Sprint("the writes through member ", i+1), countsOf(all.Members[i].Rates).Writes, want)
	}
	paths := all.byPath()
	harness.Equal(t, "the parent of sequential znodes", paths["/t/queue"], counted{Reads: 1, Writes: 151, Events: 150})
	harness.Equal(t, "the hot znode", paths["/t/hot"], counted{Reads: 200, Writes: 1})
	harness.Equal(t, "the part that failed", paths["/t/hot/missing"], counted{Refused: 15})
	harness.Equal(t, "the protected znode", paths["/t/secret/name"], counted{Reads: 50, Writes: 1})
	left := all.session(t, writer)
	harness.Equal(t, "Apache's client", []any{countsOf(left.Rates), left.Member, left.Ended}, []any{counted{Writes: 150, Refused: 5, Opened: 1}, int64(3), true})
	busy := all.session(t, reader)
	harness.Equal(t, "the reader", []any{busy.Member, busy.Ended, busy.Address}, []any{int64(2), false, reader.LocalAddr().String()})
	harness.WantIn(t, busy.Identities[0], "digest:reader")
	i := slices.IndexFunc(all.Clients, func(c control.ClientLoad) bool { return strings.Contains(strings.Join(c.Identities, " "), "away") })
	if i < 0 {
		t.Fatalf("the runaway is not among %+v", all.Clients)
	}
	harness.Equal(t, "the runaway", []any{all.Clients[i].Host, countsOf(all.Clients[i].Rates)}, []any{"127.0.0.1", counted{Writes: 60, Opened: 30}})
	harness.Equal(t, "the unseen", all.Unseen, []control.Unseen{{ID: 3, Reason: "is Apache or an earlier release", Lacks: true}})
	harness.Equal(t, "whose packets are counted", all.Apache.Members[0].Address, e[2].Addr)

	table := admin.run("top", "--window", "5m", "--interval", "200ms")
	harness.WantIn(t, table, "/t/queue and below", writer.id+" ended", "Not seen: server 3 is Apache", `\x1b[2Jaway`)
	harness.WantNotIn(t, table, "\x1b")

	harness.Eventually(t, "the client that has left, once it is out of the window", func() bool {
		earlier := asJSON[topSample](admin, "top", "/t", "--window", "1s").Earlier
		return slices.ContainsFunc(earlier, func(s control.SessionLoad) bool { return s.Session == writer.id && s.Ended })
	}, true)

	seen := stranger.run("top", "/t", "--window", "5m", "--json")
	harness.WantNotIn(t, seen, "secret", "missing", "127.0.0.1", "digest:")
	harness.Equal(t, "what a stranger sees of the protected znodes", wholeTop(stranger, "/t").byPath()["/t"], counted{Reads: 50, Writes: 3})
	harness.Equal(t, "the status for a protected subtree", stranger.try("top", "/t/secret").status, 4)

	rooted := admin
	rooted.server += "/t"
	harness.Equal(t, "the first path by events under a chroot", wholeTop(rooted, "--sort", "events").Paths[0].Path, "/queue")
	harness.Equal(t, "the load at one level", wholeTop(admin, "/t", "--depth", "1").byPath()["/t/secret"], counted{Reads: 50, Writes: 2})
	harness.Equal(t, "the samples", strings.Count(admin.run("top", "/t", "--json", "--count", "3", "--interval", "100ms"), "\n"), 3)
}

func testDu(t *testing.T, e harness.Ensemble) {
	admin, stranger := administratorOf(t, e[0]), strangerTo(t, e[0])
	owner, watcher := newLoader(t, e[0], "owner:pw"), newLoader(t, e[1])
	owner.send(wire.Create("/d", nil, 0), wire.Create("/d/big", make([]byte, 5000), 0), wire.Create("/d/live", nil, 0), createFor("owner:pw", "/d/secret"))
	owner.repeat(30, func(i int) wire.Request { return wire.Create(fmt.Sprintf("/d/live/%02d", i), nil, ephemeralFlag) })
	owner.send(wire.GetChildren("/d/live", true), wire.GetData("/d/secret", true))
	watcher.catchUp()
	watcher.repeat(30, func(i int) wire.Request { return wire.GetData(fmt.Sprintf("/d/live/%02d", i), true) })
	watcher.repeat(100, func(i int) wire.Request { return wire.Exists(fmt.Sprint("/d/missing/", i), true) })

	whole := control.SubtreeUsage{Path: "/d", Znodes: 34, Bytes: 2 + 5006 + 307 + 13, Ephemerals: 30, Watches: 132}
	live := control.SubtreeUsage{Path: "/d/live", Znodes: 31, Bytes: 307, Ephemerals: 30, Watches: 31}
	big := control.SubtreeUsage{Path: "/d/big", Znodes: 1, Bytes: 5006}
	secret := control.SubtreeUsage{Path: "/d/secret", Znodes: 1, Bytes: 13, Watches: 1}
	u := asJSON[usageSample](admin, "du", "/d", "--depth", "1")
	harness.Equal(t, "the subtrees", u.Subtrees, []control.SubtreeUsage{whole, big, live, secret})
	harness.WantIn(t, u.Sessions[1].Identities[0], "digest:owner")
	u.Sessions[0].Identities, u.Sessions[1].Identities = nil, nil
	harness.Equal(t, "the sessions", u.Sessions, []control.SessionUsage{
		{Session: watcher.id, Member: 2, Address: watcher.LocalAddr().String(), Watches: 130},
		{Session: owner.id, Member: 1, Address: owner.LocalAddr().String(), Ephemerals: 30, Watches: 2},
	})
	harness.Equal(t, "the most watched", asJSON[usageSample](admin, "du", "/d", "--sort", "watches", "-n", "3").Subtrees,
		[]control.SubtreeUsage{whole, {Path: "/d/missing", Watches: 100}, live})
	harness.WantIn(t, admin.run("du"), "/d/big", watcher.id, "Not seen: server 3 is Apache")

	harness.Equal(t, "what a stranger sees", asJSON[usageSample](stranger, "du", "/d", "--depth", "1").Subtrees, []control.SubtreeUsage{whole, big, live})
	harness.WantNotIn(t, stranger.run("du", "/d", "--sort", "watches", "--json"), "secret", "missing", "127.0.0.1", "digest:")
	harness.Equal(t, "the status for a protected subtree", stranger.try("du", "/d/secret").status, 4)
	harness.Equal(t, "the status for a missing one", stranger.try("du", "/d/missing").status, 3)

	rooted := admin
	rooted.server += "/d"
	live.Path = "/live"
	harness.Equal(t, "under a chroot", asJSON[usageSample](rooted, "du", "/live", "--depth", "0").Subtrees, []control.SubtreeUsage{live})
}

func TestDuAgreesWithDataDuOnBothServers(t *testing.T) {
	t.Parallel()
	for _, kind := range []harness.Kind{harness.ZabKeeper, harness.Apache39} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := harness.Serve(t, kind, administered())
			admin, l := administratorOf(t, s), newLoader(t, s)
			for _, parent := range []string{"/a", "/a/b", "/a/b/c", "/a/b/c/d", "/é x"} {
				l.send(wire.Create(parent, nil, 0))
				l.repeat(300, func(i int) wire.Request {
					return wire.Create(fmt.Sprint(parent, "/", i), make([]byte, i*7%500), i%2*ephemeralFlag)
				})
			}
			l.send(createFor("owner:pw", "/a/secret"))
			u := asJSON[usageSample](admin, "du")
			harness.Equal(t, "the ephemerals", []int64{u.Subtrees[0].Ephemerals, u.Sessions[0].Ephemerals}, []int64{750, 750})
			harness.Equal(t, "whether watches are known", u.WatchesKnown, kind == harness.ZabKeeper)
			for i := range u.Subtrees {
				u.Subtrees[i].Ephemerals = 0
			}
			harness.Equal(t, "the subtrees", u.Subtrees, asJSON[[]control.SubtreeUsage](admin, "data", "du", s.DataDir, "--ignore-digest"))
			if kind == harness.ZabKeeper {
				harness.Equal(t, "the busiest session", wholeTop(admin).Sessions[0].Session, l.id)
				return
			}
			harness.WantIn(t, admin.run("du", "/a/b/c/d"), "Not seen: watches")
			partial := strangerTo(t, s).try("du", "/a")
			harness.Equal(t, "the status of a partial walk", partial.status, 4)
			harness.WantIn(t, partial.stdout+partial.stderr, "/a/b/c", "/a/secret")
			testTopOnApache(t, admin, l)
		})
	}
}

func testTopOnApache(t *testing.T, admin operator, l loader) {
	done, stopped := make(chan struct{}), make(chan error)
	go func() {
		for {
			select {
			case <-done:
				stopped <- nil
				return
			default:
				if _, err := l.Do(wire.GetData("/a", false)); err != nil {
					stopped <- err
					return
				}
			}
		}
	}()
	defer func() {
		close(done)
		harness.Check(t, <-stopped)
	}()
	harness.Await(t, "the busy session", func() bool {
		table := admin.run("top", "--interval", "200ms")
		harness.WantIn(t, table, "Not seen: paths")
		return strings.Contains(table, l.id) && strings.Contains(table, l.LocalAddr().String())
	})
}
