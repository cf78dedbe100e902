package frontend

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
	c.setIDs(c.reader.options.Auth.WithCertificate(*c.ids.Load(), cert))
}

// IDs returns the connection's identities, which must not be changed. Any goroutine may call it.
func (c *Client) IDs() []proto.ID { return *c.ids.Load() }

func (c *Client) setIDs(ids []proto.ID) { c.ids.Store(&ids) }

func (c *Client) authenticate(q *request) {
	policy, stats := c.reader.options.Auth, c.reader.stats
	q.precomputed = &precomputedReply{}
	if q.Path == auth.SchemeEnsemble && policy.Ensemble {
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
		q.ids = ids
		c.setIDs(ids)
	}
}

func (c *Client) checkEnsemble(q *request) {
	switch names, stats := c.reader.options.Auth.EnsembleNames, c.reader.stats; {
	case len(q.Data) == 0 || len(names) == 0:
		stats.EnsembleSkipped.Add(1)
	case slices.Contains(names, string(q.Data)):
		stats.EnsembleMatched.Add(1)
	default:
		stats.EnsembleMismatched.Add(1)
		c.refuse(q, 0, proto.AuthFailed, "the client means another ensemble than ensembleAuthName")
		c.Outbox.Close() // A reply would make the client give up, and it should try its other servers.
	}
}

// stepSASL takes one step of the exchange. A server without SASL answers with a null token.
func (c *Client) stepSASL(q *request) {
	r := c.reader
	q.precomputed = &precomputedReply{}
	if r.options.SASL == nil {
		return
	}
	if c.sasl == nil {
		c.sasl = r.options.SASL.Accept(c.address.Addr())
	}
	token, user, err := c.sasl.Step(q.Data)
	q.precomputed.token = token
	if user != "" {
		q.ids = r.options.Auth.WithSASLUser(q.ids, user)
		c.setIDs(q.ids)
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
