package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
)

// These scripts replay the known bugs of Apache's that concern a single server's disk.

// Apache carried on after a failed write of a proposal (ZOOKEEPER-4882) or a failed TRUNC
// (ZOOKEEPER-3701). Here each file call fails in turn. The disk must report the error, which stops
// the server, before anything is acknowledged, and a restart must find a history without a gap.
func TestAFailedFileCallStopsAFollowerWithoutAHole(t *testing.T) {
	for _, c := range []struct {
		name      string
		before    string
		step      func(*wire)
		histories []string
	}{
		{"a committed proposal", "DIFF 1:3, NEWLEADER 3:0, UPTODATE",
			func(leader *wire) { leader.say("PROPOSAL 3:1, COMMIT 3:1") }, []string{"[1:1 1:2 1:3]", "[1:1 1:2 1:3 3:1]"}},
		{"a TRUNC", "",
			func(leader *wire) { leader.say("TRUNC 1:2, PROPOSAL 2:1, COMMIT 2:1, NEWLEADER 3:0") },
			[]string{"[1:1 1:2 1:3]", "[1:1 1:2]", "[1:1 1:2 2:1]"}},
		{"a SNAP", "",
			func(leader *wire) { leader.saySnap("2:1", "1:1 1:2 2:1").say("NEWLEADER 3:0") }, []string{"[1:1 1:2 1:3]", "[1:1 1:2 2:1]"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for fails := 1; ; fails++ {
				m := newSubject(t).startWith("1:1 1:2 1:3")
				leader := m.discover(3, "ACKEPOCH 1:3 1")
				if c.before != "" {
					leader.say(c.before).unread = nil
				}
				calls, failed := 0, ""
				m.files.SetHook(func(op, path string) error {
					if changesDisk(op) {
						calls++
						if calls == fails {
							failed = op + " " + path
							return syscall.ENOSPC
						}
					}
					return nil
				})
				m.holdDisk()
				c.step(leader)
				m.releaseDisk()
				if failed == "" {
					if fails < 3 || len(leader.unread) != 1 {
						t.Errorf("a healthy disk makes %d calls, and then the subject sends %v", calls, leader.unread)
					}
					return
				}
				leader.expect("")
				if !errors.Is(m.stopped, syscall.ENOSPC) {
					t.Fatalf("after a failed %s the disk reports %v", failed, m.stopped)
				}
				_, state, r := m.load(m.files.Crash(m.random))
				got := fmt.Sprint(listing(m.decode(state.Snapshot()), ""))
				if i := slices.Index(c.histories, got); i < 0 || c.before == "" && r.CurrentEpoch == 3 && i < len(c.histories)-1 {
					t.Fatalf("after a failed %s a restart finds %s in epoch %d", failed, got, r.CurrentEpoch)
				}
			}
		})
	}
}

// A multi, the end of a session, a create and a change of ACL are applied while a snapshot waits to
// be written. In Apache, such changes left a wrong tree after a restart (ZOOKEEPER-3127, 3144,
// 3145, 3249, 3306 and 4846).
func TestWhatChangesDuringASnapshotIsExactAfterARestart(t *testing.T) {
	m := newSubject(t)
	m.options.Zab.SnapCount = 20
	var history string
	for i := range 20 {
		history += fmt.Sprint(" 1:", i+1)
	}
	ephemeral, readOnly := createOp("/1:2/ephemeral"), []proto.ACL{{Perms: proto.PermRead, ID: openACL[0].ID}}
	ephemeral.Ephemeral = true
	m.ops[zxidOf("1:1")] = txn.Op{Type: txn.CreateSession, Timeout: 4000}
	for i, op := range []txn.Op{
		{Type: txn.Multi, Parts: []txn.Op{createOp("/1:3/a"), createOp("/1:3/a/b"), {Type: txn.Delete, Path: "/1:4"}}},
		ephemeral,
		{Type: txn.CloseSession},
		{Type: txn.SetACL, Path: "/1:5", ACL: proto.AppendACLs(nil, readOnly), Version: 1},
		createOp("/1:4"),
		createOp("/1:4/child"),
	} {
		m.ops[proto.NewZxid(2, uint32(i+1))] = op
	}
	const changes = "2:1 2:2 2:3 2:4 2:5 2:6"
	leader := m.startWith(history).discover(2, "ACKEPOCH 1:20 1").say("DIFF 1:20, NEWLEADER 2:0")
	m.holdDisk()
	leader.say("UPTODATE" + diffPackets(changes))
	m.expectRole(zab.Following, "2:6")
	if len(m.jobs) != 1 {
		t.Fatal("no snapshot is waiting to be written")
	}
	m.releaseDisk()

	_, got, _ := m.load(m.files.Crash(m.random))
	want := replicated.New(m.stateOptions())
	for _, z := range strings.Fields(history + " " + changes) {
		m.check(want.Apply(m.txn(zxidOf(z))))
	}
	if got, want := dumpTree(m.decode(got.Snapshot())), dumpTree(m.decode(want.Snapshot())); got != want {
		t.Errorf("a restart finds\n%s\nwant\n%s", got, want)
	}
	if names, _ := m.files.List("/data/version-2"); !slices.Contains(names, "snapshot.100000014") {
		t.Errorf("the snapshot is not among %v", names)
	}
}

// dumpTree returns a tree's sessions, and the stat and ACL of each znode, as text for comparison.
func dumpTree(tree *datatree.Tree) string {
	text := fmt.Sprintln(tree.Sessions())
	for _, path := range append(listing(tree, ""), "") {
		n, _ := tree.Get("/" + path)
		text += fmt.Sprintln(path, n.Stat(), n.ACL())
	}
	return text
}
