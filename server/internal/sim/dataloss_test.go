package sim

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// This file has the faults that destroy a server's data, and decides when a random run can afford
// them.

// corrupted returns a copy of a disk with a byte flipped in the first record of every log, and in
// every snapshot.
func corrupted(files *memfs.Disk) *memfs.Disk {
	files = files.Kill()
	names, _ := files.List(dataDir) // A server that has never started has none.
	for _, name := range names {
		if strings.HasPrefix(name, "log.") || strings.HasPrefix(name, "snapshot.") {
			f, err := files.Edit(dataDir + name)
			if err != nil {
				panic(err)
			}
			var b [1]byte
			_, err = f.ReadAt(b[:], 30)
			if err == nil {
				_, err = f.WriteAt([]byte{^b[0]}, 30)
			}
			err = errors.Join(err, f.Sync(), f.Close())
			if err != nil && !errors.Is(err, io.EOF) {
				panic(err)
			}
		}
	}
	return files
}

// damage kills a server and corrupts its logs and snapshots. It does nothing if the server would
// not detect the damage at its next start, as when the server has never had a txn.
func (w *world) damage(s *server) {
	files := corrupted(s.files)
	p := &process{server: s, log: zerolog.Nop()}
	if _, _, r, err := p.recoverFrom(files.Kill(), p); err != nil || r.History.Last() != -1 {
		return
	}
	w.tracef("%v is damaged", s)
	w.reach("damage")
	s.stop(files, false)
	s.damaged, s.stored.last = true, 0
}

// wipe kills a server and gives it an empty disk. Its membership files survive, because they are on
// another disk.
func (w *world) wipe(s *server) {
	w.tracef("%v is wiped", s)
	w.reach("wipe")
	s.stop(memfs.New(), false)
	s.damaged, s.wiped, s.stored = true, true, durableState{}
}

// lacksData reports whether the server has lost its data, or has never had any.
func (s *server) lacksData() bool { return s.damaged || s.stored.current == 0 }

// memberships returns the memberships that are active on any server. If pending is true, it adds
// those that are only proposed.
func (w *world) memberships(pending bool) []*quorum.Membership {
	all := []*quorum.Membership{w.ledger.membership}
	for _, s := range w.servers {
		all = append(all, s.active)
		if pending {
			all = append(all, s.proposed, s.pending)
		}
	}
	return slices.DeleteFunc(all, func(m *quorum.Membership) bool { return m == nil })
}

// canLoseDataOf reports whether, if s lost its data, every quorum of the given memberships would
// still include a server that has data. With a nil s, it reports whether that is so now.
func (w *world) canLoseDataOf(s *server, memberships ...*quorum.Membership) bool {
	return !slices.ContainsFunc(memberships, func(m *quorum.Membership) bool {
		return m.IsQuorum(func(id quorum.ServerID) bool { return w.server(id) == s || w.server(id).lacksData() })
	})
}

// loseDataIfSafe wipes or damages s, unless that could destroy the last copy of a committed txn.
// For damage, only the active memberships are considered: a pending membership has committed no txn
// of its own, so all of its voters may be damaged.
func (w *world) loseDataIfSafe(s *server) {
	switch wipe := w.chance(0.5); {
	case wipe && w.canLoseDataOf(s, w.memberships(true)...) && !slices.ContainsFunc(w.servers, (*server).hasUnproposedReconfig):
		w.wipe(s)
	case !wipe && w.canLoseDataOf(s, w.memberships(false)...):
		w.damage(s)
	}
	w.startLater(s)
}

// isBeyondHealing reports whether a reconfig has activated a membership in which the servers
// without data are a quorum. loseDataIfSafe allows that to happen. Such an ensemble may rightly
// wait for its operator, so a run does not require progress of it.
func (w *world) isBeyondHealing() bool {
	m := w.ledger.membership
	return m.Version().Counter() != 0 && !w.canLoseDataOf(nil, m)
}
