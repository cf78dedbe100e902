package replica

import (
	"net/netip"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
)

// These tests are about answers that the Node gives at the end of a batch.

func (g *rig) submit(c *frontend.Client, frames ...[]byte) {
	for _, frame := range frames {
		if err := c.Receive(frame, 0); err != nil {
			g.tb.Fatal(err)
		}
	}
	batch, _ := c.TakeBatch()
	g.step(func() { g.replica.Frontend().Submit(batch) })
}

func (g *rig) countReplies(c *frontend.Client) (n int) {
	g.replies.Reset()
	if c.Outbox.Claim() {
		c.Outbox.Drain(&g.replies)
	}
	for all := jute.NewReader(g.replies.Bytes()); len(all.Rest()) > 0; n++ {
		all.Buffer()
	}
	return n
}

// resumeAfterASync sends a handshake for which the frontend first syncs, and then revalidates. That is
// so for a session that began with a secret password and now has Apache's.
func (g *rig) resumeAfterASync() *frontend.Client {
	const id proto.SessionID = 0x0160_0000_0000_0001
	c, password := g.replica.Frontend().NewClient(netip.MustParseAddrPort("127.0.0.1:2"), func(bool) {}), id.Password()
	g.submit(c, jute.AppendBuffer(jute.AppendLong(make([]byte, 16), id), password[:]))
	return c
}

func TestAnAnswerThatLeadsToAnotherQuestionNeedsNoFurtherBatch(t *testing.T) {
	g := newRig(t)
	if c := g.resumeAfterASync(); g.countReplies(c) != 1 {
		t.Error("the handshake is not answered")
	}
}

func TestAServerThatStopsAnswersAllThatItHasCommitted(t *testing.T) {
	g := newRig(t)
	g.submit(g.client, createFrame("/a", proto.Persistent), frame(proto.OpSync, "/"), createFrame("/b", proto.Persistent))
	resuming := g.resumeAfterASync()
	g.step(func() { g.replica.Retire(time.Second, func() {}) })
	g.step(func() { g.replica.Node().Durable(g.ticket) })
	if n := g.countReplies(g.client); n != 3 {
		t.Errorf("%d of 3 requests are answered", n)
	}
	if g.countReplies(resuming) != 0 || !resuming.Outbox.Closed() {
		t.Error("a handshake that could not be finished is answered, or its connection stays open")
	}
}
