// Package replicated holds the state that an ensemble replicates: a data tree
// that takes encoded txns and checks their digests. The server and the tools
// that read a data directory share it, so they cannot disagree about what a
// history means.
//
// The package is outside server/internal only because the command imports it.
// It is not a stable API.
package replicated

import (
	"fmt"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

// Like Apache's DataTree, a State remembers its digest at some recent zxids, so
// that an operator can compare two servers.
const digestInterval, maxDigests = 128, 1024

// A Digest is the digest that the tree had at one zxid.
type Digest struct {
	Zxid proto.Zxid
	Sum  uint64
}

// Options say how to make a State.
type Options struct {
	Tree      datatree.Options
	MaxBuffer int  // the longest field that a snapshot may hold
	Digests   bool // whether digests are checked and remembered
	Log       zerolog.Logger

	// Mismatches, unless it is nil, counts the txns after which the tree did not
	// have the digest that the txn records.
	Mismatches *atomic.Int64
}

// A State is a tree that takes encoded txns and checks their digests. Live
// traffic and replay both go through Apply.
type State struct {
	options Options
	tree    *datatree.Tree

	outline *datatree.Outline // nil unless this State only stands in for one that was dropped

	loadedSize zab.Size // when Locate was called

	// Apache writes a snapshot while the tree changes. The tree that is loaded from
	// such a fuzzy snapshot is exact only once replay has reached digestZxid, where
	// it must have this digest. The digests of earlier txns are not checked.
	digestZxid proto.Zxid
	digest     uint64

	// suspect is set if the tree had another digest at digestZxid. Apache's snapshot
	// can hold part of the txn after digestZxid, so that counts as a mismatch only if
	// the next txn has a mismatch too.
	suspect bool

	// mismatched is set while the last digest that was checked differs from the tree's.
	mismatched      bool
	mismatchedSince proto.Zxid

	// How many digests have matched, and the zxid of the last of them.
	agreed   int
	agreedAt proto.Zxid

	// fromLeader is set from the arrival of a leader's snapshot until the first check
	// of a digest. If that check fails, the two trees are equal and the two servers
	// compute digests differently, which sets incomparable. This happens because
	// Apache's DigestCalculator hashes paths in the JVM's default charset. Asking for
	// another snapshot would not help.
	fromLeader, incomparable bool

	digests []Digest // oldest first

	outcome datatree.Outcome // What the last txn did.
	txn     txn.Txn          // The memory into which Apply decodes.
}

// New returns the State of a new server.
func New(o Options) *State { return &State{options: o, tree: datatree.New(o.Tree)} }

// Decode reads the body of a snapshot. No digest is checked until Locate or
// Complete has said which zxid the snapshot belongs to.
func Decode(o Options, body io.Reader) (*State, error) {
	tree, err := datatree.Decode(body, o.Tree, o.MaxBuffer)
	if err != nil {
		return nil, err
	}
	return &State{options: o, tree: tree, digestZxid: math.MaxInt64}, nil
}

// Tree returns the tree, which only Apply may change.
func (s *State) Tree() *datatree.Tree { return s.tree }

// Outcome returns what the last txn did. The next Apply overwrites all of it but
// Spill, which the caller may set.
func (s *State) Outcome() *datatree.Outcome { return &s.outcome }

// Digests returns a copy of the remembered digests, oldest first.
func (s *State) Digests() []Digest { return slices.Clone(s.digests) }

// Locate says at which zxid a decoded snapshot begins, and which digest the tree
// must have at digestZxid. A digestZxid of 0 means that the snapshot has no digest.
func (s *State) Locate(zxid, digestZxid proto.Zxid, digest uint64) {
	s.tree.SetZxid(zxid)
	s.loadedSize = s.Size()
	s.digestZxid, s.digest = digestZxid, digest
	switch {
	case digestZxid <= 0 || digestZxid > zxid:
	case digestZxid == zxid || zxid.Counter() == 0: // The start of an epoch is no txn, and changes nothing.
		s.suspect = !s.hasDigest(digest)
	default:
		// Apache applied a txn between writing the digest and the zxid, so only a later digest can vouch for the tree.
		s.suspect = s.options.Digests
	}
}

// Apply decodes a txn, applies it and checks its digest. It returns an error only
// for a txn that cannot be decoded, and the tree is then unchanged.
func (s *State) Apply(t zab.Txn) error {
	if err := DecodeTxn(t, &s.txn); err != nil {
		return err
	}
	s.ApplyDecoded(&s.txn)
	return nil
}

// DecodeTxn sets x from t.
func DecodeTxn(t zab.Txn, x *txn.Txn) error {
	if err := x.Decode(t.Bytes); err != nil {
		return fmt.Errorf("txn %v: %w", t.Zxid, err)
	}
	return nil
}

// ApplyDecoded is Apply for a caller that decodes a batch of txns first.
func (s *State) ApplyDecoded(t *txn.Txn) {
	s.tree.Apply(t, &s.outcome)
	if s.options.Digests && t.Zxid%digestInterval == 0 {
		s.digests = append(s.digests[max(len(s.digests)+1-maxDigests, 0):], Digest{t.Zxid, s.tree.Digest()})
	}
	switch {
	case t.Zxid == s.digestZxid:
		s.suspect = !s.hasDigest(s.digest)
	case t.Zxid > s.digestZxid && t.HasDigest:
		s.checkDigest(t.Digest)
	}
}

// hasDigest compares the tree's digest with a recorded one. With digests turned off,
// every tree passes.
func (s *State) hasDigest(want uint64) bool {
	if !s.options.Digests {
		return true
	}
	if s.tree.Digest() != want {
		return false
	}
	s.agreed, s.agreedAt = s.agreed+1, s.tree.Zxid()
	return true
}

func (s *State) checkDigest(want uint64) {
	since := s.tree.Zxid()
	if s.suspect {
		since, s.suspect = s.digestZxid, false
	}
	fromLeader := s.fromLeader
	s.fromLeader = false
	if s.hasDigest(want) {
		s.mismatched, s.incomparable = false, false
		return
	}
	s.incomparable = s.incomparable || fromLeader
	if s.options.Mismatches != nil {
		s.options.Mismatches.Add(1)
	}
	if !s.mismatched { // Only the first mismatch is logged, because all later txns will have one too.
		s.mismatched, s.mismatchedSince = true, since
		s.options.Log.Error().Stringer("zxid", since).Uint64("recorded", want).Uint64("actual", s.tree.Digest()).
			Msg("digest mismatch: from this zxid on, the tree is not the one that the txns were made for")
	}
}

// Diverged reports whether the tree differs from the tree that its last txn was made for.
func (s *State) Diverged() bool { return s.mismatched && !s.incomparable }

// Complete implements zab.State. It says that the decoded snapshot came from a
// leader and is exact at zxid.
func (s *State) Complete(zxid proto.Zxid) error {
	s.Locate(zxid, 0, 0)
	s.fromLeader = true
	return s.Verify()
}

// Verify returns an error if replay has left the tree unfit to serve.
func (s *State) Verify() error { return s.tree.Resolved() }

// Snapshot freezes the State, so that it can be encoded while more txns are applied.
func (s *State) Snapshot() zab.Snapshot {
	frozen := s.tree.Snapshot()
	return zab.Snapshot{Zxid: frozen.Zxid, Digest: frozen.Digest, Encode: frozen.Encode}
}
