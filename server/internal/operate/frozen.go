package operate

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/replica"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// This file is one member's part in a comparison of the trees. It freezes its tree, hashes all znodes into buckets,
// and lists those of the buckets that differ.

const (
	askFreeze, askSums, askBuckets, askThaw = "freeze", "sums", "buckets", "thaw"

	// freezeWait is how long a member waits to reach a zxid.
	freezeWait = 3 * time.Second
	// frozenLimit is how long a tree stays frozen after its last use, in case the member that asked has gone.
	frozenLimit = 2 * time.Minute

	bucketCount    = 4096
	maxListedBytes = 16 << 20
)

// A treeAsker runs one comparison at a time.
type treeAsker struct {
	Server        quorum.ServerID
	Administrator bool
}

// frozenTrees has at most one tree for each asker.
type frozenTrees struct {
	sync.Mutex
	byAsker map[treeAsker]*frozenTree
}

type frozenTree struct {
	*datatree.Snapshot
	zxid   proto.Zxid
	expiry *time.Timer
}

// put replaces an asker's tree, or with nil drops it.
func (f *frozenTrees) put(asker treeAsker, tree *frozenTree) {
	f.Lock()
	defer f.Unlock()
	if old := f.byAsker[asker]; old != nil {
		old.expiry.Stop()
		delete(f.byAsker, asker)
	}
	if tree == nil {
		return
	}
	if f.byAsker == nil {
		f.byAsker = map[treeAsker]*frozenTree{}
	}
	f.byAsker[asker], tree.expiry = tree, time.AfterFunc(frozenLimit, func() { f.put(asker, nil) })
}

// walk calls visit with each znode of a frozen tree, until it returns false.
func (f *frozenTrees) walk(ctx context.Context, call *Call, q treeQuestion, visit func(*datatree.Replicated) bool) (*frozenTree, error) {
	f.Lock()
	tree := f.byAsker[q.Asker]
	f.Unlock()
	if tree == nil || tree.zxid != q.Zxid {
		return nil, fmt.Errorf("it no longer has its tree at %v", q.Zxid)
	}
	progress := control.Progress{Stage: "hashing znodes", Total: tree.Len()}
	for znode := range tree.Replicated {
		if progress.Done%1024 == 0 {
			call.Progress(progress)
			tree.expiry.Reset(frozenLimit)
		}
		if progress.Done++; ctx.Err() != nil || !visit(znode) {
			break
		}
	}
	return tree, ctx.Err()
}

// A treeQuestion is the parameters of all four questions.
type treeQuestion struct {
	Asker treeAsker
	// Key is random for each comparison, and goes into every hash. The caller never learns it, since it could otherwise test
	// guesses at a hidden value, or at the password behind an ACL's digest, against the hash that it is shown.
	Key     []byte
	Zxid    proto.Zxid // In askFreeze, 0 means the present one.
	Buckets []int      // Only for askBuckets.
}

// A position answers askFreeze.
type position struct {
	Frozen bool
	Zxid   proto.Zxid // Where the tree is frozen, or else where the member is.
}

func (s *Service) freezeTree(ctx context.Context, _ *Call, q treeQuestion) (position, error) {
	s.frozen.put(q.Asker, nil)
	if s.isStale() {
		return position{}, errors.New("it is in no quorum")
	}
	f := &replica.Freezing{Zxid: q.Zxid, Done: make(chan *datatree.Snapshot, 1)}
	defer func() { _ = s.Server.Call(ctx, func() { s.Replica.CancelFreezing(f) }) }() // It runs even if ctx has ended.
	calling, cancel := context.WithTimeoutCause(ctx, 10*freezeWait, errors.New("it is stuck"))
	defer cancel()
	if err := s.Server.Call(calling, func() { s.Replica.FreezeAt(f) }); err != nil {
		return position{}, err
	}
	select {
	case tree := <-f.Done:
		if tree != nil {
			s.frozen.put(q.Asker, &frozenTree{Snapshot: tree, zxid: f.Zxid})
			return position{true, f.Zxid}, nil
		}
	case <-time.After(freezeWait):
	case <-ctx.Done():
	}
	return position{false, s.Status().Zxid}, ctx.Err()
}

func (s *Service) thawTree(_ context.Context, _ *Call, q treeQuestion) (struct{}, error) {
	s.frozen.put(q.Asker, nil)
	return struct{}{}, nil
}

// hasher returns a function that hashes the key and some parts. All parts but the last must show where they end.
func (q *treeQuestion) hasher() func(parts ...[]byte) uint64 {
	var b []byte
	return func(parts ...[]byte) uint64 {
		b = append(b[:0], q.Key...)
		for _, part := range parts {
			b = append(b, part...)
		}
		sum := sha256.Sum256(b)
		return binary.BigEndian.Uint64(sum[:])
	}
}

func bucketOf(path []byte) int { return int(crc32.ChecksumIEEE(path) % bucketCount) }

// treeSums answers askSums.
type treeSums struct {
	Znodes   int64
	Sessions uint64
	Buckets  [bucketCount]uint64
	Leads    bool
	Digests  map[string]int64
}

func (t *treeSums) total() uint64 {
	total := t.Sessions
	for _, sum := range t.Buckets {
		total += sum
	}
	return total
}

func (s *Service) sumTree(ctx context.Context, call *Call, q treeQuestion) (*treeSums, error) {
	sums := &treeSums{Leads: s.Status().Peer.Role == zab.Leading, Digests: map[string]int64{}}
	sumOf := q.hasher()
	tree, err := s.frozen.walk(ctx, call, q, func(z *datatree.Replicated) bool {
		sums.Buckets[bucketOf(z.Path)] += sumOf(z.Stat, z.Data, z.ACL, z.Path)
		return true
	})
	if err != nil {
		return nil, err
	}
	sums.Znodes, sums.Sessions = tree.Len(), sumOf(tree.ReplicatedSessions())
	for _, d := range s.Replica.Inspector().Digests() {
		sums.Digests[d.Zxid.String()] = int64(d.Sum)
	}
	return sums, nil
}

// A bucketListing answers askBuckets.
type bucketListing struct {
	Znodes []znodeSums // In the order of the tree.
	Cut    bool        // There are more after the last.
}

type znodeSums struct {
	Path            string
	Data, ACL, Stat uint64
}

func (s *Service) listBuckets(ctx context.Context, call *Call, q treeQuestion) (l bucketListing, err error) {
	const sumsBytes = 100
	wanted, size, sumOf := map[int]bool{}, 0, q.hasher()
	for _, bucket := range q.Buckets {
		wanted[bucket] = true
	}
	_, err = s.frozen.walk(ctx, call, q, func(z *datatree.Replicated) bool {
		if wanted[bucketOf(z.Path)] {
			l.Znodes = append(l.Znodes, znodeSums{string(z.Path), sumOf(z.Data), sumOf(z.ACL), sumOf(z.Stat)})
			size += len(z.Path) + sumsBytes
			l.Cut = size > maxListedBytes
		}
		return !l.Cut
	})
	return l, err
}
