package clients

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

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
		name := "digest:" + shortened(strings.ReplaceAll(user, "#", "%23"), maxDigestName) // A name must not pass for a fingerprint.
		if secret == [len(secret)]byte{} {
			return name
		}
		mac := hmac.New(sha256.New, secret[:])
		mac.Write([]byte("fingerprint " + id.ID))
		return name + "#" + hex.EncodeToString(mac.Sum(nil)[:4])
	}
	return id.Scheme + ":" + shortened(id.ID, maxName)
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
