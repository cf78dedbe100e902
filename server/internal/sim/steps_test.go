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

// playSeeds plays a schedule with three seeds, each of which gives it a different timing.
func playSeeds(t *testing.T, s setup, schedule func(*world)) {
	t.Helper()
	for seed := range uint64(3) {
		if _, failure := play(seed, s, traceOutput(), schedule); failure != "" {
			t.Fatalf("seed %d %s", seed, failure)
		}
	}
}

// playOnce plays a schedule with one seed.
func playOnce(t *testing.T, s setup, schedule func(*world)) {
	t.Helper()
	if _, failure := play(1, s, traceOutput(), schedule); failure != "" {
		t.Error(failure)
	}
}

// startServing starts the servers and waits until each of them serves.
func (w *world) startServing(servers ...*server) {
	for _, s := range servers {
		s.start()
	}
	for _, s := range servers {
		w.await("the server to serve", s.serves)
	}
}

// startAlone starts the only server of a world, and returns it with a client that has a session on
// it.
func startAlone(w *world) (*server, *client) {
	s, c := w.servers[0], w.newClient()
	s.start()
	w.await("a leader", s.serves)
	c.connect(s)
	w.await("a session", func() bool { return c.joined })
	return s, c
}

// require fails the run unless ok is true. The message says what has gone wrong in that case.
func (w *world) require(ok bool, failure string) {
	if !ok {
		w.failf("%s", failure)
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
	w.run(10 * w.maxDelay) // Let the servers notice connections that have just closed.
	w.await("servers to serve", func() bool {
		leader := w.leader()
		return leader != nil && !slices.ContainsFunc(servers, func(s *server) bool {
			return !s.serves() || s.status().Epoch != leader.status().Epoch
		})
	})
}

// threeServing starts an ensemble of three, and returns its leader and the two followers.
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

// awaitPacket returns at the end of the step in which the server sends a packet of the given type.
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

// awaitFileCall returns just before the server makes the given file call, which is named as by
// fileCall.
func (w *world) awaitFileCall(s *server, call string) {
	reached := false
	s.onFileCall = func(op, file string) { reached = reached || fileCall(op, file) == call }
	w.await(s.String()+" to "+call, func() bool { return reached })
	s.onFileCall = nil
}

// fileText returns the contents of a small file in the server's data directory.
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

// logOnLeaderOnly has c create the paths so that the txns reach the leader's log and no other, and
// are not committed. c must be connected to the leader. Afterwards the other servers are down and
// the leader has stepped down.
func (w *world) logOnLeaderOnly(c *client, paths ...string) {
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
	w.require(w.ledger.committed == before, "txns that only the leader has logged are committed")
}

// A powerCut cuts a server's power just before one of its file calls.
type powerCut struct {
	after    int      // How many calls complete before the cut.
	calls    []string // The calls that the server has begun.
	happened bool
}

// arm starts counting the file calls of s towards the cut.
func (cut *powerCut) arm(s *server) {
	s.onFileCall = func(op, file string) {
		cut.calls = append(cut.calls, fileCall(op, file))
		if len(cut.calls) > cut.after {
			s.onFileCall = nil
			s.world.after(0, func() {
				s.cutPower()
				cut.happened = true
			})
		}
	}
}

// atEveryFileCall plays a schedule again and again, with the power cut one file call later each
// time, until the schedule ends before the cut. The call named by including must be among the
// calls, which shows that the schedule reaches the code that it is meant to test.
func atEveryFileCall(t *testing.T, s setup, including string, schedule func(*world, *powerCut)) {
	t.Helper()
	cut := &powerCut{after: -1, happened: true}
	for cut.happened {
		cut = &powerCut{after: cut.after + 1}
		if _, failure := play(1, s, traceOutput(), func(w *world) { schedule(w, cut) }); failure != "" {
			t.Fatalf("with a cut at the last of %q: %s", cut.calls, failure)
		}
	}
	t.Logf("cut the power at each of %d file calls", len(cut.calls))
	if !slices.Contains(cut.calls, including) {
		t.Errorf("the calls were %q, without %q", cut.calls, including)
	}
}

// catchUp starts a server and cuts its power during the synchronization that follows. If the
// synchronization ends before the cut is due, the power is cut then, and the synchronization must
// have been of the kind that how names, such as "DIFF".
func (w *world) catchUp(s *server, how string, cut *powerCut) {
	before := w.reached[how]
	s.start()
	w.awaitPacket(s, peer.FollowerInfo)
	cut.arm(s)
	w.await("the synchronization to end", func() bool { return cut.happened || s.serves() })
	s.onFileCall = nil
	if !cut.happened {
		w.require(w.reached[how] == before+1, "the server did not catch up by exactly one "+how)
		s.cutPower()
	}
}

// join returns a new client that has a session on s.
func (w *world) join(s *server) *client {
	c := w.newClient()
	c.rejoin(s)
	return c
}

// rejoin connects the client to s, and waits until s has accepted its session.
func (c *client) rejoin(s *server) {
	c.connect(s)
	c.world.await(c.name+" to connect", func() bool { return c.joined || c.conn == nil })
	c.world.require(c.joined, s.String()+" turns away "+c.name)
}

// roundTrip sends a request and waits for the reply.
func (c *client) roundTrip(k *call) *call {
	c.do(k)
	c.world.await("an answer", func() bool { return k.done || k.lost })
	c.world.require(k.done, c.name+" has lost its connection")
	return k
}

// must sends a request, and fails the run unless the request succeeds.
func (c *client) must(k *call) *call {
	if c.roundTrip(k).code != proto.OK {
		c.world.failf("op %d on %s gives %d", k.op, k.path, k.code)
	}
	return k
}

func (c *client) create(path string) { c.must(create(path, "", proto.Persistent)) }

// sees reports whether the client can read the znode.
func (c *client) sees(path string) bool { return c.roundTrip(getData(path, false)).code == proto.OK }

// joinedClient returns a new client once it has a session on s.
func (w *world) joinedClient(s *server) *client {
	c := w.newClient()
	c.connect(s)
	w.await("a session", func() bool { return c.joined })
	return c
}
