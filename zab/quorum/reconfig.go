package quorum

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Reconfigure returns the membership that a reconfig request asks for, with version 0. If newMembers
// is not nil, even if it is empty, it replaces m as a whole. Otherwise the ids in leaving are removed,
// and then each server line in joining is added or replaces the line with the same id. All three lists
// are separated by commas.
//
// The caller checks that enough voters remain, and that several addresses for
// one server are allowed.
func (m *Membership) Reconfigure(joining, leaving, newMembers []byte) (*Membership, error) {
	if newMembers != nil {
		next, err := parseText(strings.ReplaceAll(string(newMembers), ",", "\n"))
		if err != nil {
			return nil, err
		}
		return next.WithVersion(0), nil
	}
	if len(m.groups) > 0 {
		return nil, errors.New("a membership with groups can only be replaced as a whole")
	}
	r := roster{servers: map[ServerID]Server{}, users: map[string]int{}}
	for _, s := range m.servers {
		r.add(s)
	}
	for _, text := range items(string(leaving), ",") {
		id, err := parseID[ServerID](text)
		if err != nil {
			return nil, err
		}
		r.remove(id)
	}
	for _, text := range items(string(joining), ",") {
		s, err := parseJoiner(text)
		if err != nil {
			return nil, err
		}
		r.remove(s.ID)
		for _, address := range exclusiveAddresses(s) {
			if r.users[address] > 0 {
				return nil, fmt.Errorf("server %d: another server has the address %s", s.ID, address)
			}
		}
		r.add(s)
	}
	return majority(slices.Collect(maps.Values(r.servers))), nil
}

// A roster is the set of servers while a reconfig is applied to it.
type roster struct {
	servers map[ServerID]Server
	users   map[string]int // How often each exclusive address occurs.
}

func (r roster) add(s Server) {
	r.servers[s.ID] = s
	for _, address := range exclusiveAddresses(s) {
		r.users[address]++
	}
}

func (r roster) remove(id ServerID) {
	for _, address := range exclusiveAddresses(r.servers[id]) {
		r.users[address]--
	}
	delete(r.servers, id)
}

// items splits a list, trims its items and drops the empty ones.
func items(list, separator string) []string {
	var out []string
	for item := range strings.SplitSeq(list, separator) {
		item = strings.TrimSpace(item)
		if item != "" {
			out = append(out, item)
		}
	}
	return out
}

func parseJoiner(text string) (Server, error) {
	parts := items(text, "=")
	if len(parts) != 2 {
		return Server{}, fmt.Errorf("%q does not fit server.N=addresses", text)
	}
	// Whatever precedes the last dot is ignored, so "4=..." is legal too.
	id, err := parseID[ServerID](parts[0][strings.LastIndex(parts[0], ".")+1:])
	if err != nil {
		return Server{}, err
	}
	s, err := parseServer(id, parts[1])
	if err != nil {
		return Server{}, fmt.Errorf("server %d: %w", id, err)
	}
	if s.ClientHost == "" {
		return Server{}, fmt.Errorf("server %d: a joining server needs a client port", id)
	}
	return s, nil
}

// exclusiveAddresses returns the addresses of s that no other server may have, which are all but
// wildcard and loopback addresses. Names are compared as written, because nothing is resolved here.
func exclusiveAddresses(s Server) []string {
	var out []string
	add := func(host string, port int) {
		host = strings.ToLower(host)
		ip, _ := netip.ParseAddr(host) // A host name gives the zero Addr, which is neither loopback nor a wildcard.
		if host != "" && host != "localhost" && !ip.IsLoopback() && !ip.IsUnspecified() {
			out = append(out, hostPort(host, port))
		}
	}
	for _, a := range s.Addresses {
		add(a.Host, a.QuorumPort)
		add(a.Host, a.ElectionPort)
	}
	add(s.ClientHost, s.ClientPort)
	return out
}
