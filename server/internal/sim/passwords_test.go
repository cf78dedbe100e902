package sim

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// These tests are about session passwords. Apache derives a password from the session id alone.
// An ensemble without Apache members derives it from a secret, unless a member's setting says not to.

// revalidated returns a leader's answer that a session is still valid.
func revalidated(session proto.SessionID) peer.Packet {
	return peer.Packet{Type: peer.Revalidate, Zxid: -1, Data: jute.AppendBool(jute.AppendLong(nil, session), true)}
}

func (c *client) hasApachesPassword() bool {
	password := c.session.Password()
	return slices.Equal(c.password, password[:])
}

// steals reports whether a stranger who knows the session's id can resume it on s.
func (w *world) steals(victim *client, s *server) bool {
	thief, password := w.newClient(), victim.session.Password()
	thief.session, thief.password, thief.stranger = victim.session, password[:], true
	thief.connect(s)
	w.await("an answer", func() bool { return thief.joined || thief.conn == nil })
	defer thief.disconnect()
	return thief.joined
}

func (w *world) setApachePasswords(s *server, on bool) {
	s.apachePasswords = on
	w.restartIfRunning(s.process)
	w.serve(w.servers...)
}

func TestASessionCannotBeResumedFromItsID(t *testing.T) {
	standalone, observed := plainSetup(1), plainSetup(3)
	standalone.standalone, observed.observers, observed.observerMasters = true, 1, true
	for _, s := range []setup{standalone, observed} {
		playSeeds(t, s, func(w *world) {
			if w.standalone {
				w.servers[0].active, w.ledger.epochs[0] = quorum.Alone(1), &epoch{leader: 1}
			}
			w.serve(w.servers...)
			c := w.join(w.servers[len(w.servers)-1])
			for _, s := range w.servers {
				w.require(!w.steals(c, s), s.String()+" has let a stranger in")
				c.must(&call{op: proto.OpPing})
			}
			for _, s := range w.servers {
				s.cutPower()
			}
			w.serve(w.servers...)
			for _, s := range w.servers {
				w.require(!w.steals(c, s), s.String()+" has let a stranger in after a restart")
				c.rejoin(s)
			}
		})
	}
}

func TestSessionsOutliveEveryChangeOfPasswords(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, a, b := w.threeServing()
		first := w.join(leader)
		w.setApachePasswords(a, true)
		second := w.join(b)
		w.require(second.hasApachesPassword(), "one member's setting does not apply to the whole ensemble")
		w.require(leader.process.replica.Status().SecretSessions == 1, "the first session is not counted")
		first.rejoin(b)
		w.require(first.hasApachesPassword() && leader.process.replica.Status().SecretSessions == 0, "the first session still has its secret password")

		w.setApachePasswords(a, false)
		third := w.join(a)
		w.require(!w.steals(third, b), "secret passwords have not come back")
		for _, c := range []*client{first, second, third} {
			c.rejoin(a)
			c.rejoin(leader)
		}
	})
}

func TestANewLeaderKnowsWhichHeldSessionsStillHaveSecretPasswords(t *testing.T) {
	playSeeds(t, quickSetup(3, 0), func(w *world) {
		leader, a, b := w.threeServing()
		stays, moves := w.joinPinging(b), w.joinPinging(b)
		w.setApachePasswords(a, true)
		moves.rejoin(b)
		w.require(moves.hasApachesPassword() && !stays.hasApachesPassword(), "the wrong session has a secret password")
		w.nameSuccessor(a)
		w.await("the successor to lead", func() bool { return a.status().Role == zab.Leading })
		w.serve(leader, a, b)
		moves.create("/moves")
		stays.create("/stays")
		w.require(a.process.replica.Status().SecretSessions == 1, "the new leader does not count just the session with a secret password")
	})
}

func TestAMemberThatLacksTheNewSecretExpiresNoSessionAndLetsNoStrangerIn(t *testing.T) {
	playSeeds(t, plainSetup(3), func(w *world) {
		leader, a, b := w.threeServing()
		w.setApachePasswords(a, true)
		w.block(leader.id, b.id)
		a.apachePasswords = false
		w.restartIfRunning(a.process)
		w.await("the server to serve", a.serves)
		c := w.join(a)
		c.connect(b) // The client fails the run if it is told that its session has expired.
		w.after(tick/4, w.heal)
		w.require(!w.steals(c, b), "a stranger has resumed the session")
		w.await("an answer", func() bool { return c.joined })
	})
}

func TestAnEnsembleWithApacheGivesApachesPasswords(t *testing.T) {
	m := newSubject(t).startWith("1:1 1:2")
	m.lead(2)
	if m.node().Status().SecretPasswords {
		t.Error("a leader of Apache gives secret passwords")
	}

	m = newSubject(t).startWith("1:1 1:2")
	m.disk.SetIdentity(peer.Identity{Ensemble: [16]byte{1}, Confirmed: true, SecretPasswords: true, Generation: 1})
	m.check(m.disk.Work())
	m.restart()
	m.follow()
	m.restart()
	if m.node().Status().SecretPasswords || !m.node().Identity().Confirmed {
		t.Errorf("after following Apache the subject has %+v", m.node().Identity())
	}
}
