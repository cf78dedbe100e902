//go:build conformance

package mixed

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// The close of a session whose ephemerals have very many parents carries no digest, nor do the txns just behind it.
func TestOthersFollowAndReplayTheCloseOfAWideSession(t *testing.T) {
	t.Parallel()
	for _, kind := range []harness.Kind{harness.Apache39, harness.Release} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			e := layOut(t, []harness.Kind{harness.ZabKeeper, kind, harness.ZabKeeper})
			follower, other, leader := e[0], e[1], e[2]
			start(t, follower, leader)
			start(t, other)
			e.expectLeader(t, leader)

			var creates, sets []wire.Request
			for i := range 1500 {
				parent := fmt.Sprint("/", i)
				creates = append(creates, wire.Create(parent, nil, wire.Persistent), wire.Create(parent+"/lock", nil, wire.Ephemeral))
				sets = append(sets, wire.SetData(parent, []byte("x")))
			}
			owner := open(t, follower)
			owner.do(t, wire.Multi(creates...))
			s := open(t, leader)
			closing := wire.Req(wire.OpCloseSession)
			harness.Check(t, owner.send(closing))
			s.do(t, sets...)
			_, err := owner.receive(closing)
			harness.Check(t, err)
			s.do(t, wire.Delete("/0"), wire.Create("/2/lock", nil, wire.Persistent))
			e.expectAgreement(t)

			other.Kill()
			start(t, other)
			s.do(t, wire.Delete("/1"))
			e.expectAgreement(t)
		})
	}
}
