package wiretest

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// Node is all that a client can learn about a znode.
type Node struct {
	wire.Stat
	Data string // quoted, or null
	ACL  string
}

// Tree syncs, and then calls ReadTree.
func (s *Session) Tree(t *testing.T, root string) map[string]Node {
	t.Helper()
	s.Do(t, wire.Req(wire.OpSync, root))
	return ReadTree(t, s.Try, root)
}

// ReadTree returns the znodes at and under root, by path. It leaves out a znode that is deleted while the tree is read.
func ReadTree(t *testing.T, send Sender, root string) map[string]Node {
	t.Helper()
	nodes := map[string]Node{}
	for queue := []string{root}; len(queue) > 0; {
		batch := queue[:min(len(queue), 100)]
		queue = queue[len(batch):]
		var reqs []wire.Request
		for _, p := range batch {
			reqs = append(reqs, wire.GetData(p, false), wire.Req(wire.OpGetACL, p), wire.GetChildren(p, false))
		}
		replies, err := send(reqs...)
		harness.Check(t, err)
		for i, p := range batch {
			data, acl, children := replies[3*i], replies[3*i+1], replies[3*i+2]
			if children.Err == wire.NoNode {
				continue
			}
			if data.Refused() || acl.Refused() || children.Refused() {
				t.Fatalf("reading %s: %v, %v, %v", p, data, acl, children)
			}
			n := Node{Stat: *data.Stat, Data: "null", ACL: fmt.Sprint(acl.ACL)}
			if data.Data != nil {
				n.Data = fmt.Sprintf("%q", data.Data)
			}
			nodes[p] = n
			for _, name := range children.Names {
				queue = append(queue, path.Join(p, name))
			}
		}
	}
	return nodes
}

func (n Node) String() string { return fmt.Sprintf("%+v data %.80s acl %s", n.Stat, n.Data, n.ACL) }

// WantTree ends the test unless got and want hold the same znodes.
func WantTree(t *testing.T, when string, got, want map[string]Node) {
	t.Helper()
	var diffs []string
	for p, w := range want {
		if g, ok := got[p]; !ok {
			diffs = append(diffs, p+" is missing")
		} else if g != w {
			diffs = append(diffs, fmt.Sprintf("%s\n\t got %v\n\twant %v", p, g, w))
		}
	}
	for p := range got {
		if _, ok := want[p]; !ok {
			diffs = append(diffs, p+" should not exist")
		}
	}
	if slices.Sort(diffs); len(diffs) > 0 {
		t.Fatalf("%s, %d of %d nodes differ:\n%s", when, len(diffs), len(want), strings.Join(diffs[:min(len(diffs), 8)], "\n"))
	}
}
