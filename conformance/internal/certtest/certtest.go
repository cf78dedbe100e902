// Package certtest makes certificates and PEM stores for tests, with nothing but Go.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// Cert is a certificate with its private key.
type Cert struct {
	KeyStore   string // a PEM file that holds the key and the certificate
	TrustStore string // a PEM file that holds only the certificate

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// SelfSigned returns a certificate for the subject CN=name and the given IP addresses. It can issue others.
func SelfSigned(t testing.TB, name string, addresses ...string) *Cert {
	t.Helper()
	c := template(name, addresses)
	c.IsCA, c.BasicConstraintsValid = true, true
	return sign(t, c, nil)
}

// Issue returns a certificate that ca has signed, for the subject CN=name and the given IP addresses or host names.
func (ca *Cert) Issue(t testing.TB, name string, addresses ...string) *Cert {
	t.Helper()
	return sign(t, template(name, addresses), ca)
}

// IssueExpired is like Issue, but the certificate expired a minute ago.
func (ca *Cert) IssueExpired(t testing.TB, name string, addresses ...string) *Cert {
	t.Helper()
	c := template(name, addresses)
	c.NotAfter = time.Now().Add(-time.Minute)
	return sign(t, c, ca)
}

// Client returns the TLS settings of a client that trusts ca and connects to 127.0.0.1. Unless own is nil, the client
// presents it, even if the server asks for a certificate of another CA.
func (ca *Cert) Client(own *Cert) *tls.Config {
	c := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	c.RootCAs.AddCert(ca.cert)
	if own != nil {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{own.cert.Raw}, PrivateKey: own.key}, nil
		}
	}
	return c
}

func template(name string, addresses []string) *x509.Certificate {
	c := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 30)}
	for _, address := range addresses {
		if ip := net.ParseIP(address); ip != nil {
			c.IPAddresses = append(c.IPAddresses, ip)
		} else {
			c.DNSNames = append(c.DNSNames, address)
		}
	}
	return c
}

// sign gives the template a new key and has issuer sign it. If issuer is nil, the certificate signs itself.
func sign(t testing.TB, template *x509.Certificate, issuer *Cert) *Cert {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Check(t, err)
	if issuer == nil {
		issuer = &Cert{cert: template, key: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	harness.Check(t, err)
	cert, err := x509.ParseCertificate(certDER)
	harness.Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Check(t, err)

	dir := t.TempDir()
	c := &Cert{KeyStore: filepath.Join(dir, "key.pem"), TrustStore: filepath.Join(dir, "cert.pem"), cert: cert, key: key}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	harness.Check(t, os.WriteFile(c.KeyStore, append(keyPEM, certPEM...), 0o600))
	harness.Check(t, os.WriteFile(c.TrustStore, certPEM, 0o600))
	return c
}
