package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// readTxns calls ReadTxns until it has reached through. It runs between after each call.
func readTxns(t *testing.T, s *Store, after, through proto.Zxid, maxBytes int, between func()) (got zxids, err error) {
	t.Helper()
	for at := (Position{}); after < through; between() {
		var batch []Txn
		if batch, at, err = s.ReadTxns(after, through, at, maxBytes); err != nil {
			return got, err
		}
		for _, x := range batch {
			if !bytes.Equal(x.Bytes, txn(x.Zxid).Bytes) {
				t.Fatalf("%v has the bytes %x", x.Zxid, x.Bytes)
			}
			got, after = append(got, x.Zxid), x.Zxid
		}
	}
	return got, nil
}

func TestAnyRangeOfTxnsIsReadBackWhileTheLogGrows(t *testing.T) {
	history := slices.Concat(span(1, 1, 5), span(3, 1, 4))
	for _, maxBytes := range []int{1, 70, 1000} {
		s := mustStart(t, memfs.New(), options(), nil)
		must(t, commit(s, history[:3]), s.Roll(), commit(s, history[3:7]), s.Roll(), commit(s, history[7:]))
		last := lastOf(history)
		grow := func() {
			if last++; last%50 == 0 {
				must(t, s.Roll())
			}
			must(t, s.Append(txns(zxids{last})))
		}
		for from, after := range slices.Concat(zxids{0}, history) {
			for to := from; to < len(history); to++ {
				got, err := readTxns(t, s, after, history[to], maxBytes, grow)
				if want := history[from : to+1]; err != nil || !slices.Equal(got, want) {
					t.Fatalf("in batches of %d bytes: got %v (%v), want %v", maxBytes, got, err, want)
				}
			}
		}
	}
}

func TestDamageAnywhereNeverChangesATxnThatIsReadBack(t *testing.T) {
	history := span(1, 1, 4)
	intact := logOf(history)
	for offset := range intact {
		s, err := Open(diskWith(t, files{"log.100000001": flipped(intact, offset, 1)}), options())
		must(t, err)
		got, err := readTxns(t, s, 0, lastOf(history), 70, func() {})
		harmless := offset >= versionEnd && offset < len(logHeader)
		if !slices.Equal(got, history[:len(got)]) || (err == nil) != harmless {
			t.Fatalf("with damage at offset %d: got %v (%v)", offset, got, err)
		}
	}
}
