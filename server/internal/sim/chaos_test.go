package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is one seeded run: faults, then a healed quorum that must make
// progress, then everyone, who must end up the same.

var paths = []string{"/a", "/b", "/a/c", "/a/d"}

func randomSetup(seed uint64) setup {
	w := &world{random: rand.New(rand.NewPCG(seed, 0))}
	s := setup{
		voters: pick(w, []int{3, 3, 5}), observers: pick(w, []int{0, 0, 1, 2}),
		reconfig: w.chance(0.4), localSessions: w.chance(0.1),
		snapCount:    pick(w, []int64{6, 20, 1000}),
		historyBytes: pick(w, []int{0, 1000, 1 << 20, 1 << 20}),
		windowBytes:  pick(w, []int{200, 1 << 20}),
		backlogBytes: pick(w, []int{4000, 1 << 24, 1 << 24}),
		lastCounter:  pick(w, []uint32{25, 0xfffffffe, 0xfffffffe, 0xfffffffe}),
		maxDelay:     pick(w, []time.Duration{time.Millisecond, 5 * time.Millisecond, 30 * time.Millisecond}),
		snapTime:     pick(w, []time.Duration{0, 0, 0, 0, 0, tick, 2 * initTime}),
		maxDiskTime:  pick(w, []time.Duration{time.Millisecond, 4 * time.Millisecond, 15 * time.Millisecond}),
	}
	if s.reconfig {
		s.spares = w.random.IntN(2)
	}
	if s.spares == 0 {
		s.weighted = w.chance(0.1)
	}
	s.skewedVersion = !s.reconfig && w.chance(0.1)
	if !s.reconfig { // A reconfig may leave no follower to serve the observers.
		s.observerMasters = s.observers > 0 && w.chance(0.4)
	}
	return s
}

func (w *world) chaos() {
	for _, s := range w.servers {
		w.after(w.upTo(50*time.Millisecond), s.start)
	}
	busy := true
	for range 3 {
		w.newClient().work(&busy)
	}
	w.runUntil(initTime, func() bool { return w.ledger.committed.Counter() > 3 })
	for range 4 + w.random.IntN(12) {
		w.burst()
		w.fault()
		w.burst()
		w.run(w.upTo(pick(w, []time.Duration{20 * w.maxDelay, tick, 2 * tick})))
	}
	busy = false

	w.calm()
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
	if leader := w.leader(); hang && leader != nil { // So that one of them may be elected.
		for _, e := range leader.process.sockets.ends {
			e.sever()
		}
	}
	w.demandWrite(slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return down[s.id] }))
	for _, s := range w.servers {
		if s.diskStalled = false; s.process == nil {
			s.start()
		}
	}
	if w.converge(); w.isBeyondHealing() {
		w.reach("the only voter damaged")
	} else if w.chance(0.25) {
		w.demandExpiry()
	}
}

// demandExpiry keeps one client pinging some member. Its session must live on,
// and all the abandoned ones must end.
func (w *world) demandExpiry() {
	c, m := w.newClient(), &w.ledger.model
	members := w.ledger.membership.Servers()
	s, kept := w.server(pick(w, members).ID), proto.SessionID(0)
	for end := w.now + 2*sessionTimeout; w.now < end; w.run(tick) {
		if c.conn == nil {
			c.connect(s)
		} else if c.joined {
			c.do(&call{op: proto.OpPing})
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

// work keeps a client connected, and sending bursts of requests while busy.
func (c *client) work(busy *bool) {
	w := c.world
	switch {
	case !*busy:
		c.disconnect()
		return
	case c.conn == nil || w.now > c.heard+sessionTimeout/2 || c.joined && w.chance(0.03):
		c.connect(pick(w, w.servers))
	case c.joined && len(c.sent) < 8:
		for range 1 + w.random.IntN(4) {
			c.do(c.randomCall())
		}
	}
	pause := tick / 2
	if !c.joined {
		pause = tick / 8
	}
	if c.joined && w.chance(0.01) {
		pause = 2 * sessionTimeout
	}
	w.after(w.upTo(pause), func() { c.work(busy) })
}

// burst puts writes in flight, since a fault between writes breaks little.
func (w *world) burst() {
	for _, c := range w.clients {
		if c.joined && w.chance(0.6) {
			c.do(setData(pick(w, paths), fmt.Sprint(c.name, "-", w.events)))
		}
	}
	w.run(w.upTo(2 * (w.maxDelay + w.maxDiskTime)))
}

// ambush strikes just as some packet of the protocol leaves.
func (w *world) ambush() {
	trigger := pick(w, []peer.Type{
		peer.Proposal, peer.Proposal, peer.Ack, peer.Commit, peer.CommitAndActivate,
		peer.LeaderInfo, peer.AckEpoch, peer.Trunc, peer.NewLeader, peer.NewLeader, peer.UpToDate,
	})
	w.net.onSend = func(r route, p peer.Packet) {
		if p.Type != trigger {
			return
		}
		w.net.onSend = nil
		s := w.server(pick(w, []quorum.ServerID{r.from, r.from, r.to}))
		w.tracef("%v is struck at %s", s, packetName(p.Type))
		// All but one lose sight of it, so that the servers' logs part ways.
		spared := pick(w, w.servers)
		for _, each := range w.servers {
			w.net.blocked[route{s.id, each.id}] = each != spared
		}
		w.after(w.upTo(4*(w.maxDelay+w.maxDiskTime)), func() {
			if !w.calmed && s.process != nil {
				for _, e := range s.process.sockets.ends {
					e.sever()
				}
				w.crash(s)
				w.heal()
			}
		})
	}
}

// rigElection ends the present term, and then tells each server that all have
// voted for one of two candidates, fit or not. An election only nominates, so
// discovery has to keep this safe.
func (w *world) rigElection() {
	w.tracef("the election is rigged")
	w.reach("rigged election")
	candidates := []*server{pick(w, w.servers), pick(w, w.servers)}
	w.burst()
	if leader := w.leader(); leader != nil {
		for _, e := range leader.process.sockets.ends {
			e.sever()
		}
	}
	for _, s := range w.servers {
		w.misleadWhenLooking(s, candidates, w.now+2*syncTime)
	}
}

func (w *world) misleadWhenLooking(s *server, candidates []*server, until time.Duration) {
	switch p := s.process; {
	case w.calmed || w.now > until:
	case p == nil || p.replica == nil || s.status().Role != zab.Looking:
		w.after(w.maxDelay+w.maxDiskTime, func() { w.misleadWhenLooking(s, candidates, until) })
	default:
		vote := peer.Notification{Leader: int64(pick(w, candidates).id), Zxid: math.MaxInt64, PeerEpoch: math.MaxInt32, Round: int64(until / tick * 100)}
		p.Report(func(n *zab.Node) {
			for _, other := range w.servers {
				if other != s {
					n.Notified(other.id, vote)
				}
			}
		})
	}
}

func (c *client) randomCall() *call {
	w := c.world
	path, data := pick(w, paths), fmt.Sprint(c.name, "-", w.events)
	switch n := w.random.IntN(100); {
	case n < 25:
		return setData(path, data)
	case n < 45:
		return create(path, data, pick(w, []proto.CreateMode{proto.Persistent, proto.Ephemeral, proto.Container}))
	case n < 50:
		return create("/s", data, pick(w, []proto.CreateMode{proto.PersistentSequential, proto.EphemeralSequential}))
	case n < 56:
		return remove(path)
	case n < 61:
		return multi(setData(path, data), setData(pick(w, paths), data))
	case n < 88:
		return getData(path, w.chance(0.5))
	case n < 96:
		return syncCall()
	case n < 97:
		return &call{op: proto.OpCloseSession}
	}
	return &call{op: proto.OpPing}
}

func (w *world) leader() *server {
	for _, s := range w.servers {
		if s.status().Role == zab.Leading {
			return s
		}
	}
	return nil
}

// victim prefers the leader, and those that are between two states.
func (w *world) victim() *server {
	syncing := slices.DeleteFunc(slices.Clone(w.servers), func(s *server) bool { return s.status().Role != zab.Syncing })
	switch leader := w.leader(); {
	case len(syncing) > 0 && w.chance(0.5):
		return pick(w, syncing)
	case leader != nil && w.chance(0.5):
		return leader
	}
	return pick(w, w.servers)
}

func (w *world) crash(s *server) {
	if s.process == nil {
		return
	}
	if w.chance(0.5) {
		s.kill()
	} else {
		s.cutPower()
	}
	w.reach("crash")
	w.startLater(s)
}

func (w *world) startLater(s *server) {
	w.after(w.upTo(pick(w, []time.Duration{10 * time.Millisecond, tick, initTime})), func() {
		if s.process == nil && !w.calmed {
			s.start()
		}
	})
}

// restartIfStill holds even once the faults have ended, since a retired process is of no use.
func (w *world) restartIfStill(p *process) {
	if p.process == p {
		p.kill()
		p.start()
	}
}

func (w *world) fault() {
	s, other := w.victim(), pick(w, w.servers)
	p := s.process
	switch n := w.random.IntN(100); {
	case w.chance(0.08):
		w.loseDataIfSafe(s)
	case w.chance(0.05):
		s.failSyncs = 1 + w.random.IntN(6)
	case n < 2:
		s.apachePasswords = !s.apachePasswords
		w.crash(s)
	case n < 8:
		w.crash(s)
	case n < 17:
		w.ambush()
	case n < 20 && w.chance(0.5), n >= 52 && n < 56:
		w.rigElection()
	case n < 20:
		for _, each := range w.servers {
			w.crash(each)
		}
	case n < 38: // In the middle of whatever it stores next, its recovery included.
		calls := w.random.IntN(25)
		s.onFileCall = func(string, string) {
			if calls--; calls < 0 {
				s.onFileCall = nil
				w.after(0, func() { w.crashUnlessCalm(s) })
			}
		}
		if w.chance(0.5) {
			w.crash(w.victim())
		}
	case n < 46:
		w.tracef("%v is cut off", s)
		in, out := w.chance(0.7), w.chance(0.7)
		for _, each := range w.servers {
			w.net.blocked[route{each.id, s.id}], w.net.blocked[route{s.id, each.id}] = in, out
		}
	case n < 52:
		w.tracef("%v cannot reach %v", s, other)
		w.block(s.id, other.id)
	case n < 64:
		w.heal()
	case p == nil || p.replica == nil:
	case n < 72 && len(p.sockets.ends) > 0:
		w.tracef("%v loses a connection", s)
		pick(w, p.sockets.ends).sever()
	case n < 74:
		w.tracef("%v is told to stop", s)
		p.post(func() {
			p.replica.Retire(tick, func() {
				w.reach("retirement")
				w.after(w.upTo(2*w.maxDelay), func() { w.restartIfStill(p) })
			})
		})
	case n < 77:
		p.pause(true)
		w.after(w.upTo(2*syncTime), func() { p.pause(false) })
	case n < 81:
		w.tracef("%v has a stalled disk", s)
		s.diskStalled = true
		w.after(w.upTo(2*syncTime), func() { s.diskStalled = false })
	case n < 85:
		p.disk.Purge(3)
		w.reach("purge")
	case w.reconfig:
		w.randomReconfig()
	default:
		w.checkPowerCut(s)
	}
}

func (w *world) crashUnlessCalm(s *server) {
	if !w.calmed {
		w.crash(s)
	}
}

func (w *world) randomReconfig() {
	c, s := pick(w, w.clients), pick(w, w.servers)
	if !c.joined {
		return
	}
	line := func(s *server) string { return serverLine(s.id, w.chance(0.25)) }
	switch n := w.random.IntN(10); {
	case n < 4:
		c.do(reconfig([]byte(line(s)), nil, nil))
	case n < 7:
		c.do(reconfig(nil, fmt.Append(nil, w.victim().id), nil))
	default:
		lines := []string{serverLine(s.id, false)}
		for _, other := range w.servers {
			if other != s && w.chance(0.6) {
				lines = append(lines, line(other))
			}
		}
		c.do(reconfig(nil, nil, []byte(strings.Join(lines, ","))))
	}
	if w.chance(0.15) {
		w.after(w.upTo(6*w.maxDelay+6*w.maxDiskTime), func() {
			if !w.calmed {
				w.loseDataIfSafe(s)
			}
		})
	}
	if w.chance(0.4) {
		w.ambush()
	} else if w.chance(0.5) {
		w.after(w.upTo(6*w.maxDelay+6*w.maxDiskTime), func() { w.crashUnlessCalm(w.victim()) })
	}
}

// checkPowerCut recovers from a copy of what a power cut would leave now, and
// returns that state.
func (w *world) checkPowerCut(s *server) zab.Snapshot {
	p := &process{server: s, log: zerolog.Nop()}
	_, state, recovered, err := p.recoverFrom(s.files.Crash(w.random), p)
	if err != nil || p.stats.DigestMismatches.Load() > 0 {
		w.failf("invariant 11: %v would not recover its tree from a power cut: %v", s, err)
	}
	w.ledger.checkDisk(s, recovered)
	return state.Snapshot()
}

func (w *world) calm() {
	w.calmed, w.net.onSend = true, nil
	w.heal()
	for _, s := range w.servers {
		s.onFileCall, s.diskStalled, s.failSyncs = nil, false, 0
		if s.process != nil && s.process.paused {
			s.process.pause(false)
		}
	}
	// A reconfig that is on its way would change what a quorum is.
	w.run(20 * (w.maxDelay + w.maxDiskTime))
}

// chooseMinority returns servers that every membership on any disk can do without.
func (w *world) chooseMinority() map[quorum.ServerID]bool {
	down := map[quorum.ServerID]bool{}
	if slices.ContainsFunc(w.servers, (*server).holdsBackReconfig) {
		return down // No disk tells whom it needs.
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

func (s *server) holdsBackReconfig() bool {
	return s.status().Role == zab.Leading && s.process.replica.Node().Reconfiguring() && s.pending == nil
}

// demandWrite has a new client try the servers until a write is acknowledged.
func (w *world) demandWrite(servers []*server) {
	c := w.newClient()
	for tries := 0; c.acknowledged == 0 && !w.isBeyondHealing(); tries++ {
		if tries == 300 {
			w.failf("no progress: a healed quorum acknowledges no write")
		}
		c.connect(pick(w, servers))
		if w.runUntil(tick, func() bool { return c.joined || c.conn == nil }); c.joined {
			k := c.do(create("/s", "", proto.PersistentSequential))
			w.runUntil(syncTime, func() bool { return k.done || k.lost })
		} else {
			w.run(tick / 2)
		}
	}
	c.disconnect()
}

// converge waits until all members serve the same zxid, and then demands that
// their disks hold the same state.
func (w *world) converge() {
	var members []*server
	w.await("every member to catch up", func() bool {
		if members = members[:0]; w.isBeyondHealing() {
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

// describe prints a state, and holds it against the model.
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
