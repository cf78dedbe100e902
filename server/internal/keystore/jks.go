package keystore

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

var errPassword = errors.New("the password is wrong, or the file is damaged")

func readJKS(data []byte, password string, wantKeys bool) (c contents, err error) {
	// The library treats each byte of the password as a character, which is right only for ISO-8859-1.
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
	chain, err := appendParsed(nil, entry.CertificateChain...)
	if err != nil {
		return err
	}
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return explainKey(err, chain)
	}
	paired, err := pair(key, chain)
	c.keys = append(c.keys, paired)
	return err
}
