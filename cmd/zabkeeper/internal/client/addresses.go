package client

import (
	"context"
	"strings"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// Members returns the client address of each member by its id, as the first of the Servers that tells has them. A
// standalone server has the id 0. An address is empty if it cannot be the member's own.
func (t Target) Members(ctx context.Context) (members map[int64]string, err error) {
	for _, source := range t.Servers {
		var text string
		if text, err = t.membershipAt(ctx, source); err != nil {
			continue
		}
		if !strings.Contains(text, "server.") {
			return map[int64]string{0: source}, nil
		}
		membership, err := quorum.Parse(text)
		if err != nil {
			return nil, err
		}
		members = map[int64]string{}
		uses := map[string]int{}
		for _, s := range membership.Servers() {
			members[int64(s.ID)] = MemberAddress(s, source, t.Secure)
			uses[members[int64(s.ID)]]++
		}
		for id, addr := range members {
			// Members that share a host get the same address if their lines have no client port.
			if uses[addr] > 1 || isLoopback(addr) && !isLoopback(source) {
				members[id] = ""
			}
		}
		return members, nil
	}
	return nil, err
}
