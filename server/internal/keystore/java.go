package keystore

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"
)

var errPassword = errors.New("the password is wrong, or the file is damaged")

func readJKS(data []byte, password string, wantKeys bool) (c contents, err error) {
	// The library takes each byte for a character, which serves for Latin-1.
	password, err = charmap.ISO8859_1.NewEncoder().String(password)
	if err != nil {
		return c, errors.New("the password of a JKS store must be in ISO-8859-1")
	}
	store := jks.New(jks.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return c, errPassword
	}
	for _, alias := range store.Aliases() {
		if entry, absent := store.GetTrustedCertificateEntry(alias); absent == nil {
			c.trusted, err = appendParsed(c.trusted, entry.Certificate)
		} else if wantKeys {
			err = c.addJKSKey(store, alias, password)
		}
		if err != nil {
			return c, fmt.Errorf("the entry %q: %w", alias, err)
		}
	}
	return c, nil
}

func appendParsed(certs []*x509.Certificate, more ...jks.Certificate) ([]*x509.Certificate, error) {
	for _, each := range more {
		cert, err := x509.ParseCertificate(each.Content)
		if err != nil {
			return nil, err
		}
		certs = append(certs, cert)
	}
	return certs, nil
}

func (c *contents) addJKSKey(store jks.KeyStore, alias, password string) error {
	entry, err := store.GetPrivateKeyEntry(alias, []byte(password))
	if err != nil {
		return errors.New("the key has another password than the store")
	}
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return err
	}
	chain, err := appendParsed(nil, entry.CertificateChain...)
	if err != nil {
		return err
	}
	paired, err := pair(key, chain)
	c.keys = append(c.keys, paired)
	return err
}

func readPKCS12(data []byte, password string) (c contents, err error) {
	for _, tried := range []string{password, ""} { // Java opens one without a password, as its cacerts is, with any.
		if c.trusted, err = pkcs12.DecodeTrustStore(data, tried); err == nil {
			return c, nil
		}
	}
	key, first, others, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return c, errPassword
	}
	if err != nil {
		return c, fmt.Errorf("neither one key with its certificates, nor a trust store as keytool makes it: %w", err)
	}
	certs := append([]*x509.Certificate{first}, others...)
	paired, err := pair(key, certs)
	c.keys = append(c.keys, paired)

	// One file may be both stores. Java does not trust the key's own chain, and
	// the library does not say which entry a certificate came from.
	c.trusted = slices.Clone(certs)
	for _, raw := range paired.Certificate {
		at := slices.IndexFunc(c.trusted, func(cert *x509.Certificate) bool { return bytes.Equal(cert.Raw, raw) })
		c.trusted = slices.Delete(c.trusted, at, at+1)
	}
	if len(c.trusted) == 0 { // Then what looks like the chain must be the trusted entry.
		c.trusted = slices.DeleteFunc(certs, paired.Leaf.Equal)
	}
	return c, err
}
