//go:build conformance

package nemesis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// The nemesis brings about one fault at a time and undoes it. Where the fault leaves a quorum that can talk, each
// member of that quorum has to commit a write before then.
type nemesis struct {
	*ensemble
	rng    *rand.Rand
	spared []*member // are never killed
}

type fault struct {
	name    string
	inflict func(*nemesis)
}

// sparingFaults can do without killing any given member.
func sparingFaults() []fault {
	return []fault{
		{"kill one", func(n *nemesis) { n.crash(n.shuffled(n.mortals())[:1]...) }},
		{"pause one", func(n *nemesis) { n.pause(n.shuffled(n.members)[0]) }},
		{"pause the leader", func(n *nemesis) { n.pause(n.leader()) }},
		{"partition", (*nemesis).partition},
		{"partition that the leader notices last", (*nemesis).depose},
		{"one-way partition", (*nemesis).oneWay},
		{"bridged partition", (*nemesis).bridge},
		{"reconfig", (*nemesis).reconfigure},
		{"damage", (*nemesis).damage},
	}
}

func allFaults() []fault {
	return append(sparingFaults(),
		fault{"kill the leader", func(n *nemesis) { n.crash(n.leader()) }},
		fault{"kill a majority", func(n *nemesis) { n.crash(n.shuffled(n.members)[:len(n.members)/2+1]...) }},
		fault{"kill all", func(n *nemesis) { n.crash(n.members...) }},
		fault{"kill a leader that is ahead", (*nemesis).crashAhead},
	)
}

func (n *nemesis) logf(format string, args ...any) {
	n.t.Helper()
	n.t.Log(time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// linger lets a state last for a random time.
func (n *nemesis) linger(most time.Duration) { time.Sleep(time.Duration(n.rng.Int64N(int64(most)))) }

func (n *nemesis) coin() bool { return n.rng.IntN(2) == 0 }

func (n *nemesis) mortals() []*member { return without(n.members, n.spared...) }

func (n *nemesis) shuffled(members []*member) []*member {
	members = slices.Clone(members)
	n.rng.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

// victim is the leader more often than not.
func (n *nemesis) victim() *member {
	if anyone := n.shuffled(n.members)[0]; n.coin() {
		return anyone
	}
	return n.leader()
}

// minority is the largest one, with m in it.
func (n *nemesis) minority(m *member) []*member {
	return append(n.shuffled(without(n.members, m))[:len(n.members)/2-1], m)
}

func (n *nemesis) crash(victims ...*member) {
	n.logf("killing %v", victims)
	n.kill(victims...)
	if rest := without(n.members, victims...); len(rest) > len(victims) {
		n.awaitCommits(rest...)
	}
	n.linger(syncLimit / 2)
	n.start(victims...)
}

// crashAhead leaves a leader with txns on its disk that nobody else has. It comes back to a new leader that has had no
// client yet, since only such a one sends a TRUNC rather than a SNAP.
func (n *nemesis) crashAhead() {
	n.settle()
	old := []*member{n.leader()}
	rest := without(n.members, old...)
	n.logf("muting and killing %v", old)
	n.net.mute(old, rest)
	// A new session is a write, whatever the clients are doing.
	if conn, err := wire.Dial(old[0].Addr); err == nil {
		defer conn.Close()
		_ = conn.SendRaw(wire.Hello{}.Frame())
	}
	time.Sleep(tick)
	defer shun(n.members)()
	n.kill(old...)
	n.net.reset(rest, old)
	n.net.heal()
	n.leader()
	n.start(old...)
	harness.Check(n.t, old[0].AwaitServing())
}

func (n *nemesis) pause(m *member) {
	n.logf("pausing %v", m)
	harness.Check(n.t, m.Freeze())
	n.awaitCommits(without(n.members, m)...)
	n.linger(2 * syncLimit)
	harness.Check(n.t, m.Thaw())
}

func (n *nemesis) partition() {
	minority := n.minority(n.victim())
	n.logf("cutting off %v", minority)
	majority := without(n.members, minority...)
	n.net.split(minority, majority)
	n.awaitCommits(majority...)
	n.linger(2 * syncLimit)
	n.net.heal()
}

// depose has a majority elect and write while the old leader still serves, since only they notice the partition at
// once. The writers leave that leader first: a proposal that hangs there would hold up every sync, right or wrong.
func (n *nemesis) depose() {
	n.settle()
	minority := n.minority(n.leader())
	n.logf("cutting off %v", minority)
	majority := without(n.members, minority...)
	defer shun(minority)()
	time.Sleep(tick / 2)
	n.net.split(minority, majority)
	n.net.reset(majority, minority)
	n.awaitCommits(majority...)
	n.linger(2 * syncLimit)
	n.net.heal()
}

// shun keeps the clients away from these members.
func shun(members []*member) (undo func()) {
	set := func(shunned bool) {
		for _, m := range members {
			m.shunned.Store(shunned)
		}
	}
	set(true)
	return func() { set(false) }
}

func (n *nemesis) oneWay() {
	senders := n.minority(n.victim())
	receivers := without(n.members, senders...)
	if n.coin() {
		senders, receivers = receivers, senders
	}
	n.logf("%v cannot be heard by %v", senders, receivers)
	n.net.mute(senders, receivers)
	n.outlastSyncLimit()
	n.net.heal()
}

// bridge leaves one member that can talk to both halves, so that each half has a quorum with it.
func (n *nemesis) bridge() {
	left := n.minority(n.leader())
	right := n.shuffled(without(n.members, left...))[1:]
	n.logf("parting %v from %v", left, right)
	n.net.split(left, right)
	n.outlastSyncLimit()
	n.net.heal()
}

func (n *nemesis) outlastSyncLimit() {
	time.Sleep(syncLimit + tick)
	n.linger(syncLimit)
}
