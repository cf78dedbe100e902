package sim

import (
	"io"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file has the steps from which schedules are written.

// tell plays a schedule, with a few seeds for its timing.
func tell(t *testing.T, s setup, schedule func(*world)) {
	t.Helper()
	for seed := range uint64(3) {
		if _, failure := play(seed, s, traceOutput(), schedule); failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}

func (w *world) demand(holds bool, otherwise string) {
	if !holds {
		w.failf("%s", otherwise)
	}
}

// serve starts those of the servers that are down, and waits until all of them
// serve under one running leader.
func (w *world) serve(servers ...*server) {
	for _, s := range servers {
		if s.process == nil {
			s.start()
		}
	}
	w.run(10 * w.maxDelay) // So that they know of closed connections.
	w.await("servers to serve", func() bool {
		leader := w.leader()
		return leader != nil && !slices.ContainsFunc(servers, func(s *server) bool {
			return !s.serves() || s.status().Epoch != leader.status().Epoch
		})
	})
}

func (w *world) threeServing() (leader, a, b *server) {
	w.serve(w.servers...)
	leader = w.leader()
	return leader, w.server(leader.id%3 + 1), w.server((leader.id+1)%3 + 1)
}

// awaitQuiet waits until the servers have stored and applied all that is committed.
func (w *world) awaitQuiet(servers ...*server) {
	w.await("the disks to be idle", func() bool {
		return !slices.ContainsFunc(servers, func(s *server) bool {
			return s.status().Applied != w.ledger.committed || !s.process.idle()
		})
	})
}

func (w *world) restartAndConverge() {
	w.serve(w.servers...)
	w.converge()
}

// awaitPacket returns at the end of the step in which a server sends such a packet.
func (w *world) awaitPacket(from *server, typ peer.Type) {
	sent := false
	w.net.onSend = func(r route, p peer.Packet) { sent = sent || r.from == from.id && p.Type == typ }
	w.await(from.String()+" to send "+packetName(typ), func() bool { return sent })
	w.net.onSend = nil
}

// fileCall names a call by its operation and the kind of its file: "sync log".
func fileCall(op, file string) string {
	kind, _, _ := strings.Cut(path.Base(file), ".")
	return op + " " + kind
}

// awaitFileCall returns just before the call is made.
func (w *world) awaitFileCall(s *server, call string) {
	reached := false
	s.onFileCall = func(op, file string) { reached = reached || fileCall(op, file) == call }
	w.await(s.String()+" to "+call, func() bool { return reached })
	s.onFileCall = nil
}

func (s *server) fileText(name string) string {
	f, err := s.files.Kill().Open("/data/version-2/" + name)
	if err != nil {
		s.world.failf("%v", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<10))
	if err != nil {
		s.world.failf("%v", err)
	}
	return string(text)
}

// strand leaves creates in the log of c's server, the leader, and nowhere else.
// The other servers end up down.
func (w *world) strand(c *client, paths ...string) {
	leader := c.conn.process.server
	w.awaitQuiet(w.servers...)
	before := w.ledger.committed
	for _, s := range w.servers {
		w.block(leader.id, s.id)
	}
	for _, path := range paths {
		c.do(create(path, "", proto.Persistent))
	}
	w.await("the leader to log", func() bool { return leader.stored.last == before+proto.Zxid(len(paths)) })
	for _, s := range w.servers {
		if s != leader {
			s.kill()
		}
	}
	w.heal()
	w.await("the leader to step down", func() bool { return !leader.serves() })
	w.demand(w.ledger.committed == before, "the stranded txns are committed")
}

// A powerCut strikes a server just before one of its file calls.
type powerCut struct {
	after  int      // so many calls
	calls  []string // that the server began
	struck bool
}

func (cut *powerCut) aimAt(s *server) {
	s.onFileCall = func(op, file string) {
		if cut.calls = append(cut.calls, fileCall(op, file)); len(cut.calls) > cut.after {
			s.onFileCall = nil
			s.world.after(0, func() {
				s.cutPower()
				cut.struck = true
			})
		}
	}
}

// atEveryFileCall plays a schedule with its cut one call later each time, until
// the cut comes too late. Among the calls must be the one named.
func atEveryFileCall(t *testing.T, s setup, including string, schedule func(*world, *powerCut)) {
	t.Helper()
	cut := &powerCut{after: -1, struck: true}
	for cut.struck {
		cut = &powerCut{after: cut.after + 1}
		if _, failure := play(1, s, traceOutput(), func(w *world) { schedule(w, cut) }); failure != "" {
			t.Fatalf("with a cut at the last of %q: %s", cut.calls, failure)
		}
	}
	if t.Logf("cut the power at each of %d file calls", len(cut.calls)); !slices.Contains(cut.calls, including) {
		t.Errorf("the calls were %q, without %q", cut.calls, including)
	}
}

// catchUp starts a server, and cuts its power during the synchronization that
// follows, or else at its end. That must have been by the branch named.
func (w *world) catchUp(s *server, how string, cut *powerCut) {
	before := w.reached[how]
	s.start()
	w.awaitPacket(s, peer.FollowerInfo)
	cut.aimAt(s)
	w.await("the synchronization to end", func() bool { return cut.struck || s.serves() })
	if s.onFileCall = nil; !cut.struck {
		w.demand(w.reached[how] == before+1, "it caught up without one "+how)
		s.cutPower()
	}
}

// join returns a client with a new session.
func (w *world) join(s *server) *client {
	c := w.newClient()
	c.rejoin(s)
	return c
}

func (c *client) rejoin(s *server) {
	c.connect(s)
	c.world.await(c.name+" to connect", func() bool { return c.joined || c.conn == nil })
	c.world.demand(c.joined, s.String()+" turns away "+c.name)
}

func (c *client) answer(k *call) *call {
	c.do(k)
	c.world.await("an answer", func() bool { return k.done || k.lost })
	c.world.demand(k.done, c.name+" has lost its connection")
	return k
}

func (c *client) must(k *call) *call {
	if c.answer(k).code != proto.OK {
		c.world.failf("op %d on %s gives %d", k.op, k.path, k.code)
	}
	return k
}

func (c *client) create(path string) { c.must(create(path, "", proto.Persistent)) }

func (c *client) sees(path string) bool { return c.answer(getData(path, false)).code == proto.OK }
