//go:build conformance

package mixed

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const configNode = "/zookeeper/config"

// tree describes all that a client can learn about each znode of m, by path. Nothing may be writing to them.
func (m *member) tree(t *testing.T) map[string]wiretest.Node {
	t.Helper()
	s := open(t, m) // Opening a session is a write, so m has applied every earlier write.
	s.do(t, wire.Auth("digest", superUser))
	// No znode is being deleted, so every read has to succeed.
	nodes := wiretest.ReadTree(t, func(reqs ...wire.Request) ([]wire.Reply, error) { return s.do(t, reqs...), nil }, "/")
	config := nodes[configNode]
	config.Mtime = 0 // Each server takes this time from its own clock.
	nodes[configNode] = config
	s.close(t)
	return nodes
}

// expectAgreement checks that the running members have the same tree, and that no process has ever found a digest wrong.
func (e ensemble) expectAgreement(t *testing.T) {
	t.Helper()
	leader := e.leader(t)
	want := leader.tree(t)
	for _, m := range e {
		if m.Running() && m != leader {
			wiretest.WantTree(t, fmt.Sprintf("between %v and the leader, %v", m, leader), m.tree(t), want)
		}
		m.expectNoDigestMismatch(t)
	}
}

var mismatchLine = regexp.MustCompile(`(digest mismatch|Digests are not matching).*`)

func (m *member) expectNoDigestMismatch(t *testing.T) {
	t.Helper()
	// The counter starts at zero in each process, so check the logs of earlier processes too.
	for _, name := range harness.Glob(t, m.Dir, "*.log") {
		if line := mismatchLine.FindString(harness.ReadFile(t, name)); line != "" {
			t.Fatalf("%s: %s", name, line)
		}
	}
	if m.Running() {
		harness.WantNoDigestMismatch(t, m.Server)
	}
}
