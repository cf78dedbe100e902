//go:build conformance

package mixed

import (
	"fmt"
	"regexp"
	"strconv"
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
		log := harness.ReadFile(t, name)
		for _, line := range mismatchLine.FindAllString(log, -1) {
			if !m.isFalseAlarm(line, log) {
				t.Fatalf("%s: %s", name, line)
			}
		}
	}
	if !m.Running() {
		return
	}
	allowed := 0.0
	if mismatchLine.MatchString(m.Log()) {
		allowed = 2 // The false alarm counts for the snapshot's digest, and again for that of the same txn.
	}
	count, err := m.Monitor("digest_mismatches_count")
	harness.Check(t, err)
	if count > allowed {
		t.Fatalf("%v has counted %v digest mismatches", m, count)
	}
}

var snapshotDigestLine = regexp.MustCompile(`The digest in the snapshot .* zxid as (0x\w+)`)

// isFalseAlarm reports whether a line of a log is the mismatch that Apache can find in a tree that is right. Its snapshot
// may hold parts of a multi that the snapshot's digest does not cover, and DataTree.compareSnapshotDigests then fails at that
// digest's zxid, which is logged in decimal. Every later txn is still compared.
func (m *member) isFalseAlarm(line, log string) bool {
	loaded := snapshotDigestLine.FindStringSubmatch(log)
	if loaded == nil || !m.snapshotsAmidMultis {
		return false
	}
	zxid, _ := strconv.ParseInt(loaded[1], 0, 64)
	return regexp.MustCompile(fmt.Sprintf(`[:,]%d(,|$)`, zxid)).MatchString(line)
}
