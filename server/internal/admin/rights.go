package admin

import (
	"iter"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/audit"
	"github.com/zabkeeper/zabkeeper/server/internal/certs"
	"github.com/zabkeeper/zabkeeper/server/internal/inspect"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

// This file makes sure that a caller can see and change nothing over HTTP that the same identity could
// not on the client port. The four-letter words are not checked in this way: the operator chooses
// which of them to allow.

const becomeSuper = "the super user, whom DigestAuthenticationProvider.superDigest names"

var errNotServed = refuse(http.StatusForbidden, "Not authorized: this server requires an authentication that the caller lacks; call as %s", becomeSuper)

func lacks(right string) error {
	return refuse(http.StatusForbidden, "Not authorized: this needs %s; call with an identity that has that, or as %s", right, becomeSuper)
}

// identify returns the caller of a request. It reads Apache's form of the Authorization header,
// "scheme [credentials]", which may be repeated. Unless an identity is required, a header with an
// unknown scheme is assumed to be meant for a proxy, and is ignored.
func (r *Reporter) identify(req *http.Request, required bool) (*inspect.Caller, error) {
	var credentials []inspect.Credential
	for _, header := range req.Header.Values("Authorization") {
		scheme, secret, given := strings.Cut(header, " ")
		credential := inspect.Credential{Scheme: scheme}
		if given {
			credential.Secret = []byte(secret)
		}
		if required && header != "" || slices.Contains([]string{"digest", "ip", "x509"}, scheme) {
			credentials = append(credentials, credential)
		}
	}
	from, _ := netip.ParseAddrPort(req.RemoteAddr) // net/http wrote this address, so it parses.
	cert := certs.Presented(req.Context())
	if clients := r.Stores["ssl."]; clients != nil && !clients.TrustsPresented(req.Context()) {
		cert = nil // The admin port uses the quorum's trust store, but only the clients' trust store can vouch for a client.
	}
	switch {
	case credentials == nil && required:
		return nil, refuse(http.StatusUnauthorized, "Auth info is missing for the command")
	case credentials == nil:
		return r.Replica.Inspector().Unidentified(from.Addr(), cert), nil
	}
	caller, err := r.Replica.Inspector().Identify(from.Addr(), cert, credentials)
	if err != nil {
		return nil, refuse(http.StatusUnauthorized, "Not authenticated")
	}
	return caller, nil
}

// authorize identifies the caller if the command needs that, and returns an error if the caller lacks
// the rights.
func (c *call) authorize(command command) (err error) {
	n := command.needs
	word := command.names[strings.LastIndexByte(command.names, ' ')+1:]
	if c.Config.Whitelist.Allows(word) {
		n &^= needsReadAll | needsChangeAll
	}
	if n&(needsCaller|needsIdentity|needsRoot|needsReadAll|needsChangeAll) == 0 {
		return nil
	}
	c.caller, err = c.identify(c.req, n&(needsIdentity|needsRoot) != 0)
	if err != nil && n&needsIdentity != 0 {
		return refuse(http.StatusUnauthorized, "%w; send the header Authorization: digest user:password, such as that of %s", err, becomeSuper)
	}
	if err != nil || n&(needsRoot|needsReadAll|needsChangeAll) == 0 {
		return err
	}
	orWord := ", unless " + word + " is in 4lw.commands.whitelist"
	switch {
	case !c.caller.Served():
		return errNotServed
	case n&needsRoot != 0 && !c.caller.OwnsRoot():
		return lacks("every permission on /")
	case n&needsReadAll != 0 && !c.underListingLock(c.caller.ReadsAll):
		return lacks("the read permission on every znode" + orWord)
	case n&needsChangeAll != 0 && !c.underListingLock(c.caller.ChangesAll):
		return lacks("every permission on every znode" + orWord)
	}
	return nil
}

// seesAddresses reports whether the caller may see where clients are. A word in the whitelist shows that to anyone.
func (c *call) seesAddresses(word string) bool {
	if c.Config.Whitelist.Allows(word) {
		return true
	}
	if !c.caller.Administers() {
		return false
	}
	c.AuditLook(audit.Event{Operation: "connectionList"}, c.caller, c.from())
	return true
}

// underListingLock calls ask under the listing lock. It is for questions that go through every ACL in the tree.
func (r *Reporter) underListingLock(ask func() bool) bool {
	r.listing.Lock()
	defer r.listing.Unlock()
	return ask()
}

// listable leaves out the paths that the caller could not find by listing and reading from the root
// down. A path that does not exist has no ACL, so it is shown only to a caller who may read every
// znode.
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

// metricsFor returns the metrics that caller may see. It leaves out the quotas that the caller could not
// read. If the caller could not list the root, it leaves out every metric that names a top-level
// znode.
func (r *Reporter) metricsFor(caller *inspect.Caller, status metrics.Status) []metrics.Metric {
	reads := func(path string) bool {
		allowed, exists := caller.Reaches(path)
		return allowed && exists
	}
	collected := r.collect(status, func(yield func(datatree.Quota) bool) {
		for q := range r.Replica.Inspector().Quotas() {
			if limits, stats := q.Znodes(); reads(limits) && reads(stats) && !yield(q) {
				return
			}
		}
	})
	if reads("/") {
		return collected
	}
	return slices.DeleteFunc(collected, func(f metrics.Metric) bool { return strings.HasSuffix(f.Name, "_per_namespace") })
}
