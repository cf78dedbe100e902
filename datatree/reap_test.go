package datatree

import (
	"fmt"
	"math"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

func at(now int64) Age { return func(mtime int64) int64 { return now - mtime } }

// overdue makes a whole scan.
func (l *leader) overdue(age Age, maxNeverUsed int64) []string {
	all, next := l.Overdue("", age, maxNeverUsed)
	for next != "" {
		var more []string
		more, next = l.Overdue(next, age, maxNeverUsed)
		all = append(all, more...)
	}
	return all
}

func (l *leader) reapAt(now int64, path string) bool {
	l.next.Time = now
	encoded := l.Reap(l.next, path, at(now), 0)
	if encoded != nil {
		equal(l.t, "type", l.propose(encoded).Type, txn.DeleteContainer)
		l.settle()
	}
	return encoded != nil
}

func TestContainersGoOneLevelAtATime(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(create("/unused", "", proto.Container), create("/c", "", proto.Container), create("/c/c", "", proto.Container), mkdir("/c/c/x"))
	equal(t, "shown owner", l.node("/c").Stat().EphemeralOwner, 0)
	equal(t, "with children", l.overdue(at(1000), 0), nil)
	l.do(remove("/c/c/x"))
	for _, path := range []string{"/c/c", "/c"} {
		equal(t, "overdue", l.overdue(at(1000), 0), []string{path})
		equal(t, "reaped", l.reapAt(1000, path), true)
	}
	equal(t, "at maxNeverUsed", l.overdue(at(1000), 1000), nil)
	equal(t, "after maxNeverUsed", l.overdue(at(1001), 1000), []string{"/unused"})
}

func TestOnlySetDataRenewsATTL(t *testing.T) {
	l := newLeader(t, New(extended))
	l.do(createTTL("/renewed", 100), createTTL("/parent", 100), mkdir("/parent/x"))
	equal(t, "shown owner", l.node("/parent").Stat().EphemeralOwner, 0)
	equal(t, "at the ttl", l.overdue(at(100), 0), nil)
	equal(t, "after it", l.overdue(at(101), 0), []string{"/renewed"})
	l.next.Time = 101
	l.do(setData("/renewed", ""), remove("/parent/x"))
	equal(t, "after the writes", l.overdue(at(201), 0), []string{"/parent"})
	equal(t, "later", l.overdue(at(202), 0), []string{"/parent", "/renewed"})
}

func TestReapSparesWhatAProposalUses(t *testing.T) {
	for _, q := range []proto.Request{mkdir("/t/x"), setData("/t", ""), remove("/t"), multi(remove("/t"), mkdir("/t"))} {
		l := newLeader(t, New(extended))
		l.do(createTTL("/t", 1))
		l.next.Time = 10
		equal(t, "overdue", l.overdue(at(10), 0), []string{"/t"})
		l.prepare(q)
		equal(t, "reaped", l.reapAt(10, "/t"), false)
	}
}

func TestStoredOwnersAreReadByTheOptions(t *testing.T) {
	const form353, form = math.MinInt64 + 100, -1<<56 + 100
	m := newModel()
	m.nodes["/353"] = modelNode{acl: grant(proto.PermAll, "anyone"), storedOwner: form353}
	m.nodes["/ttl"] = modelNode{acl: grant(proto.PermAll, "anyone"), storedOwner: form}
	for _, c := range []struct {
		options Options
		overdue []string
		owners  [2]proto.SessionID
	}{
		{Options{}, nil, [2]proto.SessionID{form353, form}},
		{extended, []string{"/ttl"}, [2]proto.SessionID{form353, 0}},
		{Options{ExtendedTypes: true, Emulate353: true}, []string{"/353", "/ttl"}, [2]proto.SessionID{}},
	} {
		l := newLeader(t, decode(t, exactFile(m), c.options))
		equal(t, "at the ttl", l.overdue(at(100), 0), nil)
		equal(t, "after it", l.overdue(at(101), 0), c.overdue)
		equal(t, "owners", [2]proto.SessionID{l.node("/353").Stat().EphemeralOwner, l.node("/ttl").Stat().EphemeralOwner}, c.owners)
		equal(t, "digest", l.tree.Digest(), m.digest())
	}
}

func TestALargeScanGoesInStepsAndMissesNothing(t *testing.T) {
	l := newLeader(t, New(extended))
	var want []string
	for i := range 2*scanStep + 1 {
		want = append(want, fmt.Sprintf("/%04d", i))
		l.do(createTTL(want[i], 1))
	}
	first, next := l.Overdue("", at(10), 0)
	equal(t, "the first step", first, want[:scanStep])
	equal(t, "where it stops", next, want[scanStep])
	equal(t, "all steps", l.overdue(at(10), 0), want)
}

func TestContainersAreOverdueAfterAWideCloseThatNoWriteFollows(t *testing.T) {
	l := newLeader(t, New(Options{}))
	for i := range manyParents {
		l.do(create(fmt.Sprint("/c", i), "", proto.Container))
	}
	for i := range manyParents {
		l.prepare(create(fmt.Sprint("/c", i, "/lock"), "", proto.Ephemeral))
	}
	l.do(closeSession())
	equal(t, "overdue", len(l.overdue(at(0), 0)), manyParents)
}
