//go:build conformance

package continuity

import (
	"errors"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const (
	holderTimeout = 6 * time.Second
	// A client library doubts its session when it has heard nothing for two thirds of the timeout.
	doubtAfter = holderTimeout * 2 / 3
)

// A doubt is the moment at which a client library would tell a lock's holder that it may have lost the lock.
type doubt struct {
	at     time.Time
	closed bool // The server closed the connection. Otherwise it fell silent.
	err    error
}

// ping keeps a session busy until its client would doubt it.
func ping(c wiretest.Client) doubt {
	for heard := time.Now(); ; heard = time.Now() {
		silence := time.AfterFunc(doubtAfter, func() { _ = c.Close() })
		time.Sleep(20 * time.Millisecond) // The more often a client pings, the later it may get its last reply.
		_, err := c.Do(wire.Req(wire.OpPing))
		switch silent := !silence.Stop(); {
		case silent:
			return doubt{at: heard.Add(doubtAfter)}
		case errors.Is(err, wire.ErrClosed):
			return doubt{at: time.Now(), closed: true}
		case err != nil:
			return doubt{err: err}
		}
	}
}

// wantDoubtFirst gives a lock to a client of one member, and cuts that member off, together with any others that are
// given. It fails unless the holder doubts before a client of the majority can take the lock.
func (e ensemble) wantDoubtFirst(minority ...*harness.Server) doubt {
	t, majority := e.t, e.Without(minority...)
	rival := open(t, majority[0])
	holder := wiretest.Greet(t, minority[0].Addr, wire.Hello{Timeout: int32(holderTimeout.Milliseconds())})
	harness.Equal(t, "the timeout", int64(holder.Session.Timeout), holderTimeout.Milliseconds())
	lock := wire.Create("/lock", nil, wire.Ephemeral)
	holder.OK(lock)
	doubted := make(chan doubt, 1)
	go func() { doubted <- ping(holder) }()
	rival.Want(wire.NodeExists, lock)
	rival.OK(wire.Exists("/lock", true))

	cut := time.Now()
	e.Split(minority, majority)
	rival.WantEvent(wire.Deleted, "/lock")
	free := time.Now()
	rival.OK(lock)

	d := <-doubted
	harness.Check(t, d.err)
	t.Logf("after the cut, the holder doubted in %v, and the lock was free in %v", d.at.Sub(cut), free.Sub(cut))
	if d.at.Before(cut) || !d.at.Before(free) {
		t.Error("the holder must doubt after the cut, and before the lock is free")
	}
	return d
}

func TestALocksHolderDoubtsBeforeAnotherClientCanHaveTheLock(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		layout
		minority func(ensemble) harness.Ensemble
	}{
		"follower": {votersOnly, func(e ensemble) harness.Ensemble { return e.followers()[:1] }},
		"leader":   {votersOnly, func(e ensemble) harness.Ensemble { return harness.Ensemble{e.leader()} }},
		"observer": {observerOfLeader, func(e ensemble) harness.Ensemble { return harness.Ensemble{e.observer()} }},
		"observer and its master": {observerOfMaster, func(e ensemble) harness.Ensemble {
			return harness.Ensemble{e.observer(), e.master()}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := serve(t, test.layout, harness.Config{})
			e.wantDoubtFirst(test.minority(e)...)
		})
	}
}

// Beside a voter without heartbeats, a follower that is cut off goes on following for syncLimit, which outlasts the
// session. Only the lease then keeps it from answering the holder's pings.
func TestALocksHolderDoubtsWhileItsFollowerStillFollows(t *testing.T) {
	t.Parallel()
	eachOlderKind(t, func(t *testing.T, older harness.Kind) {
		e := prepare(t, votersOnly, harness.Config{})
		// The follower joins last, so that it is never told to give up on a short silence.
		harness.Check(t, e.Ensemble[1:].Start(older, zabKeeper))
		follower := e.Ensemble[0]
		harness.Check(t, follower.Start(zabKeeper))
		harness.Equal(t, "the leader", e.leader().ID, 3)
		if e.wantDoubtFirst(follower).closed {
			t.Error("the follower has closed the connection, so this has not tested the lease")
		}
	})
}
