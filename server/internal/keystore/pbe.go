package keystore

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	_ "crypto/md5" // The ciphers derive their keys with these.
	_ "crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"math/big"
	"slices"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

// decryptKey decrypts a PKCS#8 key. The library implements only PBES2, so the two older ciphers
// that Apache's PemReader accepts on every JDK are implemented here.
func decryptKey(der []byte, password string) (any, error) {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	var p struct {
		Salt       []byte
		Iterations int
	}
	if !decodes(der, &info) {
		return nil, errPassword
	}
	old := decodes(info.Algorithm.Parameters.FullBytes, &p) && len(info.Data)%des.BlockSize == 0
	var block cipher.Block
	var iv []byte
	switch id := info.Algorithm.Algorithm.String(); { // Making a cipher fails only for a key of the wrong length, so it cannot fail below.
	case id == "1.2.840.113549.1.5.13":
		return pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	case id == "1.2.840.113549.1.12.1.3" && old: // PBE-SHA1-3DES
		block, _ = des.NewTripleDESCipher(derive(crypto.SHA1, forKey, password, p.Salt, p.Iterations)[:24])
		iv = derive(crypto.SHA1, forIV, password, p.Salt, p.Iterations)
	case id == "1.2.840.113549.1.5.3" && old: // PBE-MD5-DES, by RFC 8018, section 6.1
		sum := iterate(crypto.MD5, append([]byte(password), p.Salt...), p.Iterations)
		block, _ = des.NewCipher(sum[:8])
		iv = sum[8:]
	default:
		return nil, &formError{cause: "the key is encrypted with the algorithm " + id + ", which is not read here", command: encryptAgain}
	}
	cipher.NewCBCDecrypter(block, iv[:des.BlockSize]).CryptBlocks(info.Data, info.Data)
	key, err := x509.ParsePKCS8PrivateKey(info.Data) // The parser ignores the padding after the key.
	if err != nil {
		return nil, errPassword
	}
	return key, nil
}

func iterate(hash crypto.Hash, input []byte, times int) []byte {
	h := hash.New()
	for range max(times, 1) {
		h.Reset()
		h.Write(input)
		input = h.Sum(nil)
	}
	return input
}

// RFC 7292 derives different bytes from a password for each of these purposes.
const (
	forKey byte = 1 + iota
	forIV
	forMAC
)

// derive derives bytes from a password as RFC 7292, appendix B describes. The result is twice as
// long as the hash.
func derive(hash crypto.Hash, purpose byte, password string, salt []byte, iterations int) (out []byte) {
	v := hash.New().BlockSize()
	fill := func(b []byte) []byte { return bytes.Repeat(b, v)[:(len(b)+v-1)/v*v] }
	wide, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(password+"\x00")))
	input := slices.Concat(fill([]byte{purpose}), fill(salt), fill(wide))
	for range 2 {
		sum := iterate(hash, input, iterations)
		out = append(out, sum...)
		step := new(big.Int).SetBytes(fill(sum))
		step.Add(step, big.NewInt(1))
		for block := range slices.Chunk(input[v:], v) {
			next := new(big.Int).SetBytes(block)
			copy(block, next.Add(next, step).FillBytes(make([]byte, v+1))[1:])
		}
	}
	return out
}
