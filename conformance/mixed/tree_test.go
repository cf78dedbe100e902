//go:build conformance

package mixed

import (
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const configNode = "/zookeeper/config"

// tree describes all that a client can learn about each znode of m, by path. Nothing may be writing to them.
func (m *member) tree(t *testing.T) map[string]string {
	t.Helper()
	s := open(t, m) // That is a write, so m has applied every earlier one.
	s.do(t, wire.Auth("digest", superUser))
	nodes := map[string]string{}
	for queue := []string{"/"}; len(queue) > 0; {
		batch := queue[:min(len(queue), 100)]
		queue = queue[len(batch):]
		var reqs []wire.Request
		for _, p := range batch {
			reqs = append(reqs, wire.GetData(p, false), wire.Req(wire.OpGetACL, p), wire.GetChildren(p, false))
		}
		replies := s.do(t, reqs...)
		for i, p := range batch {
			node, acl, children := replies[3*i], replies[3*i+1], replies[3*i+2]
			if p == configNode {
				node.Stat.Mtime = 0 // Each server stamps it from its own clock.
			}
			nodes[p] = fmt.Sprintf("%v crc=%08x null=%v acl=%v", node.Stat, crc32.ChecksumIEEE(node.Data), node.Data == nil, acl.ACL)
			for _, name := range children.Names {
				queue = append(queue, path.Join(p, name))
			}
		}
	}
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
			if diffs := differences(m.tree(t), want); len(diffs) > 0 {
				t.Fatalf("%v differs from the leader, %v, in %d of %d znodes:\n%s",
					m, leader, len(diffs), len(want), strings.Join(diffs[:min(len(diffs), 8)], "\n"))
			}
		}
		m.expectNoDigestMismatch(t)
	}
}

func differences(got, want map[string]string) (diffs []string) {
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, p := range slices.Sorted(maps.Keys(all)) {
		if got[p] != want[p] {
			diffs = append(diffs, fmt.Sprintf("%s\n\t got %s\n\twant %s", p, got[p], want[p]))
		}
	}
	return diffs
}

var mismatchLine = regexp.MustCompile(`(digest mismatch|Digests are not matching).*`)

func (m *member) expectNoDigestMismatch(t *testing.T) {
	t.Helper()
	// The counter ends with its process; the logs stay.
	for _, name := range glob(t, m.Dir, "*.log") {
		if line := mismatchLine.FindString(harness.ReadFile(t, name)); line != "" {
			t.Fatalf("%s: %s", name, line)
		}
	}
	if m.Running() {
		count, err := m.Monitor("digest_mismatches_count")
		harness.Check(t, err)
		if count != 0 {
			t.Fatalf("%v counts %v digest mismatches", m, count)
		}
	}
}
