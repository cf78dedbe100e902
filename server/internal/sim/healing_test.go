package sim

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// spoiled returns a copy of a disk with a byte flipped in the first record of
// every log, and in every snapshot.
func spoiled(files *memfs.Disk) *memfs.Disk {
	files = files.Kill()
	names, _ := files.List(dataDir) // A server that has never started has none.
	for _, name := range names {
		if strings.HasPrefix(name, "log.") || strings.HasPrefix(name, "snapshot.") {
			f, err := files.Edit(dataDir + name)
			if err != nil {
				panic(err)
			}
			var b [1]byte
			if _, err = f.ReadAt(b[:], 30); err == nil {
				_, err = f.WriteAt([]byte{^b[0]}, 30)
			}
			if err = errors.Join(err, f.Sync(), f.Close()); err != nil && !errors.Is(err, io.EOF) {
				panic(err)
			}
		}
	}
	return files
}

// damage kills a server and ruins its history, unless it would not notice: no
// server can, for one that never had a txn.
func (w *world) damage(s *server) {
	files := spoiled(s.files)
	p := &process{server: s, log: zerolog.Nop()}
	if _, _, r, err := p.recoverFrom(files.Kill(), p); err != nil || r.History.Last() != -1 {
		return
	}
	w.tracef("%v is damaged", s)
	w.reach("damage")
	s.stop(files, false)
	s.damaged, s.stored.last = true, 0
}

// wipe kills a server and gives it an empty disk. Its membership files are elsewhere.
func (w *world) wipe(s *server) {
	w.tracef("%v is wiped", s)
	w.reach("wipe")
	s.stop(memfs.New(), false)
	s.damaged, s.wiped, s.stored = true, true, record{}
}

// lacksData is true of a server that has never had any, too.
func (s *server) lacksData() bool { return s.damaged || s.stored.current == 0 }

// memberships returns all that are in force anywhere, with or without those that are pending.
func (w *world) memberships(pending bool) []*quorum.Membership {
	all := []*quorum.Membership{w.ledger.membership}
	for _, s := range w.servers {
		if all = append(all, s.active); pending {
			all = append(all, s.proposed, s.pending)
		}
	}
	return slices.DeleteFunc(all, func(m *quorum.Membership) bool { return m == nil })
}

// couldSpare reports whether each quorum would still have a server with its data.
func (w *world) couldSpare(s *server, memberships ...*quorum.Membership) bool {
	return !slices.ContainsFunc(memberships, func(m *quorum.Membership) bool {
		return m.IsQuorum(func(id quorum.ServerID) bool { return w.server(id) == s || w.server(id).lacksData() })
	})
}

// loseDataIfSafe loses no txn's last copy. A pending membership has committed none
// of its own, so damage may strike all of its voters.
func (w *world) loseDataIfSafe(s *server) {
	switch wipe := w.chance(0.5); {
	case wipe && w.couldSpare(s, w.memberships(true)...) && !slices.ContainsFunc(w.servers, (*server).holdsBackReconfig):
		w.wipe(s)
	case !wipe && w.couldSpare(s, w.memberships(false)...):
		w.damage(s)
	}
	w.startLater(s)
}

// isBeyondHealing reports whether such a membership has taken over after all.
func (w *world) isBeyondHealing() bool {
	m := w.ledger.membership
	return m.Version().Counter() != 0 && !w.couldSpare(nil, m)
}

func TestADamagedMemberWaitsForAHealthyQuorum(t *testing.T) {
	tell(t, plain(3), func(w *world) {
		keeper, damaged, stale := w.threeServing()
		c := w.join(keeper)
		w.awaitQuiet(w.servers...)
		stale.kill()
		c.create("/acknowledged")
		keeper.kill()
		w.damage(damaged)

		damaged.start() // These two are a majority, and neither has the write.
		stale.start()
		w.run(3 * initTime)
		w.demand(!slices.ContainsFunc(w.servers, (*server).serves), "a server serves without a healthy quorum")

		w.serve(w.servers...)
		w.await("the member to heal", func() bool { return !damaged.damaged })
		keeper.kill()
		w.serve(damaged, stale)
		w.demand(w.join(damaged).sees("/acknowledged"), "the write is lost")
	})
}

func TestAPowerCutAnywhereInHealingLosesNothing(t *testing.T) {
	atEveryFileCall(t, plain(3), "remove zabkeeper", func(w *world, cut *powerCut) {
		leader, damaged, _ := w.threeServing()
		w.join(leader).create("/a")
		w.awaitQuiet(w.servers...)
		w.damage(damaged)
		cut.aimAt(damaged)
		damaged.start()
		w.await("the member to heal", func() bool { return cut.struck || !damaged.damaged })
		damaged.onFileCall = nil
		w.serve(w.servers...)
		w.await("the member to heal", func() bool { return !damaged.damaged })
		w.converge()
	})
}

// newDamaged returns a subject that had 1:1 and 1:2.
func newDamaged(t *testing.T) *subject {
	t.Helper()
	m := newSubject(t).reconfigurable().having("1:1 1:2")
	m.files = spoiled(m.files)
	m.restart()
	return m
}

func (m *subject) expectVoteWith(zxid string) {
	m.t.Helper()
	m.restart()
	if got := zxidText(m.vote().Zxid); got != zxid {
		m.t.Fatalf("after a restart it votes with %s, want %s", got, zxid)
	}
}

// An Apache leader may still count the ACKs that the member gave for 2:2 and 2:3
// before it lost them, so what is committed is not enough.
func TestADamagedMemberCountsOnlyWithAllThatWasProposed(t *testing.T) {
	rejoin := func(t *testing.T) (*subject, *wire) {
		t.Helper()
		m := newDamaged(t)
		leader := m.discover(2, "ACKEPOCH -1 1")
		leader.saySnap("2:1", "1:1 1:2 2:1").say("PROPOSAL 2:2, NEWLEADER 2:0, UPTODATE").expect("ACK 2:0, ACK 2:0")
		return m, leader
	}
	for name, steps := range map[string]func(*subject, *wire){
		"before a PING":             func(*subject, *wire) {},
		"after a round for a sync":  func(_ *subject, leader *wire) { leader.say("PING -1") },
		"before the last proposal":  func(_ *subject, leader *wire) { leader.say("PING 2:3, COMMIT 2:2") },
		"before that has been kept": func(m *subject, leader *wire) { m.holdDisk(); leader.say("PING 2:3, PROPOSAL 2:3") },
	} {
		t.Run(name, func(t *testing.T) {
			m, leader := rejoin(t)
			steps(m, leader)
			if leader.hangUp(); !m.diskHeld && m.vote().Zxid != -1 {
				t.Error("it votes with what it has")
			}
			m.expectVoteWith("-1")
			m.discover(2, "ACKEPOCH -1 -1")
		})
	}

	m, leader := rejoin(t)
	leader.say("PING 2:3").expect("PING 2:3")
	leader.say("PROPOSAL 2:3").expect("ACK 2:2, ACK 2:3")
	m.expectStored("[1:1 1:2 2:1 2:2 2:3] accepted 2 current 2")
	m.expectVoteWith("2:3")
}

func TestADamagedMemberKeepsItsPromise(t *testing.T) {
	m := newSubject(t).having("1:1 1:2")
	m.discover(5, "ACKEPOCH 1:2 1")
	m.files = spoiled(m.files)
	m.restart()
	m.discover(4, "close")
	m.discover(5, "ACKEPOCH -1 -1")
}

func TestADamagedMemberDoesNotLeadWhenAReconfigNamesIt(t *testing.T) {
	m := newDamaged(t)
	leader := m.discover(2, "ACKEPOCH -1 1")
	m.defineReconfig("2:1", voterLines(1, 2))
	leader.saySnap("1:2", "1:1 1:2").say("NEWLEADER 2:0, UPTODATE, PROPOSAL 2:1, COMMITANDACTIVATE 2:1 1")
	if s := m.node().Status(); s.Role != zab.Looking || !s.Damaged {
		t.Fatalf("its status is %+v", s)
	}
}
