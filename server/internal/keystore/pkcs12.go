package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

func readPKCS12(data []byte, password string) (c contents, err error) {
	for _, tried := range []string{password, ""} { // Java opens one without a password, as its cacerts is, with any.
		if c.trusted, err = pkcs12.DecodeTrustStore(data, tried); err == nil {
			return c, nil
		}
	}
	key, first, others, err := pkcs12.DecodeChain(data, password)
	if err == nil {
		return keysAndTrust([]any{key}, append([]*x509.Certificate{first}, others...))
	}
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return c, errPassword
	}
	return readInParts(data, password)
}

// readInParts is for what the library does not take as it is: several keys, no
// MAC, or a MAC with a rarer hash.
func readInParts(data []byte, password string) (c contents, err error) {
	p, err := openPFX(data, password)
	if err != nil {
		return c, err
	}
	if len(p.keys) == 0 {
		c.trusted, err = pkcs12.DecodeTrustStore(p.with(), password)
		return c, pkcs12Error(err)
	}
	// The certificates come first, since they say why a key cannot be used.
	_, first, others, err := pkcs12.DecodeChain(p.with(standInKey()), password)
	if err != nil {
		return c, pkcs12Error(err)
	}
	certs := append([]*x509.Certificate{first}, others...)
	var keys []any
	for _, bag := range p.keys {
		key, _, _, err := pkcs12.DecodeChain(p.with(bag), password)
		if err != nil {
			return c, explainKey(pkcs12Error(err), certs)
		}
		keys = append(keys, key)
	}
	return keysAndTrust(keys, certs)
}

func pkcs12Error(err error) error {
	if err == nil {
		return nil
	}
	if _, unknown := errors.AsType[pkcs12.NotImplementedError](err); unknown {
		return &formError{cause: err.Error(), command: pkcs12ToPEM}
	}
	// Without a MAC, a wrong password shows only in what it decrypts.
	return &formError{cause: "the password is wrong, or the entries are not as keytool makes them (" + err.Error() + ")", command: pkcs12ToPEM}
}

// keysAndTrust is for a file that may be both stores. Java does not trust a key's
// own chain, and the library does not say which entry a certificate came from.
func keysAndTrust(keys []any, certs []*x509.Certificate) (c contents, err error) {
	c.trusted = slices.Clone(certs)
	for _, key := range keys {
		paired, err := pair(key, certs)
		if err != nil {
			return c, err
		}
		c.keys = append(c.keys, paired)
		for _, raw := range paired.Certificate {
			if at := slices.IndexFunc(c.trusted, func(cert *x509.Certificate) bool { return bytes.Equal(cert.Raw, raw) }); at >= 0 {
				c.trusted = slices.Delete(c.trusted, at, at+1)
			}
		}
	}
	if len(c.trusted) == 0 { // Then what looks like a chain must be the trusted entry.
		c.trusted = slices.DeleteFunc(certs, func(cert *x509.Certificate) bool {
			return slices.ContainsFunc(c.keys, func(key tls.Certificate) bool { return key.Leaf.Equal(cert) })
		})
	}
	return c, nil
}
