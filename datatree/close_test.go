package datatree

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// A snapshot whose file name has too low a zxid holds znodes with zxids that are yet to be proposed.
func TestAProposedCloseHidesEphemeralsWhateverTheirCzxid(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.next.Zxid = 100
	l.do(create("/lock", "", proto.Ephemeral))
	l = newLeader(t, decode(t, encode(l.tree.Snapshot()), Options{}))
	l.prepare(closeSession())
	l.next.Session = 2
	equal(t, "setData", l.prepare(setData("/lock", "x")).Failure(), proto.NoNode)
	l.do(create("/lock", "", proto.Ephemeral))
}

// Apache may write a parent to its snapshot before a close, and look for the children after it.
func TestACloseTooLongToListStillMovesThePzxidOfEveryParentInAFuzzySnapshot(t *testing.T) {
	live, fuzzy := newLeader(t, New(Options{})), newLeader(t, New(Options{}))
	parents := []string{"/a", "/b", "/b/c", "/d"}
	for _, parent := range parents {
		live.do(mkdir(parent))
		fuzzy.do(mkdir(parent))
	}
	for i := range 400 {
		live.do(create(fmt.Sprint(parents[i%len(parents)], "/lock-", i), "", proto.Ephemeral))
	}
	live.policy.MaxTxnBytes = 300
	closing := live.prepare(closeSession())
	fuzzy.tree.Apply(closing, &Outcome{})
	live.settle()
	for _, parent := range parents {
		equal(t, "pzxid of "+parent, fuzzy.node(parent).Stat().Pzxid, closing.Zxid)
	}
	equal(t, "ephemerals", live.tree.Counts().Ephemerals, 0)
}

// Apache's snapshot may begin before an ephemeral is changed, and reach its path only after another
// session has created it again.
func TestACloseTooLongToListStillSparesALaterZnodeTheEditsOfAnEphemeral(t *testing.T) {
	const path = "/p/lock-200"
	for _, edit := range []proto.Request{setData(path, "old"), setACL(path, grant(proto.PermRead, "anyone"))} {
		for _, stage := range []string{"proposed", "applied", "loaded"} {
			l := newLeader(t, New(Options{}))
			l.do(mkdir("/p"))
			for i := range 400 {
				l.do(create(fmt.Sprint("/p/lock-", i), "", proto.Ephemeral))
			}
			l.do(setData("/p/lock-300", "x"), remove("/p/lock-300"), create("/p/lock-300", "", proto.Ephemeral))
			edited := l.prepare(edit)
			if stage != "proposed" {
				l.settle()
			}
			if stage == "loaded" {
				l = newLeader(t, decode(t, encode(l.tree.Snapshot()), Options{}))
				l.next.Zxid = edited.Zxid + 1
			}
			l.policy.MaxTxnBytes = 300
			closing := l.prepare(closeSession())
			equal(t, stage+": list", closing.Paths, []string{"/p/lock-0", path})
			l.next.Session++
			created := l.prepare(create(path, "new", proto.Persistent))
			l.settle()

			file := encode(l.tree.Snapshot())
			fuzzy := decode(t, file, Options{})
			for _, x := range []*txn.Txn{edited, closing, created} {
				fuzzy.Apply(x, &Outcome{})
			}
			n, _ := fuzzy.Get(path)
			equal(t, stage+": data", string(n.Data()), "new")
			equal(t, stage+": digest", fuzzy.Digest(), l.tree.Digest())
		}
	}
}

func TestDeletedZnodesAreNotKeptAlive(t *testing.T) {
	const znodes, size = 16, 1 << 20
	l := newLeader(t, New(Options{}))
	before := liveHeap()
	for i := range znodes {
		l.do(create(fmt.Sprintf("/%02d", i), strings.Repeat("x", size), proto.Ephemeral))
	}
	l.do(closeSession())
	if kept := liveHeap() - before; kept > znodes*size/2 {
		t.Errorf("%d bytes are still in use", kept)
	}
	runtime.KeepAlive(l)
}

// This test builds large trees, because the model's are too small for a close to span several pages or
// runs.
func TestLargeClosesAmongProposalsAndSnapshots(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	l := newLeader(t, New(Options{}))
	l.do(mkdir("/a"), mkdir("/a/5"), mkdir("/b"))
	path := func() string {
		return fmt.Sprintf("%s/%d0", []string{"/a", "/a", "/a/5", "/b"}[random.IntN(4)], random.IntN(1500))
	}
	frozen := l.tree.Snapshot()
	for round := range 12 {
		l.wideFrom = []int{1, manyParents}[round/2%2]
		for step := range 2500 {
			l.next.Session = proto.SessionID(1 + random.IntN(5)/4)
			q := create(path(), "x", proto.Ephemeral)
			l.prepare([]proto.Request{q, q, q, remove(q.Path), setData(q.Path, "y"), multi(q, remove(path()))}[random.IntN(6)])
			if step == 2000 || random.IntN(3000) == 0 {
				l.prepare(closeSession())
			}
			for outstanding := random.IntN(30_000); len(l.pending) > outstanding; {
				l.apply()
			}
		}
		equal(t, "digest of the frozen tree", decode(t, encode(frozen), Options{}).Digest(), frozen.Digest)
		frozen = l.tree.Snapshot()
		equal(t, "counts", l.tree.Counts(), decode(t, encode(l.tree.Snapshot()), Options{}).Counts())
	}
	for l.next.Session = 1; l.next.Session <= 2; l.next.Session++ {
		l.prepare(closeSession())
	}
	l.do(remove("/a/5"), remove("/a"), remove("/b"))
	equal(t, "counts", l.tree.Counts(), New(Options{}).Counts())
}

func TestAWideCloseShowsInItsParentsBeforeItIsApplied(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(mkdir("/p"), create("/p/a", "", proto.Ephemeral), create("/p/z", "", proto.Ephemeral))
	for i := range manyParents {
		l.do(mkdir(fmt.Sprint("/p/m", i)), create(fmt.Sprint("/p/m", i, "/lock"), "", proto.Ephemeral))
	}
	l.prepare(closeSession())
	equal(t, "futures", len(l.futures), 0)
	l.next.Session = 2
	equal(t, "a failed multi", l.prepare(multi(remove("/p/m0"), remove("/p"))).Failure(), proto.NotEmpty)
	for i := range manyParents {
		equal(t, "deleting a parent", l.prepare(remove(fmt.Sprint("/p/m", i))).Failure(), proto.OK)
	}
	l.do(remove("/p"))
	equal(t, "counts", l.tree.Counts(), New(Options{}).Counts())
}

func TestDigestsResumeOnceAWideCloseIsAppliedThoughLaterProposalsAreNot(t *testing.T) {
	for applied := 1; applied <= 4; applied++ {
		l := newLeader(t, New(Options{}))
		l.wideFrom = 2
		l.do(mkdir("/a"), create("/a/lock", "", proto.Ephemeral), mkdir("/b"), create("/b/lock", "", proto.Ephemeral))
		equal(t, "the close has a digest", l.prepare(closeSession()).HasDigest, false)
		l.next.Session = 2
		for _, q := range []proto.Request{setData("/a", "x"), remove("/none"), remove("/b"), mkdir("/a/lock")} {
			l.prepare(q)
		}
		for range applied {
			l.apply()
		}
		equal(t, "the next txn has a digest", l.prepare(setData("/a", "y")).HasDigest, true)
		l.settle()
	}
}

func TestChildrenAreCountedAmongDeeperPaths(t *testing.T) {
	paths := []string{"/a", "/p-q/a", "/p/a", "/p/b-c", "/p/b/c/d", "/p/b/c/e", "/p/b/f", "/p/b0", "/p/c/d", "/p/d", "/p/e/f", "/p/e/g", "/p0"}
	equal(t, "sorted", slices.IsSorted(paths), true)
	for parent, want := range map[string]int{"": 2, "/p": 4, "/p/b": 1, "/p/b/c": 2, "/p/e": 2, "/p/a": 0, "/q": 0} {
		equal(t, "children of "+parent, countChildren(paths, parent), want)
	}
}
