package history

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// identity returns none for a file that cannot be read, as the server does.
func (d *Dir) identity() peer.Identity {
	if d == nil {
		return peer.Identity{}
	}
	i, _ := store.ReadIdentity(vfs.OS(), d.snapDir)
	return i
}

// restoredIdentity names a new ensemble, so that a member which was restored alone
// cannot replace the others' data, nor one which was left out the restored data. The
// name follows from the state and its new epoch, so members that get both agree. The
// secret of the session passwords is kept from the first directory that has one.
func restoredIdentity(s *State, dirs ...*Dir) peer.Identity {
	i := peer.Identity{SecretPasswords: true, Generation: 1}
	_, _ = rand.Read(i.Secret[:]) // It never fails.
	for _, d := range dirs {
		if old := d.identity(); old.Exists() {
			i = old
			break
		}
	}
	name := sha256.Sum256(fmt.Append(nil, s.Zxid(), " ", s.tree().Digest()))
	i.Ensemble, i.Confirmed, i.FromStart, i.Standalone = [16]byte(name[:]), true, false, false
	return i
}
