package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
)

// TrustsPresented reports whether this trust store accepts the certificate that Presented returns.
// That certificate may have been verified against another trust store.
func (s *Stores) TrustsPresented(ctx context.Context) bool {
	if Presented(ctx) == nil {
		return false
	}
	chain := ctx.Value(connKey{}).(interface{ ConnectionState() tls.ConnectionState }).ConnectionState().PeerCertificates
	o := x509.VerifyOptions{Roots: s.fresh().pool, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, cert := range chain[1:] {
		o.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(o)
	return err == nil
}
