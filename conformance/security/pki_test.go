//go:build conformance

package security

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

var pkiDir string

func TestMain(m *testing.M) {
	var err error
	if pkiDir, err = os.MkdirTemp("", "pki"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(pkiDir)
	m.Run()
}

var makePKI = sync.OnceValue(func() error {
	script, err := filepath.Abs("stores.sh")
	_, noOpenSSL := harness.Debian("openssl", "openssl")
	if err = errors.Join(err, noOpenSSL); err == nil {
		_, err = run(pkiDir, []string{"PASSWORD=" + password}, "bash", script)
	}
	return err
})

// pki returns the path of a file that stores.sh makes.
func pki(t *testing.T, name string) string {
	t.Helper()
	harness.Check(t, makePKI())
	return filepath.Join(pkiDir, name)
}

// stores returns the settings for a key store and a trust store, under a prefix such as "ssl.". Every file has a
// password, except those named *.plain.pem.
func stores(t *testing.T, prefix, keyStore, trustStore string) []string {
	t.Helper()
	settings := []string{prefix + "trustStore.location=" + pki(t, trustStore), prefix + "trustStore.password=" + password}
	if keyStore != "" {
		settings = append(settings, prefix+"keyStore.location="+pki(t, keyStore))
	}
	if keyStore != "" && filepath.Ext(keyStore[:len(keyStore)-len(".pem")]) != ".plain" {
		settings = append(settings, prefix+"keyStore.password="+password)
	}
	return settings
}

// as returns a client's TLS settings. Unless name is empty, the client presents the certificate of that name.
func as(t *testing.T, name string) *tls.Config {
	t.Helper()
	ca, err := os.ReadFile(pki(t, "ca.pem"))
	harness.Check(t, err)
	c := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	c.RootCAs.AppendCertsFromPEM(ca)
	if name != "" {
		pair, err := tls.LoadX509KeyPair(pki(t, name+".plain.pem"), pki(t, name+".plain.pem"))
		harness.Check(t, err)
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return c
}
