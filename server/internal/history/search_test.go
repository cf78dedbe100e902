package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func TestATightenedACLHidesOlderValues(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "secret", open), setACL("/a", alices, 1))
	w.snapshot(w.last)
	w.do(set("/a", "public"), setACL("/a", open, 2), set("/a", "later"), remove("/a"))
	w.want(other, "/a", "/a later>, /a public>later, withheld, beginning")
	w.want(alice, "/a", "/a later>, /a public>later, /a public>public, /a secret>public, /a secret>secret, /a >secret, beginning")
}

func TestAnACLThatIsNotLoggedYetHidesThemToo(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "secret", open), setACL("/a", alices, 1))
	w.last--
	w.want(other, "/a", "withheld, beginning")
}

func TestAStrangerLearnsNoNameThatItCouldNotList(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "", open), create("/a/dir", "", alices), create("/a/dir/closed", "x", alices), create("/a/dir/token", "y", open))
	w.do(remove("/a/dir/closed"), remove("/a/dir/token"), remove("/a/dir"))
	w.want(other, "/a/dir/closed", "beginning")
	w.want(other, "/a/dir/never", "beginning")
	w.want(other, "/a/dir/token", "/a/dir/token y>, /a/dir/token >y, beginning")
	w.want(other, "/a/", "/a >, withheld, beginning")
}

func TestDigestsNeedTheAdminPermissionThenAndNow(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "", readable))
	want := func(id proto.ID, digest string) {
		t.Helper()
		changes := w.search(id, control.HistoryQuery{Path: "/a"}).Changes
		if got := string(changes[len(changes)-1].After.ACL[0].ID); got != digest {
			t.Errorf("%v sees %s", id, got)
		}
	}
	want(other, "alice:x")
	want(alice, "alice:hash")
	w.do(setACL("/a", open, 1))
	want(other, "alice:x")
	w.do(remove("/a"))
	want(alice, "alice:x")
	want(super, "alice:hash")
}

// ZooKeeper 3.5 does not say how far a snapshot reaches, and a setACL leaves no zxid in a Stat.
func TestALaterACLInASnapshotOpensNoEarlierValue(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "secret", alices), set("/a", "public"), setACL("/a", open, 1))
	w.last = 2
	w.snapshot(1)
	w.last = 3
	w.want(other, "/a", "withheld, beginning")
}

func TestWithoutASnapshotOlderValuesAreUnknown(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "1", open))
	w.snapshot(w.last)
	w.do(set("/a", "2"), set("/a", "3"))
	w.snapshot(w.last)
	w.do(set("/a", "4"))
	w.remove("snapshot.0", "log.1")
	w.want(other, "/a", "/a 3>4, /a 2>3, /a 1>2, files")
	w.remove("snapshot.1")
	if h := w.want(super, "/a", "/a 3>4, /a 2>3, /a ?>2, files"); h.From.Zxid != "0x2" || len(h.Notes) != 1 {
		t.Errorf("%+v", h)
	}
	w.want(other, "/a", "/a 3>4, files")
	if _, err := w.files().Export(control.ExportQuery{Path: "/a", AsOf: control.Point{Zxid: "0x2"}}, w.last, nil); err == nil {
		t.Error("an export has no snapshot to start from")
	}
}

func TestATailThatMayBeTruncatedIsLeftOut(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "1", open))
	w.log(1, set("/a", "proposed"))
	w.last--
	w.want(super, "/a", "/a >1, beginning")
}

// Apache keeps its old logs when it takes a SNAP.
func TestLogsFromBeforeASnapCountOnlyIfTheyLeadToIt(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*world)
		want   string
	}{
		"they do":                  {func(*world) {}, "/a 1>2, /a >1, beginning"},
		"they were not committed":  {func(w *world) { w.log(1, set("/a", "lost")) }, "/a 1>2, files"},
		"they lack the last write": {func(w *world) { w.check(w.store.Roll()); w.do(set("/a", "1")); w.remove("log.2") }, "/a 1>2, files"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.do(create("/a", "1", open))
			c.before(w)
			w.last = proto.NewZxid(2, 0)
			w.snapshot(w.last)
			w.do(set("/a", "2"))
			w.want(super, "/a", c.want)
		})
	}
}

// Files go at each file operation of a search in turn, as a purge or a SNAP deletes them.
func TestFilesThatGoDuringASearchMakeNoAnswerWrong(t *testing.T) {
	const whole = "/a 3>4, /a 2>3, /a 1>2, /a >1"
	for _, gone := range [][]string{{"snapshot.0", "log.1"}, {"snapshot.2"}, {"log.3"}, {"snapshot.3", "snapshot.2", "snapshot.0", "log.1", "log.3", "log.4"}} {
		for step, fired := 0, true; fired; step++ {
			w := newWorld(t)
			w.do(create("/a", "1", open), set("/a", "2"))
			w.snapshot(w.last)
			w.do(set("/a", "3"))
			w.snapshot(w.last)
			w.do(set("/a", "4"))
			left := step
			fired = false
			w.disk.SetHook(func(string, string) error {
				if left--; left == -1 {
					fired = true
					w.remove(gone...)
				}
				return nil
			})
			h, err := w.try(alice, control.HistoryQuery{Path: "/a"}, 1<<20)
			got := brief(h)
			switch shown, short := strings.CutSuffix(got, "files"); {
			case err != nil && len(gone) > 2 && strings.Contains(err.Error(), "try again"):
			case err == nil && (got == whole+", beginning" || short && strings.HasPrefix(whole+", ", shown)):
			default:
				t.Fatalf("%v gone at step %d: %s, %v", gone, step, got, err)
			}
		}
	}
}

func TestASearchOpensNoOlderFileThanItNeeds(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "1", open))
	w.snapshot(w.last)
	w.do(set("/a", "2"), set("/a", "3"), set("/a", "4"))
	w.disk.SetHook(func(_, path string) error {
		if strings.HasSuffix(path, "snapshot.0") || strings.HasSuffix(path, "log.1") {
			t.Errorf("%s is used", path)
		}
		return nil
	})
	for want, q := range map[string]control.HistoryQuery{
		"/a 3>4, more, asked":   {Limit: 1},
		"/a 3>4, /a 2>3, asked": {Since: control.Point{Time: time.UnixMilli(3000)}},
		"/a 1>2, asked":         {Since: control.Point{Zxid: "0x2"}, Until: control.Point{Zxid: "0x2"}},
	} {
		q.Path = "/a"
		if got := brief(w.search(super, q)); got != want {
			t.Errorf("%+v: %s", q, got)
		}
	}
}

func TestAnAnswerIsBoundedButHasTheNewestChange(t *testing.T) {
	w := newWorld(t)
	w.do(create("/a", "", open))
	for i := range 10 {
		w.do(set("/a", strings.Repeat(fmt.Sprint(i), 10_000)))
	}
	for maxBytes, want := range map[int]int{1: 1, 50_000: 2} {
		h, err := w.try(super, control.HistoryQuery{Path: "/a"}, maxBytes)
		if err != nil || len(h.Changes) != want || !h.More || len(h.Changes[0].Before.Data) != 10_000 || h.Changes[0].After.Data[0] != '9' {
			t.Errorf("in %d bytes: %d changes, %v", maxBytes, len(h.Changes), err)
		}
	}
	if n := w.search(super, control.HistoryQuery{Path: "/a", MaxData: 3}).Changes[0].Before; string(n.Data) != "888" || n.DataLength != 10_000 {
		t.Errorf("%+v", n)
	}
}

func TestTheKindOfAReapedZnodeComesFromASnapshot(t *testing.T) {
	w := newWorld(t)
	w.do(txn.Op{Type: txn.CreateContainer, Path: "/c", ACL: open}, txn.Op{Type: txn.CreateTTL, Path: "/t", ACL: open, TTL: 5})
	w.snapshot(w.last)
	w.do(txn.Op{Type: txn.DeleteContainer, Path: "/c"}, txn.Op{Type: txn.DeleteContainer, Path: "/t"})
	h := w.search(other, control.HistoryQuery{Path: "/", Recursive: true, Deletes: true})
	if len(h.Changes) != 2 || h.Changes[0].Cause != control.CauseTTL || h.Changes[1].Cause != control.CauseContainer || h.Changes[0].Session != "" {
		t.Errorf("%+v", h)
	}
}

func TestBadQueriesAreRefused(t *testing.T) {
	for _, q := range []control.HistoryQuery{
		{}, {Path: "a"}, {Path: "/a/"}, {Path: "/a/../b"}, {Path: "/", Limit: -1}, {Path: "/", Limit: control.MaxChanges + 1},
		{Path: "/", MaxData: -1}, {Path: "/", Since: control.Point{Zxid: "12"}}, {Path: "/", Until: control.Point{Zxid: "0xffffffffffffffff"}},
	} {
		if _, err := Parse(q); err == nil {
			t.Errorf("%+v is taken", q)
		}
	}
}
