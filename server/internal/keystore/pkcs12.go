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
	for _, tried := range []string{password, ""} { // Java opens a store that has no password, such as its cacerts, with any password.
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

// readInParts reads a store that the library rejects as a whole, because it has several keys, no
// MAC, or a MAC with a rare hash.
func readInParts(data []byte, password string) (c contents, err error) {
	p, err := openPFX(data, password)
	if err != nil {
		return c, err
	}
	if len(p.keys) == 0 {
		c.trusted, err = pkcs12.DecodeTrustStore(p.with(), password)
		return c, pkcs12Error(err)
	}
	// The certificates are read first, because they can explain why a key is unusable.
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
	// Without a MAC, a wrong password cannot be told from damage, since both decrypt to garbage.
	return &formError{cause: "the password is wrong, or the entries are not as keytool makes them (" + err.Error() + ")", command: pkcs12ToPEM}
}

// keysAndTrust sorts the certificates of a file that may be both the key store and the trust
// store. Java does not trust the certificates of a key's own chain. The library does not say which
// entry a certificate came from, so one copy of each certificate in a chain is taken out of the
// trusted ones.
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
	if len(c.trusted) == 0 { // If nothing is left, the issuers must have been stored as trusted entries and not as a chain.
		c.trusted = slices.DeleteFunc(certs, func(cert *x509.Certificate) bool {
			return slices.ContainsFunc(c.keys, func(key tls.Certificate) bool { return key.Leaf.Equal(cert) })
		})
	}
	return c, nil
}
