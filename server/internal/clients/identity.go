package clients

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	// A connection's record has the first maxClaims identities of the digest scheme, which anyone can make up, and room
	// for others up to maxIdentities.
	maxClaims, maxIdentities = 8, 16
	maxDigestName, maxName   = 64, 256

	omitted = "..."
)

// Name returns an identity as it is recorded, without its hash.
//
// Anyone can claim any user name of the digest scheme, so that gets a fingerprint, which differs if the password does.
// It is keyed with the members' secret. So nobody can test guesses at the password against it, or search for another
// password with the same fingerprint. Without a secret there is none.
func Name(id proto.ID, secret [32]byte) string {
	switch id.Scheme {
	case "super":
		return id.Scheme
	case "digest":
		user, _, _ := strings.Cut(id.ID, ":")
		// A name must not pass for a fingerprint or, in a list, for a second identity such as super.
		user = strings.ReplaceAll(strings.ReplaceAll(user, "#", "%23"), ",", "%2C")
		name := "digest:" + shortened(user, maxDigestName)
		if secret == [len(secret)]byte{} {
			return name
		}
		mac := hmac.New(sha256.New, secret[:])
		mac.Write([]byte("fingerprint " + id.ID))
		return name + "#" + hex.EncodeToString(mac.Sum(nil)[:4])
	}
	return id.Scheme + ":" + shortened(id.ID, maxName)
}

// A nameCache saves working out a fingerprint again, since most sessions have one of a few identities.
type nameCache [64]atomic.Pointer[cachedName]

type cachedName struct {
	id     proto.ID
	secret [32]byte
	name   string
}

func (c *nameCache) of(id proto.ID, secret [32]byte) string {
	if len(id.ID) > maxName {
		return Name(id, secret)
	}
	slot := &c[crc32.ChecksumIEEE([]byte(id.ID))%uint32(len(c))]
	known := slot.Load()
	if known == nil || known.id != id || known.secret != secret {
		known = &cachedName{id, secret, Name(id, secret)}
		slot.Store(known)
	}
	return known.name
}

// Names returns a caller's identities besides its address.
func Names(ids []proto.ID, secret [32]byte) []string {
	names := []string{}
	for _, id := range ids {
		if id.Scheme != "ip" {
			names = append(names, Name(id, secret))
		}
	}
	return names
}

func shortened(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + omitted
}

// withIdentity returns a new list, or ids itself if that has no room and says so already.
func withIdentity(ids []Identity, id Identity) []Identity {
	if len(ids) >= maxIdentities || len(ids) >= maxClaims && strings.HasPrefix(id.Name, "digest:") {
		if slices.ContainsFunc(ids, func(id Identity) bool { return id.Name == omitted }) {
			return ids
		}
		id.Name = omitted
	}
	return append(slices.Clip(ids), id)
}
