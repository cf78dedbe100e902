//go:build conformance

package nemesis

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// An exposure says whether a member's clients may lose their connections to the fault that is under way.
type exposure = int32

const (
	spared   exposure = iota
	struck            // They may, and their requests in flight are then in doubt.
	stopping          // They may, but only after the replies to all requests that take effect.
)

// The faults here leave a quorum. A client of a member that they do not strike must notice nothing but a wait.
func TestNemesisWithClientsThatNeverReconnect(t *testing.T) {
	const z = harness.ZabKeeper
	three := plan{
		name: "three and an observer", kinds: []harness.Kind{z, z, z, z}, observers: 1,
		// These are the usual timers, so only heartbeats can notice a fault in time.
		settings: []string{"tickTime=2000", "syncLimit=5", "initLimit=10"},
		faults:   continuityFaults(), faultsPerRound: 5,
		workloads: func() map[string]workload { return map[string]workload{"journal": &journal{}} },
		quota: quota{
			beforeFault: counts{journalWrites: 20},
			round:       counts{journalWrites: 100, watchEvents: 100},
			run:         counts{leaderChanges: 3, heldPipelines: 3, replacedClients: 4},
		},
	}
	if *soak == 0 {
		runAll(t, three)
		return
	}
	five := three
	five.name, five.kinds, five.observerMasters = "five and an observer with masters", slices.Repeat([]harness.Kind{z}, 6), true
	runAll(t, three, five)
}

func continuityFaults() []fault {
	leader, follower := (*nemesis).leaderAndOthers, (*nemesis).follower
	on := func(name string, victims func(*nemesis) []*member, inflict func(*nemesis, []*member)) fault {
		return fault{name, func(n *nemesis) {
			// With a round trip between the members, every client has requests in flight whenever the fault comes.
			n.net.Delay(time.Duration(2+n.rng.IntN(20)) * time.Millisecond)
			defer n.net.Delay(0)
			n.awaitServed(n.members)
			chosen := victims(n)
			n.logf("it is for %v", chosen)
			inflict(n, chosen)
			n.awaitServed(n.members)
			expose(chosen, spared)
		}}
	}
	return []fault{
		on("kill the leader", leader, (*nemesis).killAndRestart),
		on("stop the leader", leader, (*nemesis).stopAndRestart),
		on("freeze the leader", leader, (*nemesis).freezeAndThaw),
		on("cut off the leader", leader, cut(true, true)),
		on("the leader cannot be heard", leader, cut(true, false)),
		on("the leader cannot hear", leader, cut(false, true)),
		on("transfer the leadership", follower, (*nemesis).transfer),
		on("reset the leader's links", leader, (*nemesis).resetLinks),
		on("kill a follower", follower, (*nemesis).killAndRestart),
		on("stop a follower", follower, (*nemesis).stopAndRestart),
		on("freeze a follower", follower, (*nemesis).freezeAndThaw),
		on("a follower cannot hear", follower, cut(false, true)),
		on("reset a follower's links", follower, (*nemesis).resetLinks),
	}
}

func expose(members []*member, how exposure) {
	for _, m := range members {
		m.exposure.Store(how)
	}
}

// leaderAndOthers returns the leader, and half of the time as many followers as a quorum can do without.
func (n *nemesis) leaderAndOthers() []*member {
	leader := n.leader()
	if n.coin() {
		return []*member{leader}
	}
	return append(n.shuffled(without(n.voters, leader))[:len(n.voters)/2-1], leader)
}

func (n *nemesis) follower() []*member { return n.shuffled(without(n.voters, n.leader()))[:1] }

// awaitServed waits until every client of these members has the reply to a write that it has sent since this call. So
// none of them has yet to notice an earlier loss of its connection.
func (n *nemesis) awaitServed(members []*member) {
	n.t.Helper()
	since := time.Now()
	n.await("the clients to be served", func() error {
		for _, s := range n.slots {
			if slices.Contains(members, s.member) && s.served.Load().Before(since) {
				return fmt.Errorf("a client of member %v is not", s.member)
			}
		}
		return nil
	})
}

// outlast lets a fault go on until the other members' clients are served without the victims. Sometimes it ends the
// fault sooner instead, so that the victims come back in the middle of the election.
func (n *nemesis) outlast(victims []*member) {
	n.t.Helper()
	if n.rng.IntN(4) > 0 {
		n.awaitServed(without(n.members, victims...))
	}
	n.linger(500 * time.Millisecond)
}

func (n *nemesis) killAndRestart(victims []*member) {
	expose(victims, struck)
	n.kill(victims...)
	n.outlast(victims)
	n.start(victims...)
}

// stopAndRestart stops one victim after another, as a rolling restart does.
func (n *nemesis) stopAndRestart(victims []*member) {
	expose(victims, stopping)
	for _, m := range victims {
		m.down = true
		status, err := m.Stop()
		harness.Check(n.t, err)
		harness.Equal(n.t, "the exit status", status, 128+int(syscall.SIGTERM))
	}
	n.checkLogs(victims...)
	n.outlast(victims)
	n.start(victims...)
}

func (n *nemesis) freezeAndThaw(victims []*member) {
	expose(victims, struck)
	for _, m := range victims {
		harness.Check(n.t, m.Freeze())
	}
	n.outlast(victims)
	for _, m := range victims {
		harness.Check(n.t, m.Thaw())
	}
}

// cut returns a silent partition of what the victims send, of what they receive, or of both.
func cut(outward, inward bool) func(*nemesis, []*member) {
	return func(n *nemesis, victims []*member) {
		expose(victims, struck)
		rest := without(n.members, victims...)
		if outward {
			n.mute(victims, rest)
		}
		if inward {
			n.mute(rest, victims)
		}
		n.outlast(victims)
		n.net.Heal()
	}
}

// transfer strikes nobody, so even the old leader's clients must stay.
func (n *nemesis) transfer(to []*member) { harness.Check(n.t, n.net.Transfer(to[0].ID)) }

// resetLinks strikes nobody either. A follower comes back to the same leader, which may still have its writes from the
// old link.
func (n *nemesis) resetLinks(members []*member) {
	n.reset(members, n.members)
	n.reset(n.members, members)
}
