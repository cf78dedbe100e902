package keystore

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"testing"
)

// The stores and subjects of keytool and openssl are tested in conformance/security.

func TestWhichHostsACertificateIsFor(t *testing.T) {
	named := &x509.Certificate{
		Subject: pkix.Name{CommonName: "common"}, DNSNames: []string{"ZK1.example", "zk-*.pods.example", "*.0.0.2"},
		IPAddresses: []net.IP{net.ParseIP("10.0.0.1"), net.ParseIP("::1")},
	}
	bare := &x509.Certificate{Subject: pkix.Name{CommonName: "common"}}
	for host, want := range map[string][2]bool{
		"zk1.example": {true, false}, "zk1.example.": {true, false}, "zk-0.pods.example": {true, false},
		"10.0.0.1": {true, false}, "0:0:0:0:0:0:0:1": {true, false}, "common": {false, true},
		"zk1.example.org": {}, "zk-a.b.pods.example": {}, "pods.example": {}, "10.0.0.2": {}, "commoner": {},
	} {
		if got := [2]bool{IsFor(named, host), IsFor(bare, host)}; got != want {
			t.Errorf("%s: got %v, want %v", host, got, want)
		}
	}
}
