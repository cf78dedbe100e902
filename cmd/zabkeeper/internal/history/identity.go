package history

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// identity returns the directory's identity. Like the server, it treats a damaged file as
// no identity, and fails if the file cannot be read.
func (d *Dir) identity() (peer.Identity, error) {
	if d == nil {
		return peer.Identity{}, nil
	}
	i, err := store.ReadIdentity(vfs.OS(), d.snapDir)
	if errors.Is(err, store.ErrCorrupt) {
		return peer.Identity{}, nil
	}
	return i, err
}

// restoredIdentity gives restored data the identity of a new ensemble. A member that was
// restored alone then cannot replace the data of the others, and a member that was left
// out cannot replace the restored data. The name is derived from the state and its new
// epoch, so members that restore the same state into the same epoch agree on it. The
// secret of the session passwords is kept from the first of dirs that has one.
func restoredIdentity(s *State, dirs ...*Dir) (peer.Identity, error) {
	i := peer.Identity{SecretPasswords: true, Generation: 1}
	_, _ = rand.Read(i.Secret[:]) // It never fails.
	for _, d := range dirs {
		old, err := d.identity()
		if err != nil {
			return peer.Identity{}, err
		}
		if old.Exists() {
			i = old
			break
		}
	}
	name := sha256.Sum256(fmt.Append(nil, s.Zxid(), " ", s.tree().Digest()))
	i.Ensemble, i.Confirmed, i.FromStart, i.Standalone = [16]byte(name[:]), true, false, false
	return i, nil
}
