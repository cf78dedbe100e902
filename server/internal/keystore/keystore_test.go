package keystore

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"testing"

	"software.sslmate.com/src/go-pkcs12"
)

// Stores from keytool and openssl are in conformance/security.

func TestTrustStoresThatBeganAsAJDKs(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	public, key, err := ed25519.GenerateKey(nil)
	must(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(0x7a7a7a7a)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	must(err)
	cert, err := x509.ParseCertificate(der)
	must(err)
	open, err := pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{cert}, "")
	must(err)
	for name, data := range map[string][]byte{
		"a negative serial number": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: bytes.Replace(der, []byte("zzzz"), []byte("\xfazzz"), 1)}),
		"no password of its own":   open,
	} {
		file := File{Location: filepath.Join(t.TempDir(), "store"), Password: "changeit"}
		must(os.WriteFile(file.Location, data, 0o600))
		if trusted, err := file.Trusted(); len(trusted) != 1 {
			t.Errorf("with %s: %v", name, err)
		}
	}
}
