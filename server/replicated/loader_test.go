package replicated

import (
	"bytes"
	"errors"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// Apache reads the digest for a snapshot, and a moment later the zxid. If a txn comes between, the
// digest cannot show that the tree is the one of that zxid.
func TestASnapshotWhoseDigestIsOlderThanItsZxidIsInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		zxid    proto.Zxid
		digests []uint64 // By how much those of the following txns are wrong.
		exact   bool
	}{
		"alone":                    {6, nil, false},
		"before a wrong digest":    {6, []uint64{1}, false},
		"before a right digest":    {6, []uint64{0}, true},
		"at the start of an epoch": {proto.NewZxid(1, 0), nil, true},
	} {
		l := NewLoader(Options{Digests: true, MaxBuffer: 1 << 10})
		empty, body := l.State.Snapshot(), new(bytes.Buffer)
		err := errors.Join(empty.Encode(body), l.Restore(body))
		l.Restored(store.SnapshotInfo{Zxid: c.zxid, End: c.zxid, DigestZxid: 5, Digest: empty.Digest})
		for _, off := range c.digests {
			x := txn.Txn{
				Header: txn.Header{Session: 1, Zxid: c.zxid + 1}, Op: txn.Op{Type: txn.CreateSession, Timeout: 1},
				HasDigest: true, Digest: empty.Digest + off,
			}
			err = errors.Join(err, l.Replay(store.Txn{Zxid: x.Zxid, Bytes: x.Append(nil)}))
		}
		if err != nil {
			t.Fatal(err)
		}
		if lastGood, err := l.Mismatch(); (err == nil) != c.exact || !c.exact && lastGood != -1 {
			t.Errorf("%s: the last good zxid is %v, and the error is %v", name, lastGood, err)
		}
	}
}

func TestALoaderKeepsTheFirstMismatchAfterTheFuzzyPart(t *testing.T) {
	const right, wrong, none = 0, 1, 2
	for name, c := range map[string]struct {
		snapshot uint64     // Whether the digest of the snapshot, at zxid 5, is wrong.
		end      proto.Zxid // Up to where the snapshot is fuzzy.
		txns     []uint64   // The same for the txns from zxid 6 on.
		agreed   int
		lastGood proto.Zxid // 0 means that there is no mismatch.
	}{
		"all agree":                     {right, 5, []uint64{right, right}, 3, 0},
		"a later txn agrees again":      {right, 5, []uint64{right, wrong, right}, 3, 6},
		"a txn in the fuzzy part":       {right, 7, []uint64{wrong, right}, 2, 0},
		"after txns without a digest":   {right, 5, []uint64{right, none, none, wrong}, 2, 6},
		"with none since the snapshot":  {right, 5, []uint64{none, wrong}, 1, 5},
		"the snapshot alone":            {wrong, 5, nil, 0, -1},
		"the next txn clears it":        {wrong, 5, []uint64{right}, 1, 0},
		"the snapshot and the next txn": {wrong, 5, []uint64{wrong}, 0, -1},
	} {
		l := NewLoader(Options{Digests: true, MaxBuffer: 1 << 10})
		empty, body := l.State.Snapshot(), new(bytes.Buffer)
		err := errors.Join(empty.Encode(body), l.Restore(body))
		l.Restored(store.SnapshotInfo{Zxid: 5, DigestZxid: 5, Digest: empty.Digest + c.snapshot, End: c.end})
		for i, off := range c.txns {
			x := txn.Txn{ // A new session does not change the digest.
				Header: txn.Header{Session: proto.SessionID(1 + i), Zxid: proto.Zxid(6 + i)}, Op: txn.Op{Type: txn.CreateSession, Timeout: 1},
				HasDigest: off != none, Digest: empty.Digest + off,
			}
			err = errors.Join(err, l.Replay(store.Txn{Zxid: x.Zxid, Bytes: x.Append(nil)}))
		}
		if err != nil {
			t.Fatal(err)
		}
		agreed, _ := l.Agreed()
		if lastGood, err := l.Mismatch(); agreed != c.agreed || lastGood != c.lastGood || errors.Is(err, ErrDigest) != (c.lastGood != 0) {
			t.Errorf("%s: %d digests agree, the last good zxid is %v, and the error is %v", name, agreed, lastGood, err)
		}
	}
}
