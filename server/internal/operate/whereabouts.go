package operate

import (
	"context"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/clients"
)

// A whereabout is what top and du show of a session.
type whereabout struct {
	member     int64
	address    string // It and the identities are empty if they are unknown, or not for the caller to see.
	identities []string
	connected  bool
}

// whereabouts tells where each session is, or was last. One that no member has recorded, such as a client of Apache,
// is taken to be on the member that made its id.
func (s *Service) whereabouts(ctx context.Context, administrator bool, sessions []proto.SessionID) map[proto.SessionID]whereabout {
	moments := make([]clients.Moment, len(sessions))
	for i, id := range sessions {
		moments[i].Session = id
	}
	found, _ := s.Clients(ctx, moments) // The caller has asked the same members, and names those that it could not see.
	makers := map[byte]int64{}
	for _, id := range s.memberIDs() {
		makers[byte(id)] = int64(id)
	}
	all := make(map[proto.SessionID]whereabout, len(sessions))
	for i, id := range sessions {
		maker, isMember := makers[byte(id>>56)]
		w := whereabout{member: maker, identities: []string{}}
		if !isMember {
			w.member = int64(byte(id >> 56))
		}
		if c := found[i]; c != nil {
			w.member, w.connected = c.Member, !c.Disconnected
			if administrator {
				w.address, w.identities = c.Address, append(w.identities, c.Identities...)
			}
		}
		all[id] = w
	}
	return all
}
