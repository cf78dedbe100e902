package keystore

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// boundary matches a BEGIN or END line with the blanks around it. People join PEM files with cat
// and paste them into YAML, after which these lines may be indented or run together.
var boundary = regexp.MustCompile(`[ \t]*-----(BEGIN|END) [A-Z0-9 ]+-----\s*`)

func readPEM(data []byte, password string, wantKeys bool) (c contents, err error) {
	data = boundary.ReplaceAllFunc(data, func(line []byte) []byte {
		return slices.Concat([]byte("\n"), bytes.TrimSpace(line), []byte("\n"))
	})
	var keyBlock *pem.Block
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		switch {
		case strings.HasSuffix(block.Type, "CERTIFICATE"):
			// As in Java, the uses that OpenSSL lists after a TRUSTED CERTIFICATE are not read.
			var first asn1.RawValue
			decodes(block.Bytes, &first)
			cert, err := x509.ParseCertificate(first.FullBytes)
			if err != nil {
				return c, err
			}
			c.trusted = append(c.trusted, cert)
		case wantKeys && keyBlock == nil && strings.HasSuffix(block.Type, "PRIVATE KEY"):
			keyBlock = block
		}
	}
	if keyBlock == nil {
		return c, nil
	}
	key, err := parseKey(keyBlock, password)
	if err != nil {
		return c, explainKey(err, c.trusted)
	}
	paired, err := pair(key, c.trusted)
	c.keys = append(c.keys, paired)
	return c, err
}

func parseKey(block *pem.Block, password string) (any, error) {
	switch {
	case len(block.Headers) > 0:
		return nil, &formError{cause: "the key is encrypted in OpenSSL's old way", command: encryptAgain}
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	case block.Type != "ENCRYPTED PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	case password == "":
		return nil, errors.New("the key is encrypted, and no password is set")
	}
	return decryptKey(block.Bytes, password)
}
