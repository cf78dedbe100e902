package history

import (
	"fmt"
	"iter"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/client"
	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/replicated"
)

// A State is the tree at one zxid. The server's own Loader builds it.
type State struct {
	*replicated.Loader
	options        Options
	snapshotZnodes int // How many znodes the snapshot had, before any txn was replayed.
}

func newState(o Options) *State {
	s := &State{options: o, Loader: replicated.NewLoader(replicated.Options{MaxBuffer: o.maxRecord(), Digests: !o.IgnoreDigest})}
	s.OnRestored = func() {
		s.snapshotZnodes = s.Znodes()
		// A snapshot of ZooKeeper 3.5 or older does not say how far it reaches, so the
		// Stats are searched for that.
		s.Snapshot.End = max(s.Snapshot.End, s.newestChange(noLimit))
	}
	return s
}

func (s *State) tree() *datatree.Tree { return s.State.Tree() }

// HasDigest reports whether at least one digest was checked, and all of them matched.
func (s *State) HasDigest() bool {
	agreed, _ := s.Agreed()
	_, mismatch := s.Mismatch()
	return agreed > 0 && mismatch == nil
}

// Zxid returns the zxid of the last txn in the state.
func (s *State) Zxid() proto.Zxid { return s.tree().Zxid() }

// Znodes counts the znodes as the word mntr does.
func (s *State) Znodes() int { return s.tree().Counts().Znodes }

// newestChange returns the highest zxid in any znode's Stat, leaving out those above a
// limit.
func (s *State) newestChange(limit proto.Zxid) (newest proto.Zxid) {
	for path, n := range s.walk("/") {
		// A server changes the Stat of /zookeeper/config without a txn.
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

// fault is called once the replay has ended. It fails unless the state is exactly one that
// a server has had.
func (s *State) fault() error {
	// A snapshot's End may be the start of an epoch, which is not a txn and is in no log.
	if s.Zxid() < s.Snapshot.End && s.Snapshot.End.Counter() != 0 {
		return fmt.Errorf("the snapshot at %v holds changes up to %v, and the logs lead only to %v", s.Snapshot.Zxid, s.Snapshot.End, s.Zxid())
	}
	if _, err := s.Mismatch(); err != nil {
		return err
	}
	return s.State.Verify()
}

// walk yields a subtree, parents first and siblings by name.
func (s *State) walk(top string) iter.Seq2[string, datatree.Node] {
	return func(yield func(string, datatree.Node) bool) {
		var visit func(string) bool
		visit = func(path string) bool {
			n, ok := s.tree().Get(path)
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
	n, ok := s.tree().Get(path)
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

// beginEpoch closes every session, as if the first txn of an epoch did so. It returns how
// many sessions and ephemerals that has removed.
func (s *State) beginEpoch(epoch int64) (sessions, ephemerals int) {
	owners := s.tree().Sessions()
	sessions = len(owners)
	for _, n := range s.walk("/") {
		// Data from Apache may hold ephemerals whose session is gone. Those are deleted too.
		if _, ttl := n.Lifetime(); ttl == 0 && n.Stat().EphemeralOwner != 0 {
			owners[n.Stat().EphemeralOwner] = 0
			ephemerals++
		}
	}
	zxid := proto.NewZxid(epoch, 1)
	for id := range owners {
		s.tree().Apply(&txn.Txn{Header: txn.Header{Session: id, Zxid: zxid}, Op: txn.Op{Type: txn.CloseSession}}, s.State.Outcome())
	}
	s.tree().SetZxid(zxid)
	return sessions, ephemerals
}
