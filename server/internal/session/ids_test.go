package session

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func noneTaken(proto.SessionID) bool { return false }

func TestIDsNeverRepeat(t *testing.T) {
	var ids IDs
	ids.Restart(3, 5000)
	first := ids.Next(&peer.Identity{}, noneTaken)
	ids.Restart(3, 4000) // The wall clock has been set back.
	next := ids.Next(&peer.Identity{}, func(id proto.SessionID) bool { return id == first+1 })
	if first>>56 != 3 || next != first+2 {
		t.Errorf("server 3 gives %v and then %v", first, next)
	}
}

func TestApachesPasswordOpensOnlySessionsThatWereGivenIt(t *testing.T) {
	var ids IDs
	ids.Restart(1, 5000)
	identity := &peer.Identity{Ensemble: [16]byte{1}, Secret: [32]byte{2}}
	older := ids.Next(identity, noneTaken)
	identity.SecretPasswords = true
	newer := ids.Next(identity, noneTaken)
	secret := Password(identity, newer)
	guessed := func(id proto.SessionID) bool {
		password := id.Password()
		return IsPassword(identity, id, password[:])
	}
	if !guessed(older) || guessed(newer) || !IsPassword(identity, newer, secret[:]) {
		t.Errorf("Apache's password opens the older session: %v, and the newer one: %v", guessed(older), guessed(newer))
	}

	identity.SecretPasswords = false // The operator prepares to go back to Apache.
	if !IsPassword(identity, newer, secret[:]) || Password(identity, newer) != newer.Password() {
		t.Error("a client cannot trade its secret password for Apache's")
	}
}
