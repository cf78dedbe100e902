package keystore

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

// Files are joined with cat, and pasted into YAML.
var boundary = regexp.MustCompile(`[ \t]*-----(BEGIN|END) [A-Z0-9 ]+-----`)

func readPEM(data []byte, password string, wantKeys bool) (c contents, err error) {
	data = boundary.ReplaceAllFunc(data, func(line []byte) []byte {
		return slices.Concat([]byte("\n"), bytes.TrimSpace(line), []byte("\n"))
	})
	var key any
	for block, rest := pem.Decode(data); block != nil && err == nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type == "CERTIFICATE":
			var cert *x509.Certificate
			cert, err = x509.ParseCertificate(block.Bytes)
			c.trusted = append(c.trusted, cert)
		case wantKeys && key == nil && strings.HasSuffix(block.Type, "PRIVATE KEY"):
			key, err = parseKey(block, password)
		}
	}
	if err != nil || key == nil {
		return c, err
	}
	paired, err := pair(key, c.trusted)
	c.keys = append(c.keys, paired)
	return c, err
}

func parseKey(block *pem.Block, password string) (any, error) {
	switch {
	case len(block.Headers) > 0:
		return nil, errors.New("the key is encrypted in OpenSSL's old way; convert it with openssl pkcs8 -topk8")
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	case block.Type != "ENCRYPTED PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	case password == "":
		return nil, errors.New("the key is encrypted, and no password is set")
	}
	if plain, is := decryptTripleDES(block.Bytes, password); is {
		key, err := x509.ParsePKCS8PrivateKey(plain)
		if err != nil {
			return nil, errPassword
		}
		return key, nil
	}
	return pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
}

// decryptTripleDES undoes PBE-SHA1-3DES, which is what Apache's PEM reader takes
// on every JDK. The library has only PBES2. The padding stays.
func decryptTripleDES(der []byte, password string) (plain []byte, is bool) {
	var info struct {
		Algorithm struct {
			ID         asn1.ObjectIdentifier
			Parameters struct {
				Salt       []byte
				Iterations int
			}
		}
		Data []byte
	}
	_, err := asn1.Unmarshal(der, &info)
	if err != nil || info.Algorithm.ID.String() != "1.2.840.113549.1.12.1.3" || len(info.Data)%des.BlockSize != 0 {
		return nil, false
	}
	p := info.Algorithm.Parameters
	block, _ := des.NewTripleDESCipher(derive(1, password, p.Salt, p.Iterations)[:24]) // Only a key's length can be wrong.
	cipher.NewCBCDecrypter(block, derive(2, password, p.Salt, p.Iterations)[:des.BlockSize]).CryptBlocks(info.Data, info.Data)
	return info.Data, true
}

// derive returns 40 bytes for a purpose, by RFC 7292, appendix B.
func derive(purpose byte, password string, salt []byte, iterations int) (out []byte) {
	const v = sha1.BlockSize
	fill := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	wide, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(password+"\x00")))
	input := slices.Concat(fill([]byte{purpose}), fill(salt), fill(wide))
	for range 2 {
		sum := sha1.Sum(input)
		for range iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)
		step := new(big.Int).SetBytes(fill(sum[:]))
		step.Add(step, big.NewInt(1))
		for block := range slices.Chunk(input[v:], v) {
			next := new(big.Int).SetBytes(block)
			copy(block, next.Add(next, step).FillBytes(make([]byte, v+1))[1:])
		}
	}
	return out
}
