package session

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file makes and checks session passwords.
//
// Apache derives a password from the session's id alone, and any ephemeral's Stat
// shows that id. While all members want it, the password is made from the ensemble's
// secret instead. No txn has room to say which kind a session has, so its id does:
// the byte after the server's id is a tag, which changes each time that secret
// passwords are turned on. A session without the present tag has, or may have been
// given, Apache's password.
//
// Clients take up the password in every connect response. So once secret passwords
// are turned off, each session gets Apache's when it next reconnects.

const (
	tagShift = 48

	// Apache fills that byte from the machine's uptime, and reaches the first tag after
	// thirteen years. Wall clocks, which untagged ids come from here, reach it in 2052.
	firstTag, tags = 0x60, 32
)

func presentTag(i *peer.Identity) byte { return firstTag + byte(uint32(i.Generation)%tags) }

func tagOf(id proto.SessionID) byte { return byte(id >> tagShift) }

// isTagged reports whether a session began with a secret password.
func isTagged(id proto.SessionID) bool { return tagOf(id)-firstTag < tags }

// tagged returns a new session's id, with the tag that it is to have.
func tagged(i *peer.Identity, id proto.SessionID) proto.SessionID {
	if !i.SecretPasswords {
		return id
	}
	return id&^(0xff<<tagShift) | proto.SessionID(presentTag(i))<<tagShift
}

// needsSecret reports whether Apache's password is refused for a session.
func needsSecret(i *peer.Identity, id proto.SessionID) bool {
	return i.SecretPasswords && tagOf(id) == presentTag(i)
}

func secretPassword(i *peer.Identity, id proto.SessionID) [16]byte {
	mac := hmac.New(sha256.New, i.Secret[:])
	mac.Write(jute.AppendLong(nil, id))
	return [16]byte(mac.Sum(nil))
}

// Password returns the one that a session's client is given.
func Password(i *peer.Identity, id proto.SessionID) [16]byte {
	if needsSecret(i, id) {
		return secretPassword(i, id)
	}
	return id.Password()
}

// NeedsLatestIdentity reports whether a password can be judged only with every change of the identity
// that the leader has made so far. A member that lagged could take Apache's password for a session that
// has a secret one, or tell a client with the right password that its session has expired.
func NeedsLatestIdentity(i *peer.Identity, id proto.SessionID, given []byte) bool {
	return isTagged(id) && !isSecretPassword(i, id, given)
}

// IsPassword reports whether a client may resume a session with the password that it has given.
func IsPassword(i *peer.Identity, id proto.SessionID, given []byte) bool {
	return equal(Password(i, id), given) || isSecretPassword(i, id, given)
}

func isSecretPassword(i *peer.Identity, id proto.SessionID, given []byte) bool {
	return i.Exists() && equal(secretPassword(i, id), given)
}

func equal(right [16]byte, given []byte) bool {
	return subtle.ConstantTimeCompare(right[:], given) == 1
}
