//go:build conformance

package continuity

import (
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const (
	zabKeeper = harness.ZabKeeper
	voters    = 3
)

// A layout says whether the voters have an observer, and where it learns from.
type layout string

const (
	votersOnly       layout = "no observer"
	observerOfLeader layout = "an observer of the leader"
	observerOfMaster layout = "an observer behind an observer master"
)

type ensemble struct {
	*harness.Network
	t *testing.T
}

func prepare(t *testing.T, l layout, cfg harness.Config) ensemble {
	observers := 1
	if l == votersOnly {
		observers = 0
	}
	n := harness.PrepareNetwork(t, voters, observers, cfg)
	if l == observerOfMaster {
		harness.Check(t, n.UseObserverMasters())
	}
	return ensemble{n, t}
}

func serve(t *testing.T, l layout, cfg harness.Config) ensemble {
	e := prepare(t, l, cfg)
	harness.Check(t, e.Start(slices.Repeat([]harness.Kind{zabKeeper}, len(e.Ensemble))...))
	return e
}

// leader waits until all members but those given serve under one leader.
func (e ensemble) leader(absent ...*harness.Server) *harness.Server {
	e.t.Helper()
	leader, err := e.Without(absent...).Leader()
	harness.Check(e.t, err)
	return leader
}

func (e ensemble) followers() harness.Ensemble { return e.Ensemble[:voters].Without(e.leader()) }

func (e ensemble) observer() *harness.Server { return e.Ensemble[voters] }

// master returns the voter from which the observer learns.
func (e ensemble) master() (master *harness.Server) {
	e.t.Helper()
	harness.Await(e.t, "one voter has the observer", func() bool {
		masters := slices.DeleteFunc(slices.Clone(e.Ensemble[:voters]), func(s *harness.Server) bool {
			count, err := s.Monitor("synced_observers") // A follower without observers may lack the line.
			return err != nil || count == 0
		})
		if len(masters) == 1 {
			master = masters[0]
		}
		return master != nil
	})
	return master
}

// epoch returns the epoch of a new write. Each election begins another.
func (e ensemble) epoch() int64 {
	e.t.Helper()
	return open(e.t, e.leader()).OK(wire.SetData("/", nil)).Zxid >> 32
}

func (e ensemble) wantNoDigestMismatch() {
	e.t.Helper()
	e.leader()
	for _, s := range e.Ensemble {
		harness.WantNoDigestMismatch(e.t, s)
	}
}

// open opens a session with the longest timeout that the default settings allow.
func open(t *testing.T, s *harness.Server) wiretest.Client {
	t.Helper()
	return wiretest.Greet(t, s.Addr, wire.Hello{Timeout: 40_000})
}
