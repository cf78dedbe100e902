package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file has the course of a random run, and the checks at its end.

// randomSetup chooses the settings for a seed. The limits are often tiny, so that a short run
// reaches them.
func randomSetup(seed uint64) setup {
	w := &world{random: rand.New(rand.NewPCG(seed, 0))}
	s := setup{
		voters: pick(w, []int{3, 3, 5}), observers: pick(w, []int{0, 0, 1, 2}),
		reconfig: w.chance(0.4), localSessions: w.chance(0.15),
		snapCount:    pick(w, []int64{6, 20, 1000}),
		historyBytes: pick(w, []int{0, 300, 1000, 1 << 20, 1 << 20}),
		windowBytes:  pick(w, []int{200, 1 << 20}),
		backlogBytes: pick(w, []int{4000, 1 << 24, 1 << 24}),
		lastCounter:  pick(w, []uint32{25, 0xfffffffe, 0xfffffffe, 0xfffffffe}),
		maxDelay:     pick(w, []time.Duration{time.Millisecond, 5 * time.Millisecond, 30 * time.Millisecond}),
		snapTime:     pick(w, []time.Duration{0, 0, 0, 0, 0, tick, 2 * initTime}),
		maxDiskTime:  pick(w, []time.Duration{time.Millisecond, 4 * time.Millisecond, 15 * time.Millisecond}),
	}
	s.heartbeat, s.drift, s.someWithoutHeartbeats = tick/4, true, w.chance(0.15)
	s.keeperClients, s.someWithoutKeeperWrites = seed%3 == 0, seed%9 == 0
	s.catchUpBytes = pick(w, []int{1, 150, 150, 1 << 12})
	if s.reconfig {
		s.spares = w.random.IntN(2)
	}
	if s.spares == 0 {
		s.weighted = w.chance(0.1)
	}
	s.skewedVersion = !s.reconfig && w.chance(0.1)
	// Observer masters are not combined with reconfig, which may leave no follower to serve the
	// observers.
	if !s.reconfig {
		s.observerMasters = s.observers > 0 && w.chance(0.6)
		s.localSessions = s.localSessions || s.observerMasters && w.chance(0.2)
	}
	return s
}

// chaos is the schedule of a random run. It has three phases. First, faults are injected while
// clients work. Then the faults stop, a minority stays down, and the rest must acknowledge a write.
// Last, all servers come back and must reach the same state.
func (w *world) chaos() {
	for _, s := range w.servers {
		s.withoutHeartbeats = w.someWithoutHeartbeats && w.chance(0.4)
		s.withoutKeeperWrites = w.someWithoutKeeperWrites && w.chance(0.4)
		w.after(w.upTo(50*time.Millisecond), s.start)
	}
	busy := true
	for range 3 {
		w.newPingingClient(pick(w, []time.Duration{shortTimeout, shortTimeout, 3 * tick, 5 * tick, sessionTimeout})).work(&busy)
	}
	w.runUntil(initTime, func() bool { return w.ledger.committed.Counter() > 3 })
	gentle := pick(w, []float64{0, 0.2, 0.5, 0.9}) // Among the harsher faults, few holds end in a settlement.
	for range 4 + w.random.IntN(14) {
		w.sendWrites()
		if w.chance(gentle) {
			w.continuityFault()
		} else {
			w.fault()
		}
		w.sendWrites()
		w.run(w.upTo(pick(w, []time.Duration{20 * w.maxDelay, tick, 2 * tick})))
	}
	busy = false

	w.stopFaults()
	down := w.chooseMinority()
	hang := w.chance(0.3)
	for _, s := range w.servers {
		switch {
		case down[s.id] && s.process != nil && hang:
			w.tracef("%v has a disk that hangs", s)
			s.diskStalled = true
		case down[s.id] && s.process != nil:
			s.kill()
		case !down[s.id] && s.process == nil:
			s.start()
		}
	}
	if leader := w.leader(); hang && leader != nil {
		// Force an election, which a server with a hanging disk may win.
		for _, e := range leader.process.sockets.ends {
			e.sever()
		}
	}
	w.requireWrite(slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return down[s.id] }))
	for _, s := range w.servers {
		s.diskStalled = false
		if s.process == nil {
			s.start()
		}
	}
	w.converge()
	if w.isBeyondHealing() {
		w.reach("the only voter damaged")
	} else if w.chance(0.25) {
		w.requireExpiry()
	}
}

// requireExpiry keeps one client pinging a random member. That client's session must stay open, and
// the sessions that the other clients have abandoned must expire.
func (w *world) requireExpiry() {
	c, m := w.newClient(), &w.ledger.model
	members := w.ledger.membership.Servers()
	s, kept := w.server(pick(w, members).ID), proto.SessionID(0)
	for end := w.now + 2*sessionTimeout; w.now < end; w.run(tick) {
		if c.conn == nil {
			c.connect(s)
		} else if c.joined {
			c.do(ping())
			kept = cmp.Or(kept, c.session)
		}
	}
	if kept == 0 || m.closed[kept] {
		w.failf("session %v has expired, or never began, though its client pings %v", kept, s)
	}
	c.disconnect()
	w.await("the abandoned sessions to expire", func() bool { return m.open == 0 })
	w.reach("expiry demanded")
}

// checkPowerCut loads a copy of what a power cut would leave of the server's disk now, has the
// ledger check it, and returns the loaded state. The server itself is not disturbed.
func (w *world) checkPowerCut(s *server) zab.Snapshot {
	p := &process{server: s, log: zerolog.Nop()}
	_, state, recovered, err := p.recoverFrom(s.files.Crash(w.random), p)
	if err != nil || p.stats.DigestMismatches.Load() > 0 {
		w.failf("invariant 11: %v would not recover its tree from a power cut: %v", s, err)
	}
	w.ledger.checkDisk(s, recovered)
	return state.Snapshot()
}

// chooseMinority chooses up to two servers to stay down. The other servers that have their data are
// still a quorum of every membership on any disk.
func (w *world) chooseMinority() map[quorum.ServerID]bool {
	down := map[quorum.ServerID]bool{}
	if slices.ContainsFunc(w.servers, (*server).hasUnproposedReconfig) || w.holdsReconfig() {
		// The new membership is on no disk yet, so any server may be needed for its quorum.
		return down
	}
	for range 2 {
		s := pick(w, w.servers)
		down[s.id] = true
		for _, m := range w.memberships(true) {
			if !m.IsQuorum(func(id quorum.ServerID) bool { return !down[id] && !w.server(id).lacksData() }) {
				delete(down, s.id)
			}
		}
	}
	w.tracef("these stay down: %v", slices.Sorted(maps.Keys(down)))
	return down
}

// holdsReconfig reports whether a server holds a reconfig that it may yet send to a leader.
func (w *world) holdsReconfig() bool {
	for _, named := range w.ledger.requests {
		for _, k := range named.writes {
			if k.op == proto.OpReconfig && k.txn == 0 && !k.conn.gone && !k.conn.process.halted && k.conn.process.holds() {
				return true
			}
		}
	}
	return false
}

// hasUnproposedReconfig reports whether s is a leader that has accepted a reconfig but has not yet
// proposed it.
func (s *server) hasUnproposedReconfig() bool {
	return s.status().Role == zab.Leading && s.process.replica.Node().Reconfiguring() && s.pending == nil
}

// requireWrite has a new client try the given servers until one acknowledges a write, and fails the
// run if none does.
func (w *world) requireWrite(servers []*server) {
	c := w.newClient()
	for tries := 0; c.acknowledged == 0 && !w.isBeyondHealing(); tries++ {
		if tries == 300 {
			w.failf("no progress: a healed quorum acknowledges no write")
		}
		c.connect(pick(w, servers))
		w.runUntil(tick, func() bool { return c.joined || c.conn == nil })
		if c.joined {
			k := c.do(create("/s", "", proto.PersistentSequential))
			w.runUntil(syncTime, func() bool { return k.done || k.lost })
		} else {
			w.run(tick / 2)
		}
	}
	c.disconnect()
}

// converge waits until all members have applied everything that is committed. It then checks that
// the disks of the first member and of a random one hold the same state.
func (w *world) converge() {
	var members []*server
	w.await("every member to catch up", func() bool {
		members = members[:0]
		if w.isBeyondHealing() {
			return true
		}
		for _, m := range w.ledger.membership.Servers() {
			s := w.server(m.ID)
			if status := s.status(); status.Role < zab.Leading || status.Applied != w.ledger.committed ||
				status.Logged != status.Applied || !s.process.idle() || s.damaged {
				return false
			}
			members = append(members, s)
		}
		return true
	})
	if len(members) == 0 {
		return
	}
	first, other := members[0], pick(w, members)
	if a, b := w.describe(w.checkPowerCut(first)), w.describe(w.checkPowerCut(other)); a != b {
		w.failf("invariant 12: %v and %v differ:\n%s\n%s", first, other, a, b)
	}
}

// describe checks a state against the model, and returns its digest and sessions as text for
// comparison.
func (w *world) describe(s zab.Snapshot) string {
	var body bytes.Buffer
	err := s.Encode(&body)
	tree, decodeErr := datatree.Decode(&body, datatree.Options{}, maxRecord)
	if err != nil || decodeErr != nil || s.Zxid != w.ledger.committed {
		w.failf("a disk holds %v, and %v is committed (%v, %v)", s.Zxid, w.ledger.committed, err, decodeErr)
	}
	for path := range w.ledger.model.changes {
		want := w.ledger.model.at(path, s.Zxid)
		if n, ok := tree.Get(path); ok != want.exists || ok && string(n.Data()) != want.data {
			w.failf("a committed write is lost: %s should be %+v", path, want)
		}
	}
	return fmt.Sprint(tree.Digest(), tree.Sessions())
}
