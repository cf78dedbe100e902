//go:build conformance

package nemesis

import (
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// The faults mean nothing if a member has a way round the proxies.
func TestEveryLinkPassesThroughTheNetwork(t *testing.T) {
	t.Parallel()
	n := harness.PrepareNetwork(t, 3, 1, harness.Config{})
	harness.Check(t, n.UseObserverMasters())
	harness.Check(t, n.Start(slices.Repeat([]harness.Kind{harness.ZabKeeper}, 4)...))
	observer := n.Ensemble[3]

	const roundTrip = 150 * time.Millisecond
	n.Delay(roundTrip)
	began := time.Now()
	conn, _, err := wire.Connect(observer.Addr, wire.Hello{Timeout: 30000})
	harness.Check(t, err)
	defer conn.Close()
	if took := time.Since(began); took < 2*roundTrip {
		t.Errorf("a write through an observer took %v, which is less than two round trips", took)
	}
	n.Delay(0)

	old, err := n.Leader()
	harness.Check(t, err)
	n.Isolate(old)
	n.Isolate(observer)
	harness.AwaitMode(t, old, "")
	harness.AwaitMode(t, observer, "")
	_, err = n.Without(old, observer).Leader()
	harness.Check(t, err)
	n.Heal()
	harness.AwaitMode(t, old, "follower")
	harness.AwaitMode(t, observer, "observer")
}
