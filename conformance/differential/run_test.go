//go:build conformance

package differential

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	sessions      = 4
	stepsPerRound = 150
)

// run drives both sides through the rounds of one seed. Each round has new
// sessions and a subtree of its own, so its steps are enough to explain a failure.
type run struct {
	t                 *testing.T
	name              string
	apache, zabkeeper *side
	gen               *generator
	reached           coverage

	history  []string
	lastZxid int64
	leftAt   [sessions]int64 // The last zxid when each session lost its connection.
	seen     [sessions]int64 // The last zxid that each connection has shown.
	unsorted bool            // The events now due come in no fixed order.
}

func (r *run) sides() []*side { return []*side{r.apache, r.zabkeeper} }

func (r *run) attached(i int) bool { return r.apache.conns[i] != nil }

// play runs the rounds. An ensemble's leader is killed halfway. If no round has allowed that by the end, play adds
// rounds until one does.
func (r *run) play(rounds int) {
	if r.gen.config.ensemble {
		r.alignEpochs()
	}
	crashDue := r.gen.config.ensemble
	for n := 0; n < rounds || crashDue; n++ {
		if r.round(n, crashDue && n >= rounds/2) {
			crashDue = false
		}
	}
}

// round runs one round. If crash is true it may kill the leader, and it reports whether it did.
func (r *run) round(n int, crash bool) bool {
	r.history = r.history[:0]
	r.gen.beginRound(n)
	for i := range sessions {
		r.open(i)
	}
	for _, req := range r.gen.furnish() {
		r.do(0, req)
	}
	// A member that loads a snapshot counts its quotas afresh, and then differs from the others.
	crash = crash && r.gen.quotas == nil
	for k := range stepsPerRound {
		if crash && k == stepsPerRound/2 {
			r.crashLeaders()
		}
		r.step(r.gen.IntN(sessions))
	}
	for i := range sessions {
		if !r.attached(i) {
			r.resume(i)
		}
	}
	r.audit(0)
	for i := range sessions {
		r.close(i)
	}
	return crash
}

func (r *run) step(i int) {
	g := r.gen
	if !r.attached(i) {
		// Staying away for a while gives setWatches something to catch up on.
		if g.chance(25) {
			r.resume(i)
		}
		return
	}
	g.forwarded = r.apache.roles[i] != leader
	switch roll := g.IntN(200); {
	case roll < 2:
		r.close(i)
		r.open(i)
	case roll < 5:
		r.disconnect(i)
	case roll < 6:
		r.ping(i)
		r.exchange(i, true, g.fatal())
		r.leftAt[i] = r.lastZxid
	case roll < 20:
		r.do(i, g.burst(i)...)
	case roll < 23:
		r.do(i, g.auth())
	default:
		r.do(i, g.request(i))
	}
}

func (r *run) connect(i int, what string) {
	h, role := r.gen.hello(r.lastZxid), r.gen.role()
	r.seen[i] = 0
	r.compare(fmt.Sprintf("s%d %s on %s %+v", i, what, roleNames[role], h), r.apache.connect(i, role, h), r.zabkeeper.connect(i, role, h))
}

func (r *run) open(i int) {
	r.gen.watches[i] = nil
	r.connect(i, "opens")
	r.ping(i) // The handshake's answer does not show its zxid, but a ping's does.
	r.login(i)
}

func (r *run) login(i int) {
	for _, req := range r.gen.login(i) {
		r.do(i, req)
	}
}

func (r *run) resume(i int) {
	r.connect(i, "resumes")
	if r.apache.hellos[i].Session == 0 { // A local session ends when it moves to another server.
		r.abandon(i)
		r.open(i)
		return
	}
	if r.gen.config.ensemble {
		r.matchMove(i)
	}
	r.login(i)
	r.do(i, r.gen.setWatches(i, r.leftAt[i]))
}

func (r *run) disconnect(i int) {
	r.ping(i)
	r.leftAt[i] = r.lastZxid
	for _, s := range r.sides() {
		if err := s.conns[i].CloseWrite(); err != nil {
			r.t.Fatal(err)
		}
	}
	r.compare(fmt.Sprintf("s%d disconnects", i), r.apache.receive(i, 0, true), r.zabkeeper.receive(i, 0, true))
}

// close ends a session, and checks that it cannot be resumed. Apache deletes the session's ephemerals in the order of a
// hash set (DataTree.killSession). So if there are several, their events are collected separately and compared in any
// order.
func (r *run) close(i int) {
	r.pingAll()
	owned := r.do(i, wire.Req(wire.OpGetEphemerals, "/"))[0].Names
	r.unsorted = len(owned) > 1
	r.exchange(i, true, wire.Req(wire.OpCloseSession))
	r.pingAll()
	r.unsorted = false
	for _, path := range owned {
		r.gen.forget(path)
	}
	if r.gen.chance(20) {
		r.connect(i, "resumes after its close")
	}
	r.abandon(i)
}

func (r *run) abandon(i int) {
	for _, s := range r.sides() {
		s.hangUp(i)
		s.hellos[i] = wire.Hello{}
	}
}

// ping collects the events that a session has not read yet.
func (r *run) ping(i int) { r.do(i, wire.Req(wire.OpPing)) }

func (r *run) pingAll() {
	for i := range sessions {
		if r.attached(i) {
			r.ping(i)
		}
	}
}

// audit reads every node that the round may have touched.
func (r *run) audit(i int) {
	for _, credential := range credentials {
		r.do(i, wire.Auth("digest", credential))
	}
	for _, path := range slices.Concat(systemPaths, r.gen.quotaPaths(), r.gen.live) {
		r.do(i, wire.GetData(path, false), wire.GetChildren(path, false), wire.Req(wire.OpGetACL, path))
	}
}

func (r *run) do(i int, reqs ...wire.Request) []wire.Reply { return r.exchange(i, false, reqs...) }

// exchange sends the requests in one write to each side, checks that the replies agree, and returns them. If last is
// true, both sides must then close the connection.
func (r *run) exchange(i int, last bool, reqs ...wire.Request) []wire.Reply {
	r.keepToReadable(i, reqs)
	r.catchUp(i)
	for _, s := range r.sides() {
		if err := s.conns[i].Send(reqs...); err != nil {
			r.t.Fatalf("%s: sending %v: %v", r.name, reqs, err)
		}
	}
	want, got := r.apache.receive(i, len(reqs), last), r.zabkeeper.receive(i, len(reqs), last)
	if r.unsorted {
		sortEvents(want.replies)
		sortEvents(got.replies)
	}
	asked := make([]string, len(reqs))
	for k, req := range reqs {
		asked[k] = fmt.Sprintf("s%d %v", i, req)
	}
	r.compare(strings.Join(asked, "\n+ "), want, got)

	var replies []wire.Reply
	for _, reply := range want.replies {
		r.reached.add(reply)
		if reply.Event == 0 {
			if !beginsEpoch(reply.Zxid) {
				r.lastZxid, r.seen[i] = max(r.lastZxid, reply.Zxid), max(r.seen[i], reply.Zxid)
			}
			r.gen.observe(reqs[len(replies)], reply)
			replies = append(replies, reply)
		}
	}
	return replies
}

// keepToReadable keeps setWatches away from a deliberate difference. Apache sends the missed events even for znodes
// that the session may not read (DataTree.setWatches), and ZabKeeper does not. When setWatches is pipelined behind
// other requests, nobody can know in advance which znodes those will be.
func (r *run) keepToReadable(i int, reqs []wire.Request) {
	for k, req := range reqs {
		if req.Op != wire.OpSetWatches && req.Op != wire.OpSetWatches2 || len(req.Fields) == 1 { // Those are cut short.
			continue
		}
		for oneShot := 1; oneShot <= 3; oneShot++ {
			req.Fields[oneShot] = slices.DeleteFunc(req.Fields[oneShot].([]string), func(path string) bool {
				return k > 0 || path != wire.Null && r.do(i, wire.Exists(path, false))[0].Err == wire.NoAuth
			})
		}
	}
}

// sortEvents sorts the events that came before a single reply.
func sortEvents(replies []wire.Reply) {
	slices.SortStableFunc(replies[:max(0, len(replies)-1)], func(a, b wire.Reply) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Event, b.Event))
	})
}

func (r *run) compare(asked string, apache, zabkeeper answer) {
	want, got := apache.lines(), zabkeeper.lines()
	broken := slices.ContainsFunc(want, func(line string) bool { return strings.HasPrefix(line, "broken") })
	if broken || !slices.Equal(want, got) {
		r.t.Fatalf("%s, round %d. Both servers agreed on:\n%s\n\n%s, round %d. They part at:\n%s\nApache:%s\nZabKeeper:%s",
			r.name, r.gen.round, strings.Join(r.history, "\n"), r.name, r.gen.round, asked, indent(flagMissing(want, got)), indent(flagMissing(got, want)))
	}
	r.history = append(r.history, asked+indent(want))
}

func indent(lines []string) string { return "\n      " + strings.Join(lines, "\n      ") }

// flagMissing flags the lines that the other side does not have.
func flagMissing(lines, other []string) []string {
	marked := slices.Clone(lines)
	for i, line := range lines {
		if !slices.Contains(other, line) {
			marked[i] = ">>> " + line
		}
	}
	return marked
}
