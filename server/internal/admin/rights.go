package admin

import (
	"iter"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
)

// This file sees to it that HTTP gives and changes nothing that the same identity
// could not on the client port. The words are there by the operator's choice.

const becomeSuper = "the super user, whom DigestAuthenticationProvider.superDigest names"

var errNotServed = refuse(http.StatusForbidden, "Not authorized: this server requires an authentication that the caller lacks; call as %s", becomeSuper)

func lacks(right string) error {
	return refuse(http.StatusForbidden, "Not authorized: this needs %s; call with an identity that has that, or as %s", right, becomeSuper)
}

// identify takes Apache's header, "scheme [credentials]", which may be repeated. Unless
// one is required, a header of another scheme is taken to be meant for a proxy.
func (r *Reporter) identify(req *http.Request, required bool) (*replica.Caller, error) {
	var credentials []replica.Credential
	for _, header := range req.Header.Values("Authorization") {
		scheme, secret, given := strings.Cut(header, " ")
		credential := replica.Credential{Scheme: scheme}
		if given {
			credential.Secret = []byte(secret)
		}
		if required && header != "" || slices.Contains([]string{"digest", "ip", "x509"}, scheme) {
			credentials = append(credentials, credential)
		}
	}
	from, _ := netip.ParseAddrPort(req.RemoteAddr) // The server wrote it.
	cert := certs.Presented(req.Context())
	if clients := r.Stores["ssl."]; clients != nil && !clients.TrustsPresented(req.Context()) {
		cert = nil // The admin port has the quorum's trust store, but the clients' says who a client is.
	}
	switch {
	case credentials == nil && required:
		return nil, refuse(http.StatusUnauthorized, "Auth info is missing for the command")
	case credentials == nil:
		return r.Replica.Unidentified(from.Addr(), cert), nil
	}
	caller, err := r.Replica.Identify(from.Addr(), cert, credentials)
	if err != nil {
		return nil, refuse(http.StatusUnauthorized, "Not authenticated")
	}
	return caller, nil
}

func (c *call) authorize(command command) (err error) {
	n := command.needs
	word := command.names[strings.LastIndexByte(command.names, ' ')+1:]
	if c.Config.Whitelist.Allows(word) {
		n &^= needsReadAll | needsChangeAll
	}
	if n&(needsCaller|needsRoot|needsReadAll|needsChangeAll) == 0 {
		return nil
	}
	if c.caller, err = c.identify(c.req, n&needsRoot != 0); err != nil || n&(needsRoot|needsReadAll|needsChangeAll) == 0 {
		return err
	}
	orWord := ", unless " + word + " is in 4lw.commands.whitelist"
	switch {
	case !c.caller.Served():
		return errNotServed
	case n&needsRoot != 0 && !c.caller.OwnsRoot():
		return lacks("every permission on /")
	case n&needsReadAll != 0 && !c.inTurn(c.caller.ReadsAll):
		return lacks("the read permission on every znode" + orWord)
	case n&needsChangeAll != 0 && !c.inTurn(c.caller.ChangesAll):
		return lacks("every permission on every znode" + orWord)
	}
	return nil
}

// inTurn asks a question that goes through all ACLs.
func (r *Reporter) inTurn(ask func() bool) bool {
	r.listing.Lock()
	defer r.listing.Unlock()
	return ask()
}

// listable leaves out the paths that the caller could not find by listing and reading
// from the root down. No ACL speaks for a path that does not exist, so that is only for
// one who may read everything.
func (c *call) listable(all iter.Seq2[proto.SessionID, string]) iter.Seq2[proto.SessionID, string] {
	return func(yield func(proto.SessionID, string) bool) {
		readsAll := c.caller.ReadsAll()
		for session, path := range all {
			if allowed, exists := c.caller.Reaches(path); !allowed || !exists && !readsAll {
				c.hidden++
			} else if !yield(session, path) {
				return
			}
		}
	}
}

// factsFor leaves out the quotas that the caller could not read, and the names of the
// top-level znodes if it could not list them.
func (r *Reporter) factsFor(caller *replica.Caller, status metrics.Status) []metrics.Fact {
	reads := func(path string) bool {
		allowed, exists := caller.Reaches(path)
		return allowed && exists
	}
	facts := r.facts(status, func(yield func(datatree.Quota) bool) {
		for q := range r.Replica.Quotas() {
			if limits, stats := q.Znodes(); reads(limits) && reads(stats) && !yield(q) {
				return
			}
		}
	})
	if reads("/") {
		return facts
	}
	return slices.DeleteFunc(facts, func(f metrics.Fact) bool { return strings.HasSuffix(f.Name, "_per_namespace") })
}
