package session

import (
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/zab"
)

const tick = time.Second

// leading returns the table of a leader that has taken over session 1, whose timeout is four ticks.
func leading() (*Table, *clock.Clock) {
	c := &clock.Clock{}
	table := NewTable(c, tick)
	table.Lead(map[proto.SessionID]int32{1: 4000}, false)
	return table, c
}

func TestOnlyASessionsLastServerMayWriteForIt(t *testing.T) {
	table, _ := leading()
	expect := func(when string, from zab.Link, want proto.Code) {
		t.Helper()
		if got, _ := table.CheckWrite(from, 1, false); got != want {
			t.Errorf("%s: a write by link %d gives %d, want %d", when, from, got, want)
		}
	}
	expect("under a new leader", 5, proto.OK)
	expect("after the first write", 6, proto.SessionMoved)
	table.Resume(6, peer.Session{ID: 1, Timeout: 4000}, &peer.Identity{})
	expect("after a move", 5, proto.SessionMoved)
	expect("after a move", 6, proto.OK)
	table.BeginClose(1)
	expect("while it closes", 6, proto.SessionExpired)
	if table.Resume(6, peer.Session{ID: 1, Timeout: 4000}, &peer.Identity{}) {
		t.Error("a session that is closing is resumed")
	}
}

func TestALocalSessionWritesButOwnsNoEphemeral(t *testing.T) {
	table, _ := leading()
	table.OpenLocal(2, tick)
	for _, c := range []struct {
		from             zab.Link
		id               proto.SessionID
		anyLocal         bool
		write, ephemeral proto.Code
	}{
		{zab.Self, 2, true, proto.OK, proto.EphemeralOnLocalSession},
		{5, 3, true, proto.OK, proto.SessionExpired},
		{5, 3, false, proto.SessionExpired, proto.SessionExpired},
		{zab.Self, 3, true, proto.OK, proto.SessionExpired},
		{zab.Self, 3, false, proto.SessionExpired, proto.SessionExpired},
	} {
		if write, ephemeral := table.CheckWrite(c.from, c.id, c.anyLocal); write != c.write || ephemeral != c.ephemeral {
			t.Errorf("%+v gives %d and %d", c, write, ephemeral)
		}
	}
}

func TestASessionIsOverdueAWholeTimeoutAfterItWasHeardFrom(t *testing.T) {
	table, c := leading()
	table.OpenLocal(2, 2*tick)
	c.Elapsed = tick
	table.Touch([]peer.Session{{ID: 1, Timeout: 4000}})
	for at, want := range map[time.Duration][]proto.SessionID{2 * tick: nil, 2*tick + 1: {2}, 5 * tick: {2}, 5*tick + 1: {1, 2}} {
		if c.Elapsed = at; !slices.Equal(table.Overdue(noContact), want) {
			t.Errorf("at %v, %v are overdue, want %v", at, table.Overdue(noContact), want)
		}
	}
}

func TestAStallSkipsOneRoundOfExpiryAndNeverTwo(t *testing.T) {
	table, c := leading()
	var rounds []bool
	for _, at := range []time.Duration{0, tick / 2, tick, 10 * tick, 20 * tick} {
		c.Elapsed = at
		rounds = append(rounds, table.ExpiryIsDue())
	}
	if want := []bool{true, false, true, false, true}; !slices.Equal(rounds, want) {
		t.Errorf("the rounds are %v, want %v", rounds, want)
	}
}

func TestALearnerReportsEachGlobalSessionOnce(t *testing.T) {
	table := NewTable(&clock.Clock{}, tick)
	table.OpenLocal(1, tick)
	for _, id := range []proto.SessionID{3, 1, 3} {
		table.Heard(id, tick, 0)
	}
	table.Touch([]peer.Session{{ID: 2, Timeout: 500}}) // An observer has heard from this one.
	if got, want := table.TakeTouched(), []peer.Session{{ID: 2, Timeout: 500}, {ID: 3, Timeout: 1000}}; !slices.Equal(got, want) {
		t.Errorf("it reports %v, want %v", got, want)
	}
	if again := table.TakeTouched(); len(again) > 0 {
		t.Errorf("it reports %v again", again)
	}
}

func noContact(zab.Link) (zab.Contact, bool) { return zab.Contact{}, false }
