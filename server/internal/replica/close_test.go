package replica

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// The session has so many ephemerals that the server deletes them, and sends their watch events, in
// several batches.
func TestEachOfManyEphemeralsIsAnnouncedOnceAndInOrderBeforeTheCloseIsAnswered(t *testing.T) {
	const ephemerals = 3000
	var audited []byte
	g := newAuditedRig(t, func(lines []byte) { audited = append(audited, lines...) })
	requests := [][]byte{createFrame("/owned", proto.Persistent)}
	for i := range ephemerals {
		requests = append(requests, createFrame(fmt.Sprintf("/owned/%04d", i), proto.Ephemeral))
	}
	const recursive int32 = 1
	g.exchange(append(requests, frame(proto.OpAddWatch, "/owned", jute.AppendInt(nil, recursive)...)))
	audited = nil
	g.exchange([][]byte{frame(proto.OpCloseSession, "")[:8]})

	all := jute.NewReader(g.replies.Bytes())
	for i := range ephemerals {
		event := jute.NewReader(all.Buffer())
		_, _, _ = event.Int(), event.Long(), event.Int()
		if kind, _, path := proto.EventType(event.Int()), event.Int(), string(event.Buffer()); kind != proto.NodeDeleted || path != fmt.Sprintf("/owned/%04d", i) {
			t.Fatalf("event %d has type %d and path %q", i, kind, path)
		}
	}
	if reply := all.Buffer(); len(reply) != 16 || len(all.Rest()) > 0 {
		t.Errorf("after the events come %x and %d bytes", reply, len(all.Rest()))
	}
	if lines := strings.Count(string(audited), "\n"); lines != ephemerals {
		t.Errorf("%d lines are audited", lines)
	}
}
