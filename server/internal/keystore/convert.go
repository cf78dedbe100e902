package keystore

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
)

// These shell commands convert a store into a form that ZabKeeper reads. FILE stands for the
// original store.
const (
	pkcs12ToPEM  = `openssl pkcs12 -legacy -in FILE -passin env:PASSWORD -out FILE.pem -passout env:PASSWORD`
	encryptAgain = `openssl pkey -provider legacy -provider default -in FILE -passin env:PASSWORD -aes256 -out FILE.pem -passout env:PASSWORD` +
		` && sed -n /BEGIN.*CERTIFICATE/,/END.*CERTIFICATE/p FILE >>FILE.pem`
)

// A formError says that a store is in a form that Java may load but ZabKeeper does not, and how to
// convert it.
type formError struct {
	cause   string
	command string
	request *x509.Certificate // Set, instead of command, if this certificate has to be issued again.
	file    string
}

func (e *formError) Error() string {
	then, command := "use "+e.file+".pem", strings.ReplaceAll(e.command, "FILE", shellWord(e.file))
	if e.request != nil {
		then, command = "have the CA sign "+e.file+".csr, add the chain to "+e.file+".pem and use that", requestCommand(e.request, e.file)
	}
	return fmt.Sprintf("%s; run this with the store's password in $PASSWORD, then %s: %s", e.cause, then, command)
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// explainKey returns a clearer error than err if the key's certificate shows why the key could not
// be read.
func explainKey(err error, certs []*x509.Certificate) error {
	at := slices.IndexFunc(certs, func(cert *x509.Certificate) bool {
		issues := func(other *x509.Certificate) bool {
			return other != cert && slices.Equal(other.RawIssuer, cert.RawSubject)
		}
		return pssKey(cert) != nil && !slices.ContainsFunc(certs, issues)
	})
	if at < 0 {
		return err
	}
	// The certificate names the key's type too, so converting only the key would not help.
	return &formError{cause: "the key has the type RSASSA-PSS, with which Go's TLS cannot sign, so it takes a certificate for a plain RSA key", request: certs[at]}
}

// requestCommand returns a shell command that makes a new key, and a signing request with the
// subject and the hosts of cert.
func requestCommand(cert *x509.Certificate, file string) string {
	var name []attributeSET
	decodes(cert.RawSubject, &name) // It was parsed with the certificate.
	var subject string
	escaped := strings.NewReplacer(`\`, `\\`, "/", `\/`, "+", `\+`)
	for _, set := range name {
		var attributes []string
		for _, a := range set {
			var text string
			decodes(a.Value.FullBytes, &text)
			attributes = append(attributes, a.Type.String()+"="+escaped.Replace(text))
		}
		subject += "/" + strings.Join(attributes, "+")
	}
	var hosts []string
	for _, host := range cert.DNSNames {
		hosts = append(hosts, "DNS:"+host)
	}
	for _, ip := range cert.IPAddresses {
		hosts = append(hosts, "IP:"+ip.String())
	}
	command := fmt.Sprintf("openssl req -newkey rsa:%d -keyout %s.pem -passout env:PASSWORD -out %[2]s.csr -utf8 -subj %s",
		pssKey(cert).N.BitLen(), shellWord(file), shellWord(subject))
	if hosts != nil {
		command += " -addext " + shellWord("subjectAltName="+strings.Join(hosts, ","))
	}
	return command
}
