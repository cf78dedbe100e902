package replica

import (
	"crypto/x509"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
)

// This file gives a connection its identities. It runs on that connection's
// goroutine, so a request carries those that were proved before it.

// Present gives the identity of a certificate that TLS has verified.
func (c *Client) Present(cert *x509.Certificate) {
	c.setIDs(c.replica.options.Auth.WithCertificate(*c.ids.Load(), cert))
}

func (c *Client) setIDs(ids []proto.ID) { c.ids.Store(&ids) }

func (c *Client) authenticate(q *request) {
	policy, stats := c.replica.options.Auth, c.replica.stats
	if q.precomputed = (&precomputedReply{}); q.Path == auth.SchemeEnsemble && policy.Ensemble {
		c.checkEnsemble(q)
		return
	}
	switch ids, ok := policy.Authenticate(q.ids, q.Path, q.Data); {
	case !ok:
		stats.AuthFailed.Add(1)
		c.refuse(q, 0, proto.AuthFailed, "authentication failed")
	case !policy.Fits(ids):
		stats.OverIdentities.Add(1)
		c.refuse(q, 0, proto.AuthFailed, "its identities are over zabkeeper.maxIdentities")
	default:
		c.setIDs(ids)
	}
}

func (c *Client) checkEnsemble(q *request) {
	switch names, stats := c.replica.options.Auth.EnsembleNames, c.replica.stats; {
	case len(q.Data) == 0 || len(names) == 0:
		stats.EnsembleSkipped.Add(1)
	case slices.Contains(names, string(q.Data)):
		stats.EnsembleMatched.Add(1)
	default:
		stats.EnsembleMismatched.Add(1)
		c.refuse(q, 0, proto.AuthFailed, "the client means another ensemble than ensembleAuthName")
		c.Outbox.Close() // A reply would make it give up. It is to try its other servers.
	}
}

// stepSASL answers with a null token on a server without SASL.
func (c *Client) stepSASL(q *request) {
	r := c.replica
	if q.precomputed = (&precomputedReply{}); r.options.SASL == nil {
		return
	}
	if c.sasl == nil {
		c.sasl = r.options.SASL.Accept(c.address.Addr())
	}
	token, user, err := c.sasl.Step(q.Data)
	if q.precomputed.token = token; user != "" {
		c.setIDs(r.options.Auth.WithSASLUser(q.ids, user))
	}
	if err == nil {
		return
	}
	r.stats.AuthFailed.Add(1)
	if code := r.options.Auth.SASLFailure(); code != proto.OK {
		c.refuse(q, 0, code, "SASL: "+err.Error())
	} else {
		r.clientLog.Warn().Stringer("client", c.address).Err(err).Msg("SASL has failed, which allowSaslFailedClients allows")
	}
}
