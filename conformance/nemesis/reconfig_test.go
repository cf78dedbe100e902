//go:build conformance

package nemesis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// reconfigure takes a member's vote away, by making it an observer or removing it, and then gives
// the vote back.
func (n *nemesis) reconfigure() {
	n.settle()
	m := n.victim()
	role := "observer"
	if n.coin() {
		role = removed
	}
	n.assign(m, role)
	n.linger(syncLimit)
	n.assign(m, "participant")
}

const removed = "removed"

// assign gives m a role by a reconfig, and often deals a fault to another member while the reconfig
// is under way.
func (n *nemesis) assign(m *member, role string) {
	n.logf("member %v becomes %s", m, role)
	asked := make(chan struct{})
	other, how := n.shuffled(without(n.members, m))[0], n.rng.IntN(3)
	go func() {
		defer close(asked)
		_ = n.requestRole(other, m, role) // The request is repeated below.
	}()
	n.linger(tick / 10)
	switch {
	case how == 0 && !slices.Contains(n.spared, other):
		n.logf("killing %v", other)
		n.kill(other)
		n.start(other)
	case how == 1:
		n.logf("cutting off %v", other)
		n.split([]*member{other}, n.members)
		n.outlastSyncLimit()
		n.net.Heal()
	}
	<-asked

	n.await("the reconfig", func() error { return n.requestRole(other, m, role) })
	for _, viewer := range n.members {
		n.await(fmt.Sprint("the new membership on member ", viewer), func() error { return n.checkRole(viewer, m, role) })
	}
}

func (n *nemesis) requestRole(via, m *member, role string) error {
	joining, leaving := n.net.Line(via.Server, m.Server, role), wire.Null
	if role == removed {
		joining, leaving = wire.Null, fmt.Sprint(m.ID)
	}
	_, err := n.ask(via, wire.Req(wire.OpReconfig, joining, leaving, wire.Null, int64(-1)))
	return err
}

// checkRole checks m's role as viewer sees it, and that viewer still reaches the other members
// through its own proxies.
func (n *nemesis) checkRole(viewer, m *member, role string) error {
	var lines []string
	for _, other := range n.members {
		if other != m {
			lines = append(lines, n.net.Line(viewer.Server, other.Server, "participant"))
		} else if role != removed {
			lines = append(lines, n.net.Line(viewer.Server, m.Server, role))
		}
	}
	config, err := n.ask(viewer, wire.GetData("/zookeeper/config", false))
	if want := strings.Join(lines, "\n") + "\nversion="; err == nil && !strings.HasPrefix(string(config.Data), want) {
		return fmt.Errorf("it has %q, want %q", config.Data, want)
	}
	return err
}

// ask makes one request as the super user.
func (e *ensemble) ask(m *member, req wire.Request) (wire.Reply, error) {
	s := newSession(e.t.Context(), shortTimeout, m)
	defer s.disconnect()
	replies, err := s.try(asSuperUser(), req)
	if err != nil {
		return wire.Reply{}, err
	}
	return replies[1], expect(replies[1], wire.OK)
}
