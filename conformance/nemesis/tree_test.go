//go:build conformance

package nemesis

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

type znode struct {
	data string
	stat wire.Stat
}

type tree map[string]znode

// readTree reads root and everything below it, except the znodes that are deleted meanwhile.
func readTree(s *session, root string) (tree, error) {
	nodes := tree{}
	for queue := []string{root}; len(queue) > 0; {
		batch := queue[:min(len(queue), 200)]
		queue = queue[len(batch):]
		reqs := []wire.Request{asSuperUser()}
		for _, p := range batch {
			reqs = append(reqs, wire.GetData(p, false), wire.GetChildren(p, false))
		}
		replies, err := s.insist(reqs...)
		if err != nil {
			return nil, err
		}
		for i, p := range batch {
			node, children := replies[1+2*i], replies[2+2*i]
			if err := expect(node, wire.OK, wire.NoNode); err != nil {
				return nil, err
			}
			if node.Err == wire.OK {
				nodes[p] = znode{string(node.Data), *node.Stat}
			}
			for _, name := range children.Names {
				queue = append(queue, path.Join(p, name))
			}
		}
	}
	return nodes, nil
}

func asSuperUser() wire.Request {
	scheme, credential, _ := strings.Cut(harness.AdministratorAuth, ":")
	return wire.Auth(scheme, credential)
}

// under returns the znodes at and below root, by their paths from root. The path of root itself is
// "".
func (t tree) under(root string) tree {
	nodes := tree{}
	for p, node := range t {
		if rest, ok := strings.CutPrefix(p+"/", root+"/"); ok {
			nodes[strings.TrimSuffix(rest, "/")] = node
		}
	}
	return nodes
}

// epochs counts the epochs in which the znodes were created.
func (t tree) epochs() int {
	seen := map[int64]bool{}
	for _, node := range t {
		seen[node.stat.Czxid>>32] = true
	}
	return len(seen)
}

func (t tree) checkNoEphemerals() error {
	for p, node := range t {
		if owner := node.stat.EphemeralOwner; owner != 0 {
			return fmt.Errorf("%s of session %#x is still there", p, owner)
		}
	}
	return nil
}

func (t tree) checkEqual(want tree) error {
	for p, node := range want {
		if got := t[p]; got != node {
			return fmt.Errorf("%s is %q %v, not %q %v", p, got.data, &got.stat, node.data, &node.stat)
		}
	}
	if len(t) != len(want) {
		return fmt.Errorf("it has %d znodes, not %d", len(t), len(want))
	}
	return nil
}

// wantVerdict checks that the error contains want, or that there is no error if want is empty.
func wantVerdict(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: the verdict is %v, want %q", name, err, want)
	}
}

func TestTreeCheckers(t *testing.T) {
	one := tree{"/a": {"x", wire.Stat{Version: 1}}}
	wantVerdict(t, "the same", one.checkEqual(one), "")
	wantVerdict(t, "another Stat", tree{"/a": {data: "x"}}.checkEqual(one), "/a is")
	wantVerdict(t, "a znode less", tree{}.checkEqual(one), "/a is")
	wantVerdict(t, "a znode more", one.checkEqual(tree{}), "it has 1 znodes")
	wantVerdict(t, "no ephemeral", one.checkNoEphemerals(), "")
	wantVerdict(t, "an ephemeral", tree{"/a": {stat: wire.Stat{EphemeralOwner: 1}}}.checkNoEphemerals(), "still there")
}
