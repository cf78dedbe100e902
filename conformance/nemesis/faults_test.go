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

// The nemesis causes one fault at a time and then undoes it. If the fault leaves a quorum whose members can reach each
// other, each of those members has to commit a write before the fault is undone.
type nemesis struct {
	*ensemble
	rng    *rand.Rand
	spared []*member // members that are never killed
}

type fault struct {
	name    string
	inflict func(*nemesis)
}

// sparingFaults returns the faults that can be dealt without killing a spared member.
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

// linger sleeps for a random time, so that a fault lasts a while.
func (n *nemesis) linger(most time.Duration) { time.Sleep(time.Duration(n.rng.Int64N(int64(most)))) }

func (n *nemesis) coin() bool { return n.rng.IntN(2) == 0 }

func (n *nemesis) mortals() []*member { return without(n.members, n.spared...) }

func (n *nemesis) shuffled(members []*member) []*member {
	members = slices.Clone(members)
	n.rng.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}

// victim chooses a member at random, and chooses the leader more often than not.
func (n *nemesis) victim() *member {
	if anyone := n.shuffled(n.members)[0]; n.coin() {
		return anyone
	}
	return n.leader()
}

// minority returns as many members as a minority can have, with m among them.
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

// crashAhead kills a leader that has txns on its disk which no other member has. It restarts that server before the new
// leader has had a client, because only then does an Apache leader send a TRUNC rather than a SNAP.
func (n *nemesis) crashAhead() {
	n.settle()
	old := []*member{n.leader()}
	rest := without(n.members, old...)
	n.logf("muting and killing %v", old)
	n.mute(old, rest)
	// Opening a session is a write, so the leader logs a txn even if the clients are idle.
	if conn, err := wire.Dial(old[0].Addr); err == nil {
		defer conn.Close()
		_ = conn.SendRaw(wire.Hello{}.Frame())
	}
	time.Sleep(tick)
	defer shun(n.members)()
	n.kill(old...)
	n.reset(rest, old)
	n.net.Heal()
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
	n.split(minority, majority)
	n.awaitCommits(majority...)
	n.linger(2 * syncLimit)
	n.net.Heal()
}

// depose has a majority elect a new leader and write while the old leader still serves. It does so by a partition that
// only the majority notices at once. The writers leave the old leader first, because a proposal that hangs there would
// hold up every sync, and the test could not see whether the old leader answers a sync wrongly.
func (n *nemesis) depose() {
	n.settle()
	minority := n.minority(n.leader())
	n.logf("cutting off %v", minority)
	majority := without(n.members, minority...)
	defer shun(minority)()
	time.Sleep(tick / 2)
	n.split(minority, majority)
	n.reset(majority, minority)
	n.awaitCommits(majority...)
	n.linger(2 * syncLimit)
	n.net.Heal()
}

// shun keeps the clients that are not loyal away from these members.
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
	n.mute(senders, receivers)
	n.outlastSyncLimit()
	n.net.Heal()
}

// bridge leaves one member that can talk to both halves, so that each half has a quorum with it.
func (n *nemesis) bridge() {
	left := n.minority(n.leader())
	right := n.shuffled(without(n.members, left...))[1:]
	n.logf("parting %v from %v", left, right)
	n.split(left, right)
	n.outlastSyncLimit()
	n.net.Heal()
}

func (n *nemesis) outlastSyncLimit() {
	time.Sleep(syncLimit + tick)
	n.linger(syncLimit)
}
