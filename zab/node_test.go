package zab

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// leading returns server 3 as the leader of epoch 2, and the links of its two followers.
func leading() (*Node, []Link) {
	c := newCluster()
	for id := range quorum.ServerID(3) {
		c.start(id+1, []proto.Zxid{proto.NewZxid(1, 1)})
	}
	c.wait(resendInterval)
	c.settle([]quorum.ServerID{1, 2, 3})
	return c.members[3].node, []Link{1, 2}
}

func requestsTaken(n *Node) (from []Link) {
	for a := n.Next(); a != nil; a = n.Next() {
		if request, ok := a.(*FromLearner); ok {
			from = append(from, request.Link)
		}
	}
	return from
}

func TestRequestsThatAreNotTakenEndWithTheRoleOrTheLink(t *testing.T) {
	request := peer.Packet{Type: peer.Request}
	for name, c := range map[string]struct {
		then func(n *Node, links []Link)
		want string
	}{
		"nothing happens":       {func(*Node, []Link) {}, "[1 2]"},
		"a learner is dropped":  {func(n *Node, links []Link) { n.Drop(links[0], io.EOF) }, "[2]"},
		"the leader steps down": {func(n *Node, _ []Link) { n.look("a test") }, "[]"},
	} {
		n, links := leading()
		n.Packet(links[0], request)
		n.Packet(links[1], request)
		c.then(n, links)
		if got := fmt.Sprint(requestsTaken(n)); got != c.want {
			t.Errorf("%s: requests come from %s, want %s", name, got, c.want)
		}
	}
}

func TestABrokenInvariantPanics(t *testing.T) {
	for want, mistake := range map[string]func(*Node){
		"invariant 3":  func(n *Node) { n.role.(*leader).commit(n.history.Last() + 1) },
		"invariant 4":  func(n *Node) { n.Propose(txnAt(n.LastProposed()+2), nil) },
		"invariant 8":  func(n *Node) { n.setAcceptedEpoch(n.acceptedEpoch) },
		"invariant 12": func(n *Node) { n.history.truncate(0) },
		"invariant 13": func(n *Node) {
			for range 2 {
				zxid := n.LastProposed() + 1
				n.Propose(txnAt(zxid), n.active.WithVersion(zxid))
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want+" is broken") {
					t.Errorf("it panics with %s", got)
				}
			}()
			n, _ := leading()
			mistake(n)
		})
	}
}

func TestAProposalAllocatesNoActions(t *testing.T) {
	n, links := leading()
	bytes := make([]byte, 40)
	const proposals = 100
	allocations := testing.AllocsPerRun(20, func() {
		for range proposals {
			n.Packet(links[0], peer.Packet{Type: peer.Request})
			n.Propose(Txn{n.LastProposed() + 1, bytes}, nil)
		}
		for n.Next() != nil {
		}
	})
	if allocations > proposals/20 { // The History grows now and then.
		t.Errorf("%d proposals allocate %v times", proposals, allocations)
	}
}

func TestALeaderBlamesSilentFollowersOnlyIfItWasRunningItself(t *testing.T) {
	for want, frozen := range map[string]bool{"it has been silent": false, "this server did not run": true} {
		n, _ := leading()
		var log strings.Builder
		n.log = zerolog.New(&log)
		for end := n.now + 2*n.options.SyncTime; n.now < end && n.Status().Role == Leading; {
			next := n.deadline
			if frozen {
				next = end
			}
			n.Advance(next)
			n.Flush()
		}
		if got := log.String(); strings.Count(got, `"`+want) < 2 || strings.Contains(got, "silent") == frozen {
			t.Errorf("want %q for both followers in:\n%s", want, got)
		}
	}
}
