package transport

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
)

func TestOnlyAVoteOnThePresentConnectionShowsWhetherAMemberOffersControl(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	await := func(what string, offers, known bool) {
		eventually(t, what, func() bool {
			o, k := v.OffersControl(3)
			return o == offers && k == known
		})
	}
	await("a member without a connection", false, false)
	conn := dial(t, v.own, hello(3, v.higher.Addr().String()))

	own := vote
	own.Handshake.Features = peer.Identities | peer.Control
	send(t, conn, jute.AppendBuffer(nil, own.Append(nil)))
	await("a member that has voted with the feature", true, true)

	conn = dial(t, v.own, hello(3, v.higher.Addr().String()))
	await("a member that has not voted on its new connection", false, false)
	send(t, conn, voteBytes)
	await("Apache in its place", false, true)
}
