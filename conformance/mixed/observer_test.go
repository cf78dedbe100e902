//go:build conformance

package mixed

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// This test has only two voters, because several followers on one host would all try to bind the same
// observerMasterPort.
func TestObserver(t *testing.T) {
	eachPair(t, func(t *testing.T, voting, observing harness.Kind) {
		e := layOut(t, []harness.Kind{voting, voting, observing})
		follower, leader, observer := e[0], e[1], e[2]
		line := observer.serverLine(t)
		for _, m := range e {
			m.replaceInConfig(t, line, asObserver(line))
		}
		port := harness.FreePort(t)
		masterPort := fmt.Sprint("observerMasterPort=", port.Number)
		harness.Check(t, follower.Configure(masterPort))
		start(t, follower, leader)
		e.expectLeader(t, leader)

		observe := func(t *testing.T, master, idle *member) {
			l := startLoad(t, steady, follower, leader)
			start(t, observer)
			l.finish(t)
			harness.AwaitMode(t, observer.Server, "observer")
			master.awaitMetric(t, "synced_observers", 1)
			if idle != nil {
				idle.awaitMetric(t, "synced_observers", 0)
			}
			checkClients(t, observer, leader)
			startLoad(t, flatOut, e...).finish(t)
			e.expectAgreement(t)
			if ways := observer.synchronizations(); len(ways) != 1 {
				t.Fatalf("%v has had to synchronize again: %v", observer, ways)
			}
		}
		step(t, "of the leader", func(t *testing.T) { observe(t, leader, nil) })
		observer.Kill()
		harness.Check(t, observer.Configure(masterPort))
		step(t, "of a follower", func(t *testing.T) {
			observe(t, follower, leader)
			checkExpiry(t, observer)
		})
	})
}
