// Package reconfig changes an ensemble's membership by one server, and refuses what would lose the quorum. It works on
// ZabKeeper, on Apache and on a mix of them, since the change itself is a client's reconfig.
package reconfig

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A Change is what an operator asks for.
type Change struct {
	Kind Kind
	ID   quorum.ServerID
	// Check, unless it is nil, may refuse the change. It runs once the membership has been read, just before the reconfig.
	Check func(*client.Client) error

	server quorum.Server // Only for Add.
}

// A Kind is a kind of Change.
type Kind string

// The kinds. Add with a member's own addresses and the other role is the same as Promote or Demote.
const (
	Add     Kind = "add"
	Remove  Kind = "remove"
	Promote Kind = "promote"
	Demote  Kind = "demote"
)

// Parse reads a server line for Add, and an id for the other kinds.
func Parse(kind Kind, text string) (Change, error) {
	if kind != Add {
		id, err := strconv.ParseInt(strings.TrimPrefix(text, "server."), 10, 64)
		if err != nil {
			return Change{}, fmt.Errorf("%q is not a server's id", text)
		}
		return Change{Kind: kind, ID: quorum.ServerID(id)}, nil
	}
	alone, err := new(quorum.Membership).Reconfigure([]byte(text), nil, nil)
	if err == nil && (len(alone.Servers()) != 1 || !strings.HasPrefix(text, "server.")) {
		err = fmt.Errorf("%q is not one server line", text)
	}
	if err != nil {
		return Change{}, fmt.Errorf("%w. Write it in quotes, such as 'server.4=zk4:2888:3888;2181'", err)
	}
	s := alone.Servers()[0]
	if s.ID < 0 || s.ClientPort == 0 || slices.ContainsFunc(s.Addresses, func(a quorum.Address) bool { return a.QuorumPort == 0 || a.ElectionPort == 0 }) {
		return Change{}, errors.New("a server line needs an id that is not negative, and ports above 0")
	}
	return Change{Kind: Add, ID: s.ID, server: s}, nil
}

// String is how the audit log shows the change.
func (c Change) String() string {
	if c.Kind == Add {
		return "add " + c.server.String()
	}
	return fmt.Sprintf("%s %d", c.Kind, c.ID)
}

// joining returns the line that the reconfig adds or replaces.
func (c Change) joining(now *quorum.Membership) (quorum.Server, error) {
	old, isMember := now.Server(c.ID)
	s := c.server
	if c.Kind != Add {
		s = old
		s.Observer = c.Kind == Demote
	}
	switch {
	case !isMember && c.Kind != Add:
		return s, noSuchServer(c.ID)
	case isMember && (!slices.Equal(s.Addresses, old.Addresses) || old.ClientHost != "" && s.ClientAddress() != old.ClientAddress()):
		return s, fmt.Errorf("the id %d is taken, by %v. To move that server, remove it and add it again", c.ID, old)
	case isMember && s.Observer == old.Observer:
		return s, fmt.Errorf("server %d is %s already", c.ID, roleOf(s))
	case s.ClientHost == "":
		return s, fmt.Errorf("a reconfig needs a client port, which the line of server %d lacks. Run member add '%v;PORT'", c.ID, s)
	}
	for _, other := range now.Servers() {
		for _, address := range addressesOf(s) {
			if !isMember && slices.Contains(addressesOf(other), address) {
				return s, fmt.Errorf("the address %s is taken, by %v", address, other)
			}
		}
	}
	return s, nil
}

func noSuchServer(id quorum.ServerID) error {
	return fmt.Errorf("server %d is not in the membership", id)
}

func roleOf(s quorum.Server) string {
	if s.Observer {
		return "an observer"
	}
	return "a voter"
}

// addressesOf lists all ports of a server. The server's own check passes over wildcards and loopback addresses.
func addressesOf(s quorum.Server) []string {
	all := slices.Concat(s.QuorumAddresses(), s.ElectionAddresses())
	if s.ClientHost != "" {
		all = append(all, clientAddress(s))
	}
	for i := range all {
		if all[i] = strings.ToLower(all[i]); strings.HasPrefix(all[i], "localhost:") {
			all[i] = strings.Replace(all[i], "localhost", "127.0.0.1", 1)
		}
	}
	return all
}

func clientAddress(s quorum.Server) string {
	if net.ParseIP(s.ClientHost).IsUnspecified() {
		s.ClientHost = s.Addresses[0].Host
	}
	return s.ClientAddress()
}
