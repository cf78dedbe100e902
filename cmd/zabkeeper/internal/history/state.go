package history

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// ErrDigest marks a tree that is not the one that its server had.
var ErrDigest = errors.New("the tree does not match its digest")

// A State is the tree at one zxid. It is a store.Loader.
type State struct {
	options Options
	tree    *datatree.Tree
	base    store.SnapshotInfo // The tree is fuzzy before base.End.

	baseZnodes int

	mismatch error      // The first.
	matched  proto.Zxid // The last zxid before it.
	digests  int        // How many have agreed.
	checked  proto.Zxid // Where the last of them did.

	decoded *datatree.Tree // Its seals are not verified yet.
	txn     txn.Txn
	outcome datatree.Outcome
}

func newState(o Options) *State { return &State{options: o, tree: datatree.New(datatree.Options{})} }

// Zxid returns that of the last txn in the state.
func (s *State) Zxid() proto.Zxid { return s.tree.Zxid() }

// Znodes counts them as mntr does.
func (s *State) Znodes() int { return s.tree.Counts().Znodes }

// Restore implements store.Loader.
func (s *State) Restore(body io.Reader) (err error) {
	s.decoded, err = datatree.Decode(body, datatree.Options{}, s.options.maxRecord())
	return err
}

// Restored implements store.Loader.
func (s *State) Restored(info store.SnapshotInfo) {
	s.tree, s.base, s.matched = s.decoded, info, -1
	s.tree.SetZxid(info.Zxid)
	s.baseZnodes = s.Znodes()
	// Before 3.6 a snapshot does not say how far it reaches.
	s.base.End = max(info.End, s.newestChange(noLimit))
	if info.DigestZxid == info.Zxid && info.Zxid > 0 {
		s.checkDigest(info.Digest)
	}
}

// newestChange returns the highest zxid up to a limit that a znode bears.
func (s *State) newestChange(limit proto.Zxid) (newest proto.Zxid) {
	for path, n := range s.walk("/") {
		// A server stamps its config node without a txn.
		if stat := n.Stat(); !znode.Within(path, znode.System) {
			for _, zxid := range [...]proto.Zxid{stat.Czxid, stat.Mzxid, stat.Pzxid} {
				if zxid <= limit {
					newest = max(newest, zxid)
				}
			}
		}
	}
	return newest
}

// Replay implements store.Loader.
func (s *State) Replay(t store.Txn) error {
	if err := s.txn.Decode(t.Bytes); err != nil {
		return fmt.Errorf("txn %v: %w", t.Zxid, err)
	}
	if s.mismatch == nil {
		s.matched = s.Zxid()
	}
	mayBeFuzzy := s.Zxid() <= s.base.End
	s.tree.Apply(&s.txn, &s.outcome)
	// Apache's snapshot can hold part of one more txn than it admits to.
	if mayBeFuzzy && s.txn.HasDigest && s.tree.Digest() == s.txn.Digest {
		s.mismatch = nil
	}
	if t.Zxid == s.base.DigestZxid && t.Zxid >= s.base.End {
		s.checkDigest(s.base.Digest)
	}
	if t.Zxid >= s.base.End && s.txn.HasDigest {
		s.checkDigest(s.txn.Digest)
	}
	return nil
}

func (s *State) checkDigest(want uint64) {
	switch {
	case s.options.IgnoreDigest || s.mismatch != nil:
	case s.tree.Digest() == want:
		s.digests, s.checked = s.digests+1, s.Zxid()
	default:
		s.mismatch = fmt.Errorf("%w at %v", ErrDigest, s.Zxid())
	}
}

// fault says why the state, once replay has ended, is not one that a server had.
func (s *State) fault() error {
	// A snapshot may be stamped with the start of an epoch, which is no txn.
	if s.Zxid() < s.base.End && s.base.End.Counter() != 0 {
		return fmt.Errorf("the snapshot at %v holds changes up to %v, and the logs lead only to %v", s.base.Zxid, s.base.End, s.Zxid())
	}
	if s.mismatch != nil {
		return s.mismatch
	}
	return s.tree.Resolved()
}

// walk yields a subtree, parents first and siblings by name.
func (s *State) walk(top string) iter.Seq2[string, datatree.Node] {
	return func(yield func(string, datatree.Node) bool) {
		var visit func(string) bool
		visit = func(path string) bool {
			n, ok := s.tree.Get(path)
			if !ok || !yield(path, n) {
				return false
			}
			for name := range n.Children {
				if !visit(znode.Child(path, name)) {
					return false
				}
			}
			return true
		}
		visit(top)
	}
}

func (s *State) find(path string) (datatree.Node, error) {
	n, ok := s.tree.Get(path)
	if !ok {
		return n, client.Because(client.NoNode, fmt.Errorf("there is no znode %s as of %v", path, s.Zxid()))
	}
	return n, nil
}

// Walk visits a subtree, parents first and siblings by name.
func (s *State) Walk(top string, visit func(znode.Node) error) error {
	n, err := s.find(top)
	if err != nil {
		return err
	}
	s.options.Progress.Items("znodes", n.Descendants()+1)
	for path, n := range s.walk(top) {
		s.options.Progress.Add(1)
		node := znode.Node{Path: path, Data: n.Data(), ACL: znode.ACLsOf(n.ACL()), Stat: n.Stat()}
		if node.Container, node.TTL = n.Lifetime(); node.TTL > 0 {
			node.Stat.EphemeralOwner = 0
		}
		if err := visit(node); err != nil {
			return err
		}
	}
	return nil
}

// beginEpoch ends every session, as if by the first txn of an epoch.
func (s *State) beginEpoch(epoch int64) (sessions, ephemerals int) {
	owners := s.tree.Sessions()
	sessions = len(owners)
	for _, n := range s.walk("/") {
		// Apache's faults have left ephemerals whose session is gone.
		if _, ttl := n.Lifetime(); ttl == 0 && n.Stat().EphemeralOwner != 0 {
			owners[n.Stat().EphemeralOwner] = 0
			ephemerals++
		}
	}
	zxid := proto.NewZxid(epoch, 1)
	for id := range owners {
		s.tree.Apply(&txn.Txn{Header: txn.Header{Session: id, Zxid: zxid}, Op: txn.Op{Type: txn.CloseSession}}, &s.outcome)
	}
	s.tree.SetZxid(zxid)
	return sessions, ephemerals
}
