// Package auth holds the authentication schemes: how a connection gains
// identities, and what they are allowed.
package auth

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"encoding/base64"
	"hash"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf16"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/kerberos"
)

const (
	schemeWorld  = "world"
	schemeAuth   = "auth"
	schemeDigest = "digest"
	schemeIP     = "ip"
	schemeSuper  = "super"
	schemeSASL   = "sasl"
	schemeX509   = "x509"

	// identityBytes is the average size that a connection's identities may have. Their size is limited
	// because they travel with every forwarded write, and replace each "auth" entry.
	identityBytes = 64

	// maxAuditedDigestBytes limits the digest user names in one line of the audit log, which repeats
	// them for each part of a multi.
	maxAuditedDigestBytes = 256

	javaBuckets = 16
)

// A Policy is the authentication settings of a server.
type Policy struct {
	SkipACL          bool
	DigestHash       func() hash.Hash // nil turns the digest scheme off
	SuperDigest      string
	NeedsCertificate bool     // Clients must present a certificate. The TLS handshake enforces that.
	Required         []string // If there are any, a connection needs an identity in one of these schemes.

	SASL, X509, Ensemble bool // whether each scheme is on
	SASLNames            kerberos.Names
	SASLSuperUsers       []string
	AnySASLUser          string // the name that stands for every SASL user in an ACL
	AllowFailedSASL      bool
	X509SuperUser        string
	EnsembleNames        []string

	MaxACLBytes   int // after "auth" entries are expanded
	MaxIdentities int

	newSuperDigest atomic.Pointer[string] // Unless it is nil, it takes the place of SuperDigest.
}

// ReplaceSuperDigest holds for later logins, and any goroutine may call it. A connection keeps the identities that it has.
func (p *Policy) ReplaceSuperDigest(digest string) { p.newSuperDigest.Store(&digest) }

// Authenticate returns ids plus the identity that the credential proves, or false if the client is to
// be turned away. It does not change ids, because requests share that slice.
func (p *Policy) Authenticate(ids []proto.ID, scheme string, credential []byte) ([]proto.ID, bool) {
	if scheme == schemeIP {
		return ids, true // Every connection has that identity from the start.
	}
	if scheme == schemeX509 { // A connection with a certificate also has that identity from the start.
		return ids, hasCertificate(ids)
	}
	if scheme != schemeDigest || p.DigestHash == nil || credential == nil {
		return nil, false
	}
	// Apache's DigestAuthenticationProvider hashes the credential as text, in which each byte that is
	// not UTF-8 has become U+FFFD.
	digest := p.digest(string(bytes.Runes(credential)))
	if equalSecrets(digest, *cmp.Or(p.newSuperDigest.Load(), &p.SuperDigest)) {
		ids = with(ids, proto.ID{Scheme: schemeSuper})
	}
	return with(ids, proto.ID{Scheme: schemeDigest, ID: digest}), true
}

// Fits reports whether ids are within the limits on one connection's identities.
func (p *Policy) Fits(ids []proto.ID) bool {
	size := 0
	for _, id := range ids {
		size += len(id.ID)
	}
	return len(ids) <= p.MaxIdentities && size <= p.maxIdentityBytes()
}

func (p *Policy) maxIdentityBytes() int {
	return identityBytes * max(p.MaxIdentities, 1024)
}

func with(ids []proto.ID, id proto.ID) []proto.ID {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(slices.Clip(ids), id)
}

// digest turns "user:password" into "user:hash".
func (p *Policy) digest(credential string) string {
	h := p.DigestHash()
	h.Write([]byte(credential))
	user, _, _ := strings.Cut(credential, ":")
	return user + ":" + base64.StdEncoding.EncodeToString(h.Sum(nil))
}

func equalSecrets(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// Admits reports whether ids have the authentication that the server demands.
func (p *Policy) Admits(ids []proto.ID) bool {
	return len(p.Required) == 0 ||
		slices.ContainsFunc(ids, func(id proto.ID) bool { return slices.Contains(p.Required, id.Scheme) })
}

// Users returns ids as whoAmI shows them: without the hashes.
func (p *Policy) Users(ids []proto.ID) []proto.ID {
	var buckets [javaBuckets][]proto.ID
	for _, id := range ids {
		b := &buckets[javaBucket(id)]
		*b = append(*b, id)
	}
	users := slices.Concat(buckets[:]...)
	for i, id := range users {
		if id.Scheme == schemeDigest {
			users[i].ID, _, _ = strings.Cut(id.ID, ":")
		} else if id.Scheme != schemeIP && !p.proves(id.Scheme) {
			users[i].ID = ""
		}
	}
	return users
}

// Names returns ids as the audit log shows them. Anyone can claim any digest user name, so those names
// get limited room, and "..." stands for the names that are left out.
func (p *Policy) Names(ids []proto.ID) string {
	var names []string
	room, omitted := maxAuditedDigestBytes, false
	for _, user := range p.Users(ids) {
		switch {
		case user.ID == "":
		case user.Scheme != schemeDigest:
			names = append(names, user.ID)
		case len(user.ID) < room:
			names, room = append(names, user.ID), room-len(user.ID)-1
		default:
			omitted = true
		}
	}
	if omitted {
		names = append(names, "...")
	}
	return strings.Join(names, ",")
}

// javaBucket returns an identity's bucket in a small Java HashSet, which is where Apache's ServerCnxn
// keeps identities. zkCli prints whoami in that order, and scripts read it by line.
func javaBucket(id proto.ID) int {
	h := uint32(17)
	for _, text := range []string{id.Scheme, id.ID} {
		var textHash uint32
		for _, unit := range utf16.Encode([]rune(text)) {
			textHash = 31*textHash + uint32(unit)
		}
		h = 37*h + textHash
	}
	return int((h ^ h>>16) % javaBuckets)
}
