package sim

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
)

// A scriptClient is a client of a subject.
type scriptClient struct {
	m      *subject
	remote *frontend.Client
}

// resume connects a client that has a session already.
func (m *subject) resume(session proto.SessionID) scriptClient {
	c := scriptClient{m, m.replica.Frontend().NewClient(netip.MustParseAddrPort("127.0.0.1:1"), func(bool) {})}
	password := session.Password()
	hello := jute.AppendInt(jute.AppendLong(jute.AppendInt(nil, int32(0)), int64(0)), int32(sessionTimeout.Milliseconds()))
	c.send(jute.AppendBuffer(jute.AppendLong(hello, session), password[:]))
	return c
}

func (c scriptClient) send(frame []byte) {
	err := c.remote.Receive(frame, c.m.now)
	c.m.check(err)
	if batch, ok := c.remote.TakeBatch(); ok {
		c.m.step(func() { c.m.replica.Frontend().Submit(batch) })
	}
}

func (c scriptClient) do(xid int32, k *call) {
	c.send(append(jute.AppendInt(jute.AppendInt(nil, xid), k.op), k.body...))
}

// frames takes the frames that the subject has sent to the client.
func (c scriptClient) frames() (frames [][]byte) {
	var all bytes.Buffer
	if c.remote.Outbox.Claim() {
		c.remote.Outbox.Drain(&all)
	}
	for r := jute.NewReader(all.Bytes()); len(r.Rest()) > 0; {
		frames = append(frames, r.Buffer())
	}
	return frames
}

// expect checks that the client has got exactly these replies since the last call.
func (c scriptClient) expect(want ...string) {
	c.m.t.Helper()
	var got []string
	for _, frame := range c.frames() {
		r := jute.NewReader(frame)
		got = append(got, fmt.Sprintf("xid %d at %s gives %d", r.Int(), zxidText(proto.Zxid(r.Long())), r.Int()))
	}
	if !slices.Equal(got, want) {
		c.m.t.Fatalf("the client got %q, want %q", got, want)
	}
}
