package keystore

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"net"
	"regexp"
	"slices"
	"strings"
)

// IsFor reports whether a certificate names a host. As in Apache's ZKHostnameVerifier, the common
// name counts if the certificate has no alternative names, and a * stands for any part of one
// label.
func IsFor(cert *x509.Certificate, host string) bool {
	names := cert.DNSNames
	if len(names) == 0 && len(cert.IPAddresses) == 0 {
		names = []string{cert.Subject.CommonName}
	} else if ip := net.ParseIP(host); ip != nil {
		return slices.ContainsFunc(cert.IPAddresses, ip.Equal)
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return slices.ContainsFunc(names, func(name string) bool {
		before, after, wild := strings.Cut(strings.ToLower(name), "*")
		rest, begins := strings.CutPrefix(host, before)
		rest, ends := strings.CutSuffix(rest, after)
		return begins && ends && (rest == "" || wild && !strings.Contains(rest, "."))
	})
}

var keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.25": "DC", "0.9.2342.19200300.100.1.1": "UID",
}

// An attributeSET is one component of a distinguished name. Package asn1 reads a SET into a type
// whose name ends in SET.
type attributeSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

var special = regexp.MustCompile(`^[ \r]+|[ \r]+$|[,=+<>#;"\\\x00]`)

// Subject spells a certificate's subject exactly as Java's RFC 2253 form does,
// since stored ACLs are compared with it as text.
func Subject(cert *x509.Certificate) string {
	var name []attributeSET
	_, _ = asn1.Unmarshal(cert.RawSubject, &name) // It was parsed with the certificate.
	var parts []string
	for _, set := range slices.Backward(name) {
		var attributes []string
		for _, a := range set {
			var text string
			_, err := asn1.Unmarshal(a.Value.FullBytes, &text)
			switch keyword, known := keywords[a.Type.String()]; {
			case !known:
				text = a.Type.String() + "=#" + hex.EncodeToString(a.Value.FullBytes)
			case err != nil:
				text = keyword + "=#" + hex.EncodeToString(a.Value.FullBytes)
			default:
				text = keyword + "=" + special.ReplaceAllStringFunc(text, escape)
			}
			attributes = append(attributes, text)
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ",")
}

func escape(characters string) string {
	if characters == "\x00" {
		return `\00`
	}
	return `\` + strings.Join(strings.Split(characters, ""), `\`)
}
