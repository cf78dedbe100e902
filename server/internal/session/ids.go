package session

import (
	"math"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// IDs hands out the ids of new sessions. They are laid out as in Apache's SessionTrackerImpl: the
// server's id, 40 bits of a millisecond clock, and a count.
type IDs struct{ last proto.SessionID }

// Restart takes the clock's bits anew, as at every change of role. The ids never go back.
func (g *IDs) Restart(server quorum.ServerID, unixMs int64) {
	first := proto.SessionID(int64(server)<<56 | unixMs&(1<<40-1)<<16)
	if g.last == 0 || first > g.last {
		g.last = first - 1
	}
}

// Next returns an id that is not taken. One could be, since the clock's bits repeat.
func (g *IDs) Next(identity *peer.Identity, taken func(proto.SessionID) bool) proto.SessionID {
	for {
		g.last++
		// As a znode's owner, 0 means none and the lowest value means a container.
		if id := tagged(identity, g.last); id != math.MinInt64 && id != 0 && !taken(id) {
			return id
		}
	}
}
