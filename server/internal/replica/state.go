package replica

import (
	"fmt"
	"io"
	"math"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
)

// Like Apache, a State remembers its digest at some recent zxids, so that an
// operator can compare two servers.
const digestInterval, maxDigests = 128, 1024

// A Digest is that of the tree at one zxid.
type Digest struct {
	Zxid proto.Zxid
	Sum  uint64
}

// StateOptions say how to make a State.
type StateOptions struct {
	Tree      datatree.Options
	MaxBuffer int
	Digests   bool
	Log       zerolog.Logger
	Stats     *metrics.Stats
}

// A State is a tree that takes encoded txns and checks their digests. Live
// traffic and replay both go through Apply.
type State struct {
	options StateOptions
	tree    *datatree.Tree

	// A fuzzy snapshot is exact again only at digestZxid, where it must have
	// this digest.
	digestZxid proto.Zxid
	digest     uint64
	mismatched bool

	// If a leader's snapshot does not have the digest of that leader's next txn, the
	// trees are equal and the digests are computed differently. Apache hashes paths in
	// the JVM's default charset. Another snapshot would not help.
	fromLeader, incomparable bool

	// Apache's snapshot can hold part of one more txn than it admits to, so a
	// mismatch there counts only if the next txn has one too.
	suspect bool

	digests []Digest // oldest first

	// The last txn applied, and what it did.
	txn     txn.Txn
	outcome datatree.Outcome
}

// NewState returns the State of a new server.
func NewState(o StateOptions) *State { return &State{options: o, tree: datatree.New(o.Tree)} }

// DecodeState reads the body of a snapshot. Its digest is not checked before
// Locate or Complete.
func DecodeState(o StateOptions, body io.Reader) (*State, error) {
	tree, err := datatree.Decode(body, o.Tree, o.MaxBuffer)
	if err != nil {
		return nil, err
	}
	return &State{options: o, tree: tree, digestZxid: math.MaxInt64}, nil
}

// Locate says where a decoded snapshot begins, and which digest it has at
// digestZxid. A digestZxid of 0 means that this is not known.
func (s *State) Locate(zxid, digestZxid proto.Zxid, digest uint64) {
	s.tree.SetZxid(zxid)
	s.digestZxid, s.digest = digestZxid, digest
	if digestZxid == zxid && zxid > 0 {
		s.suspect = s.tree.Digest() != digest
	}
}

// Apply changes nothing if it returns an error.
func (s *State) Apply(t zab.Txn) error {
	if err := s.txn.Decode(t.Bytes); err != nil {
		return fmt.Errorf("txn %v: %w", t.Zxid, err)
	}
	s.tree.Apply(&s.txn, &s.outcome)
	if s.options.Digests && t.Zxid%digestInterval == 0 {
		s.digests = append(s.digests[max(len(s.digests)+1-maxDigests, 0):], Digest{t.Zxid, s.tree.Digest()})
	}
	switch {
	case t.Zxid == s.digestZxid:
		s.suspect = s.tree.Digest() != s.digest
	case t.Zxid > s.digestZxid && s.txn.HasDigest:
		s.checkDigest(s.txn.Digest)
	}
	return nil
}

func (s *State) checkDigest(want uint64) {
	since := s.tree.Zxid()
	if s.suspect {
		since, s.suspect = s.digestZxid, false
	}
	fromLeader := s.fromLeader
	s.fromLeader = false
	if !s.options.Digests || s.tree.Digest() == want {
		s.mismatched, s.incomparable = false, false
		return
	}
	s.incomparable = s.incomparable || fromLeader
	s.options.Stats.DigestMismatches.Add(1)
	if !s.mismatched { // All that follow will differ too.
		s.mismatched = true
		s.options.Log.Error().Stringer("zxid", since).Uint64("recorded", want).Uint64("actual", s.tree.Digest()).
			Msg("digest mismatch: from this zxid on, the tree is not the one that the txns were made for")
	}
}

// diverged reports whether the tree is not the one that its last txn was made for.
func (s *State) diverged() bool { return s.mismatched && !s.incomparable }

// Complete implements zab.State.
func (s *State) Complete(zxid proto.Zxid) error {
	s.Locate(zxid, 0, 0)
	s.fromLeader = true
	return s.Verify()
}

// Verify returns an error if replay has left the tree unfit to serve.
func (s *State) Verify() error { return s.tree.Resolved() }

// Snapshot freezes the State.
func (s *State) Snapshot() zab.Snapshot {
	frozen := s.tree.Snapshot()
	return zab.Snapshot{Zxid: frozen.Zxid, Digest: frozen.Digest, Encode: frozen.Encode}
}
