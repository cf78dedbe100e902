package keystore

import (
	"crypto"
	"crypto/ed25519"
	"crypto/hmac"
	_ "crypto/sha256" // A MAC may use these.
	_ "crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
)

// This file reads and writes the outer layers of PKCS#12 (RFC 7292). The library reads only simple
// stores, so a complex store is taken apart here and its parts are packed into simple stores.
// Nothing is decrypted here.

var (
	oidData           = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidKeyBag         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	oidShroudedKeyBag = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	oidSHA1           = asn1.ObjectIdentifier{1, 3, 14, 3, 2, 26}

	macHashes = map[string]crypto.Hash{
		oidSHA1.String():         crypto.SHA1,
		"2.16.840.1.101.3.4.2.1": crypto.SHA256, "2.16.840.1.101.3.4.2.2": crypto.SHA384,
		"2.16.840.1.101.3.4.2.3": crypto.SHA512, "2.16.840.1.101.3.4.2.4": crypto.SHA224,
		"2.16.840.1.101.3.4.2.5": crypto.SHA512_224, "2.16.840.1.101.3.4.2.6": crypto.SHA512_256,
	}
)

type pfxPDU struct {
	Version int
	Safe    dataInfo
	MAC     macData `asn1:"optional"`
}

type dataInfo struct {
	Type asn1.ObjectIdentifier
	Data []byte `asn1:"tag:0,explicit"`
}

type macData struct {
	Digest struct {
		Algorithm pkix.AlgorithmIdentifier
		Sum       []byte
	}
	Salt       []byte
	Iterations int `asn1:"optional,default:1"`
}

func (m *macData) sum(hash crypto.Hash, password string, message []byte) []byte {
	mac := hmac.New(hash.New, derive(hash, forMAC, password, m.Salt, m.Iterations)[:hash.Size()])
	mac.Write(message)
	return mac.Sum(nil)
}

// A pfx is a store that has been taken apart. If it has a MAC, that has been checked.
type pfx struct {
	password  string
	keys      []asn1.RawValue // The bags that hold keys.
	others    []asn1.RawValue // The other bags.
	encrypted []asn1.RawValue // Encrypted lists of bags. In practice they hold certificates.
}

func openPFX(data []byte, password string) (*pfx, error) {
	malformed := &formError{cause: "it is damaged, or is not PKCS#12 in DER", command: pkcs12ToPEM}
	var pdu pfxPDU
	var lists []asn1.RawValue
	if !decodes(data, &pdu) || !decodes(pdu.Safe.Data, &lists) {
		return nil, malformed
	}
	if id := pdu.MAC.Digest.Algorithm.Algorithm; id != nil {
		hash, known := macHashes[id.String()]
		if !known {
			return nil, &formError{cause: "its MAC has the algorithm " + id.String() + ", which is not read here", command: pkcs12ToPEM}
		}
		if !hmac.Equal(pdu.MAC.sum(hash, password, pdu.Safe.Data), pdu.MAC.Digest.Sum) {
			return nil, errPassword
		}
	}
	p := &pfx{password: password}
	for _, list := range lists {
		var plain dataInfo
		var bags []asn1.RawValue
		if !decodes(list.FullBytes, &plain) {
			p.encrypted = append(p.encrypted, list)
		} else if !decodes(plain.Data, &bags) {
			return nil, malformed
		}
		for _, bag := range bags {
			var kind asn1.ObjectIdentifier
			if decodes(bag.Bytes, &kind) && (kind.Equal(oidKeyBag) || kind.Equal(oidShroudedKeyBag)) {
				p.keys = append(p.keys, bag)
			} else {
				p.others = append(p.others, bag)
			}
		}
	}
	return p, nil
}

// with encodes the store again, with the given keys instead of its own.
func (p *pfx) with(keys ...asn1.RawValue) []byte {
	lists := slices.Clone(p.encrypted)
	if bags := slices.Concat(keys, p.others); len(bags) > 0 {
		lists = append(lists, asn1.RawValue{FullBytes: encode(dataInfo{oidData, encode(bags)})})
	}
	pdu := pfxPDU{Version: 3, Safe: dataInfo{oidData, encode(lists)}, MAC: macData{Salt: []byte{0}, Iterations: 1}}
	pdu.MAC.Digest.Algorithm.Algorithm, pdu.MAC.Digest.Sum = oidSHA1, pdu.MAC.sum(crypto.SHA1, p.password, pdu.Safe.Data)
	return encode(pdu)
}

// standInKey returns a bag with an arbitrary key, because the library returns no certificates from
// a store without a key.
func standInKey() asn1.RawValue {
	key, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))) // Encoding a constant cannot fail.
	return asn1.RawValue{FullBytes: encode(struct {
		Kind  asn1.ObjectIdentifier
		Value asn1.RawValue
	}{oidKeyBag, asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: key}})}
}

// decodes parses the start of der into value, and reports whether that worked.
func decodes(der []byte, value any) bool {
	_, err := asn1.Unmarshal(der, value)
	return err == nil
}

func encode(value any) []byte {
	der, _ := asn1.Marshal(value) // Marshal fails only for a type that it cannot encode.
	return der
}
