//go:build conformance

package continuity

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// withoutElection fails if the epoch changes while disturb runs, or a client of one of the given members notices.
func (e ensemble) withoutElection(members harness.Ensemble, disturb func(*load)) {
	e.t.Helper()
	epoch, l := e.epoch(), startLoad(e.t, members...)
	disturb(l)
	l.finish()
	harness.Equal(e.t, "the epoch", e.epoch(), epoch)
}

func TestAFollowerThatCannotHearTheLeaderDeposesNobody(t *testing.T) {
	e := serve(t, votersOnly, harness.Config{})
	leader, deaf := e.leader(), e.followers()[0]
	e.withoutElection(e.Without(deaf), func(l *load) {
		c := open(t, deaf)
		e.Mute(harness.Ensemble{leader}, harness.Ensemble{deaf})
		c.WantClosed() // By now it has asked the others for another leader, and has given up.
		l.awaitRounds(1)
		e.Heal()
		e.leader()
	})
}

func TestAShortPauseDeposesNobody(t *testing.T) {
	const pause = 100 * time.Millisecond
	e := serve(t, votersOnly, harness.Config{})
	l := startLoad(t, e.Ensemble...)
	for _, pick := range []func() harness.Ensemble{
		func() harness.Ensemble { return harness.Ensemble{e.leader()} },
		e.followers,
		func() harness.Ensemble { return e.Ensemble },
	} {
		// A busy machine may stretch the pause until an election is in order. Such a try shows nothing, and is repeated.
		harness.Await(t, "a pause has been short", func() bool {
			epoch, paused, began := e.epoch(), pick(), time.Now()
			for _, s := range paused {
				harness.Check(t, s.Freeze())
			}
			time.Sleep(pause)
			for _, s := range paused {
				harness.Check(t, s.Thaw())
			}
			short := time.Since(began) < 2*pause
			l.awaitRounds(1)
			if short {
				harness.Equal(t, "the epoch", e.epoch(), epoch)
			}
			return short
		})
	}
	l.finish()
}

func TestALongRoundTripDeposesNobody(t *testing.T) {
	e := serve(t, observerOfLeader, harness.Config{})
	e.withoutElection(e.Ensemble, func(l *load) {
		e.Delay(150 * time.Millisecond)
		l.awaitRounds(4 * roundsInFlight)
	})
}

// serveAudited starts voters that each keep an audit log in their own directory.
func serveAudited(t *testing.T) ensemble {
	e := prepare(t, votersOnly, harness.Config{Settings: []string{"audit.enable=true"}})
	for _, s := range e.Ensemble {
		harness.Check(t, s.Configure("log.dir="+s.Dir))
	}
	harness.Check(t, e.Start(zabKeeper, zabKeeper, zabKeeper))
	return e
}

// blockReplica keeps a member's replica in one batch, while the rest of its process runs on. It uses the replica's wait
// for an audit log that is 8 MiB behind: it puts a FIFO in the place of that log, and sends writes with long paths. It
// returns once one of them has gone unanswered for a second, which is about three times the limit of silence.
func blockReplica(t *testing.T, s *harness.Server) (release func()) {
	const pathBytes, logBytes = 512 << 10, 8 << 20
	c, fifo := open(t, s), filepath.Join(s.Dir, "fifo")
	harness.Check(t, syscall.Mkfifo(fifo, 0o600))
	log, err := os.OpenFile(fifo, os.O_RDWR, 0) // Open for writing too, it waits for no writer and never ends.
	harness.Check(t, err)
	t.Cleanup(func() { _ = log.Close() })
	harness.Check(t, os.Rename(fifo, filepath.Join(s.Dir, "zookeeper_audit.log")))

	// The writes go on by themselves, so that the replica is blocked even if a slow reply was taken for that.
	const writes = 2 * logBytes / pathBytes
	answered := make(chan error, writes)
	go func() {
		for range writes {
			_, err := c.Do(wire.Delete("/" + strings.Repeat("x", pathBytes)))
			answered <- err
		}
	}()
	for n := range writes {
		var blocked <-chan time.Time
		if n*pathBytes >= logBytes {
			blocked = time.After(time.Second)
		}
		select {
		case err := <-answered:
			harness.Check(t, err)
		case <-blocked:
			return func() { go func() { _, _ = io.Copy(io.Discard, log) }() }
		}
	}
	t.Fatal("the replica does not wait for its audit log")
	return nil
}

func TestOneLongBatchDeposesNobody(t *testing.T) {
	e := serveAudited(t)
	e.withoutElection(e.followers(), func(*load) {
		release := blockReplica(t, e.leader())
		release()
	})
}

func TestALeaderWhoseReplicaIsStuckIsReplaced(t *testing.T) {
	e := serveAudited(t)
	old := e.leader()
	l := startLoad(t, e.followers()...)
	release := blockReplica(t, old)
	e.leader(old)
	l.awaitRounds(1)
	release()
	e.wantNoDigestMismatch()
	l.finish()
}
