package acl

import (
	"net/netip"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/config"
)

// A caller is a session's identities. It foresees what a server will allow, except for the settings skipACL and
// letAnySaslUserDoX, which no client can see.
type caller []proto.ID

func callerOf(c *client.Client) (caller, error) {
	ids, err := c.WhoAmI()
	if err != nil && client.CodeOf(err) != proto.Unimplemented {
		return nil, err
	}
	// The server tells neither the hashes nor its digestAlg.
	for _, credential := range c.Digests() {
		for _, alg := range config.DigestAlgs() {
			ids = append(ids, proto.ID{Scheme: "digest", ID: Digest(credential, alg)})
		}
	}
	return ids, nil
}

// administers reports whether the caller may change a list.
func (c caller) administers(list []znode.ACL) bool {
	return slices.ContainsFunc(c, func(id proto.ID) bool { return id.Scheme == "super" }) ||
		slices.ContainsFunc(list, func(a znode.ACL) bool { return a.Perms&proto.PermAdmin != 0 && c.matches(a.ID) })
}

func (c caller) matches(pattern proto.ID) bool {
	if pattern.Scheme == "world" || pattern.Scheme == "auth" { // A server refuses auth from a caller who has not logged in.
		return true
	}
	return slices.ContainsFunc(c, func(id proto.ID) bool {
		if id.Scheme == "ip" && pattern.Scheme == "ip" {
			addr, _ := netip.ParseAddr(id.ID)
			if prefix, err := netip.ParsePrefix(pattern.ID); err == nil {
				return prefix.Contains(addr)
			}
			if other, err := netip.ParseAddr(pattern.ID); err == nil {
				return other == addr
			}
		}
		return id == pattern || id == proto.ID{Scheme: "sasl", ID: "super"} && pattern.Scheme == "sasl"
	})
}
