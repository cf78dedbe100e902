package replicated

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// ErrDigest marks a tree that differs from the tree that its server had.
var ErrDigest = errors.New("the tree does not match its digest")

// Files are logs and snapshots. A server loads them from a store.Store, and a tool
// from a store.Inspector, which runs the same recovery and drops its writes.
type Files interface {
	Load(store.Loader) (store.Loaded, error)
}

// A Loader builds a State from a snapshot and the txns after it. It is the only
// store.Loader outside tests: a start, a TRUNC and every tool go through it.
type Loader struct {
	// State is what has been loaded so far. Restored replaces it.
	State *State
	// Snapshot describes the snapshot that the State began from, if there was one.
	// The tree may be fuzzy before Snapshot.End, which OnRestored may raise.
	Snapshot store.SnapshotInfo

	// OnRestored and OnReplayed, unless they are nil, run after the methods of those names.
	OnRestored func()
	OnReplayed func(zab.Txn)

	decoded *State // Its checksums have not been verified yet.

	// The first mismatch once the tree was no longer fuzzy, and the last zxid that it leaves beyond doubt.
	mismatch error
	lastGood proto.Zxid
}

// NewLoader returns a Loader whose State is that of a new server.
func NewLoader(o Options) *Loader { return &Loader{State: New(o)} }

// Load loads all of the history, as a server does when it starts. A digest that does
// not match is no error here; see Mismatch.
func (l *Loader) Load(files Files) (store.Loaded, error) {
	loaded, err := files.Load(l)
	if err != nil {
		return loaded, err
	}
	if err := l.State.Verify(); err != nil {
		return loaded, store.Corrupt(fmt.Errorf("snapshot.%x: %w; move it away to start from an older one", uint64(l.Snapshot.Zxid), err))
	}
	return loaded, nil
}

// Restore implements store.Loader.
func (l *Loader) Restore(body io.Reader) (err error) {
	l.decoded, err = Decode(l.State.options, body)
	return err
}

// Restored implements store.Loader.
func (l *Loader) Restored(info store.SnapshotInfo) {
	l.State, l.Snapshot = l.decoded, info
	l.State.Locate(info.Zxid, info.DigestZxid, info.Digest)
	if l.OnRestored != nil {
		l.OnRestored()
	}
}

// Replay implements store.Loader.
func (l *Loader) Replay(t store.Txn) error {
	if err := DecodeTxn(zab.Txn(t), &l.State.txn); err != nil {
		return err
	}
	l.replay(t, &l.State.txn)
	return nil
}

func (l *Loader) replay(t store.Txn, x *txn.Txn) {
	s, before := l.State, l.State.tree.Zxid()
	s.ApplyDecoded(x)
	if s.mismatched && l.mismatch == nil && t.Zxid >= l.Snapshot.End {
		l.mismatch, l.lastGood = fmt.Errorf("%w at %v", ErrDigest, s.mismatchedSince), -1
		if s.mismatchedSince == t.Zxid {
			// The fault may be in any txn since the last digest, such as those behind the close of a wide session.
			l.lastGood = cmp.Or(s.agreedAt, before)
		}
	}
	if l.OnReplayed != nil {
		l.OnReplayed(zab.Txn(t))
	}
}

// Mismatch returns an error that wraps ErrDigest if a digest has not matched so far.
// lastGood is then the zxid of the last digest that matched, or the one before the
// mismatch if there was no digest. It is -1 if the snapshot itself is at fault.
//
// A snapshot whose own digest is wrong counts until a later txn's digest agrees. A
// server can wait for that txn, but a tool that stops here has nothing else to go by.
func (l *Loader) Mismatch() (lastGood proto.Zxid, err error) {
	if s := l.State; l.mismatch == nil && s.suspect && s.tree.Zxid() >= l.Snapshot.End {
		return -1, fmt.Errorf("%w at %v", ErrDigest, s.digestZxid)
	}
	return l.lastGood, l.mismatch
}

// Agreed returns how many digests have matched, and the zxid of the last of them.
func (l *Loader) Agreed() (count int, last proto.Zxid) { return l.State.agreed, l.State.agreedAt }
