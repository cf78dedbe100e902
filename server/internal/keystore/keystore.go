// Package keystore reads Java's key stores and trust stores: JKS, PKCS#12 and PEM. It tells them
// apart by their content, because a file's name often suggests the wrong format.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// A File says where a store is, and how to open it.
type File struct {
	Location     string
	Password     string
	PasswordPath string // If it is set, Password is not used.
}

type contents struct {
	keys    []tls.Certificate
	trusted []*x509.Certificate
}

// KeyFile returns where the key is if a PEM store has none: tls.key beside tls.crt, as in a Secret of Kubernetes.
// It returns "" for a store with another ending.
func (f File) KeyFile() string {
	if stem, ok := strings.CutSuffix(f.Location, ".crt"); ok {
		return stem + ".key"
	}
	return ""
}

// Keys returns the private keys, each with its chain.
func (f File) Keys() ([]tls.Certificate, error) {
	c, err := f.read(true)
	if err == nil && len(c.keys) == 0 {
		err = fmt.Errorf("%s has no private key", f.Location)
	}
	return c.keys, err
}

// Trusted returns the certificates that the store vouches for.
func (f File) Trusted() ([]*x509.Certificate, error) {
	c, err := f.read(false)
	if err == nil && len(c.trusted) == 0 {
		err = fmt.Errorf("%s has no trusted certificate", f.Location)
	}
	for _, cert := range c.trusted {
		if key := pssKey(cert); key != nil { // Go does not parse such a key, but can check the CA's signatures once it is given the key.
			cert.PublicKey, cert.PublicKeyAlgorithm = key, x509.RSA
		}
	}
	return c.trusted, err
}

// pssKey returns the certificate's key if it is of the type RSASSA-PSS, which Go does not parse.
// Otherwise it returns nil.
func pssKey(cert *x509.Certificate) *rsa.PublicKey {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}
	if !decodes(cert.RawSubjectPublicKeyInfo, &info) || info.Algorithm.Algorithm.String() != "1.2.840.113549.1.1.10" {
		return nil
	}
	key, _ := x509.ParsePKCS1PublicKey(info.Key.Bytes) // A damaged key gives nil.
	return key
}

func (f File) read(wantKeys bool) (contents, error) {
	password := f.Password
	if f.PasswordPath != "" {
		text, err := os.ReadFile(f.PasswordPath)
		if err != nil {
			return contents{}, err
		}
		password = strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	}
	data, err := os.ReadFile(f.Location)
	if err != nil {
		return contents{}, err
	}
	var c contents
	switch {
	case bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")):
		c, err = readJKS(data, password, wantKeys)
	case bytes.Contains(data, []byte("-----BEGIN ")):
		if wantKeys && !bytes.Contains(data, []byte("PRIVATE KEY-----")) && f.KeyFile() != "" {
			key, err := os.ReadFile(f.KeyFile())
			if err != nil {
				return contents{}, fmt.Errorf("%s has no private key: %w", f.Location, err)
			}
			data = append(data, key...)
		}
		c, err = readPEM(data, password, wantKeys)
	case bytes.HasPrefix(data, []byte{0x30}):
		c, err = readPKCS12(data, password)
	default:
		err = errors.New("not a JKS, PKCS#12 or PEM store")
	}
	if form, ok := errors.AsType[*formError](err); ok {
		form.file = f.Location
		err = form // An error that wraps it was formatted before the file's name was set.
	}
	if err != nil {
		return contents{}, fmt.Errorf("%s: %w", f.Location, err)
	}
	return c, nil
}

// pair finds the certificate of a private key, and the chain of issuers above that certificate.
func pair(key any, certs []*x509.Certificate) (tls.Certificate, error) {
	signer, signs := key.(crypto.Signer)
	if !signs {
		return tls.Certificate{}, errors.New("the key is not RSA, EC or Ed25519")
	}
	public := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	at := slices.IndexFunc(certs, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if at < 0 {
		return tls.Certificate{}, errors.New("no certificate belongs to the private key")
	}
	paired := tls.Certificate{PrivateKey: key, Leaf: certs[at]}
	for rest := slices.Clone(certs); at >= 0; {
		last := rest[at]
		paired.Certificate = append(paired.Certificate, last.Raw)
		rest = slices.Delete(rest, at, at+1)
		at = issuerOf(last, rest)
	}
	return paired, nil
}

// issuerOf returns the index of the certificate that issued cert, or -1. It goes by the signature
// first, because an old CA and its renewal have the same name.
func issuerOf(cert *x509.Certificate, among []*x509.Certificate) int {
	if bytes.Equal(cert.RawSubject, cert.RawIssuer) {
		return -1
	}
	named := func(ca *x509.Certificate) bool { return bytes.Equal(ca.RawSubject, cert.RawIssuer) }
	signed := func(ca *x509.Certificate) bool {
		return named(ca) && ca.CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil
	}
	if at := slices.IndexFunc(among, signed); at >= 0 {
		return at
	}
	return slices.IndexFunc(among, named) // The name has to do if Go cannot check this kind of signature.
}
