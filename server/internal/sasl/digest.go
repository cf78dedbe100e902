package sasl

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// This file implements DIGEST-MD5 (RFC 2831) for authentication only, without a security layer.

const (
	maxDigestToken = 4096
	firstUse       = "00000001"
)

// directives are the name=value pairs of a token.
type directives map[string]string

var (
	directive = regexp.MustCompile(`^([\w-]+)\s*=\s*(?:"((?s:[^"\\]|\\.)*)"|([^\s,"]+))\s*(?:,|$)`)
	escaped   = regexp.MustCompile(`(?s)\\(.)`)
	quoter    = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func parseDirectives(token []byte) (directives, error) {
	if len(token) > maxDigestToken {
		return nil, fmt.Errorf("a DIGEST-MD5 token of %d bytes is too long; the other side may be using Kerberos", len(token))
	}
	const separators = ", \t\r\n"
	d := directives{}
	for rest := strings.TrimLeft(string(token), separators); rest != ""; rest = strings.TrimLeft(rest, separators) {
		m := directive.FindStringSubmatch(rest)
		if m == nil {
			return nil, errors.New("the token is not DIGEST-MD5; the other side may be using Kerberos")
		}
		name := strings.ToLower(m[1])
		if _, repeated := d[name]; repeated {
			return nil, errors.New("a DIGEST-MD5 token repeats a directive")
		}
		d[name], rest = escaped.ReplaceAllString(m[2], "$1")+m[3], rest[len(m[0]):]
	}
	return d, nil
}

// proof returns the hash by which one side proves that it knows the password. The method is
// AUTHENTICATE in the client's proof, and empty in the server's.
func (d directives) proof(user, password, method string) string {
	digest := func(parts ...string) string {
		sum := md5.Sum([]byte(strings.Join(parts, ":")))
		return string(sum[:])
	}
	inHex := func(parts ...string) string { return hex.EncodeToString([]byte(digest(parts...))) }
	a1 := []string{digest(latin1IfPossible(user), d["realm"], latin1IfPossible(password)), d["nonce"], d["cnonce"]}
	if authzid, sent := d["authzid"]; sent {
		a1 = append(a1, authzid)
	}
	return inHex(inHex(a1...), d["nonce"], firstUse, d["cnonce"], "auth", inHex(method, d["digest-uri"]))
}

// latin1IfPossible follows the RFC's rule that text is hashed as ISO-8859-1 if it fits that encoding.
func latin1IfPossible(text string) string {
	if latin1, err := charmap.ISO8859_1.NewEncoder().String(text); err == nil {
		return latin1
	}
	return text
}

func equalSecrets(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s Service) uri() string { return s.protocol + "/" + s.realm }

type digestAcceptor struct {
	server *Server
	nonce  string
}

// step answers the first token with a challenge, whatever is in that token, as Java does. It
// checks the second token.
func (a *digestAcceptor) step(token []byte) (reply []byte, user string, err error) {
	if a.nonce != "" {
		return a.verify(token)
	}
	a.nonce = rand.Text()
	return fmt.Appendf(nil, `realm="%s",nonce="%s",charset=utf-8,algorithm=md5-sess`, a.server.service.realm, a.nonce), "", nil
}

func (a *digestAcceptor) verify(token []byte) ([]byte, string, error) {
	d, err := parseDirectives(token)
	if err != nil {
		return nil, "", err
	}
	service, user := a.server.service, d["username"]
	if d["charset"] == "" {
		user, _ = charmap.ISO8859_1.NewDecoder().String(user) // It cannot fail, since every byte is a character.
	}
	password, known := (*a.server.users.Load())[user]
	proved := equalSecrets(d["response"], d.proof(user, password, "AUTHENTICATE"))
	switch {
	case d["nonce"] != a.nonce || d["nc"] != firstUse || d["cnonce"] == "":
		return nil, "", errors.New("the DIGEST-MD5 response is not to this challenge")
	case d["realm"] != service.realm || !strings.EqualFold(d["digest-uri"], service.uri()) || cmp.Or(d["qop"], "auth") != "auth":
		return nil, "", fmt.Errorf("DIGEST-MD5 needs the realm %s, the digest-uri %s and the qop auth", service.realm, service.uri())
	case !known || user == "":
		return nil, "", errors.New("the user is not in the JAAS file") // The name is left out, since it may be a password in the wrong field.
	case !proved:
		return nil, "", fmt.Errorf("the password of %q is wrong", user)
	}
	return []byte("rspauth=" + d.proof(user, password, "")), user, nil
}

type digestInitiator struct {
	begun          bool
	service        Service
	user, password string
	expected       string // The server's proof. It is empty until the challenge has come.
}

// step sends an empty token, then answers the challenge, and then checks the server's proof.
func (i *digestInitiator) step(token []byte) (reply []byte, done bool, err error) {
	switch {
	case !i.begun:
		i.begun = true
		return []byte{}, false, nil
	case i.expected == "":
		reply, err = i.respond(token)
		return reply, false, err
	}
	if d, err := parseDirectives(token); err != nil || !equalSecrets(d["rspauth"], i.expected) {
		return nil, false, errors.New("it does not prove that it knows the password")
	}
	return nil, true, nil
}

func (i *digestInitiator) respond(token []byte) ([]byte, error) {
	challenge, err := parseDirectives(token)
	if err != nil {
		return nil, err
	}
	d := directives{"realm": i.service.realm, "nonce": challenge["nonce"], "cnonce": rand.Text(), "digest-uri": i.service.uri()}
	i.expected = d.proof(i.user, i.password, "")
	return fmt.Appendf(nil, `charset=utf-8,username="%s",realm="%s",nonce="%s",nc=%s,cnonce="%s",digest-uri="%s",response=%s,qop=auth`,
		quoter.Replace(i.user), d["realm"], quoter.Replace(d["nonce"]), firstUse, d["cnonce"], d["digest-uri"],
		d.proof(i.user, i.password, "AUTHENTICATE")), nil
}
