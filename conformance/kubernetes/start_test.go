//go:build apps

package kubernetes

import (
	"net"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func TestAFirstStartInAnyOrderWithNamesThatResolveLate(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name        string
		pods, names [3]int // the order in which the pods start, and that in which their names come right
		crossed     bool   // For a while each name leads to the wrong pod, as when addresses have been used before.
	}{
		{"the first pod last", [3]int{2, 1, 0}, [3]int{1, 2, 0}, false},
		{"the first pod first", [3]int{0, 2, 1}, [3]int{0, 1, 2}, false},
		{"names of the wrong pods", [3]int{1, 0, 2}, [3]int{2, 0, 1}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			e := newTrio(t)
			var start, resolve [3]func()
			for i := range 3 {
				start[i], resolve[i] = e.HoldVolume("data-"+e.pod(i)), e.Resolve(e.name(i))
			}
			e.Install("zabkeeper", "")
			for _, i := range c.pods {
				start[i]()
				e.waitAlive(i)
			}
			for i := range 3 {
				e.wantUnready(i)
			}
			if c.crossed {
				for i := range 3 {
					wrong, _, _ := net.SplitHostPort(e.Addr(e.pod((i+1)%3), 0))
					e.Resolve(e.name(i), wrong)
				}
			}
			for _, i := range c.names {
				// The name stays wrong until the pods have tried it again and again.
				before := e.Lookups(e.name(i))
				e.Wait("lookups of "+e.name(i), func() bool { return e.Lookups(e.name(i)) >= before+6 })
				resolve[i]()
			}
			e.WaitRollout("zabkeeper")

			e.uids()
			harness.Equal(t, "the ensembles that were begun", strings.Count(e.Logs("zabkeeper-?"), "begins a new ensemble"), 1)
			e.wantSound()
			wiretest.Open(t, e.Host("zabkeeper")+":2181").Do(t, wire.Create("/through-the-service", nil, wire.Persistent))
			nodes := map[string]bool{}
			for i := range 3 {
				nodes[e.Pod(e.pod(i)).Spec.NodeName] = true
			}
			harness.Equal(t, "the number of nodes with a voter", len(nodes), 3)
		})
	}
}
