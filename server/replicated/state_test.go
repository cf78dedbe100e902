package replicated

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
)

func TestASnapshotsDigestIsBlamedOnlyIfTheNextTxnDisagreesToo(t *testing.T) {
	for _, wrongBy := range []uint64{0, 1} {
		var log strings.Builder
		var mismatches atomic.Int64
		s := New(Options{Digests: true, Log: zerolog.New(&log), Mismatches: &mismatches})
		s.Locate(5, 5, s.tree.Digest()+1)
		x := txn.Txn{
			Header: txn.Header{Session: 1, Zxid: 6}, Op: txn.Op{Type: txn.CreateSession, Timeout: 1},
			HasDigest: true, Digest: s.tree.Digest() + wrongBy,
		}
		if err := s.Apply(zab.Txn{Zxid: 6, Bytes: x.Append(nil)}); err != nil {
			t.Fatal(err)
		}
		if n := mismatches.Load(); n != int64(wrongBy) || strings.Contains(log.String(), `"zxid":"0x5"`) != (wrongBy > 0) {
			t.Errorf("with the txn's digest wrong by %d: %d mismatches, and the log %q", wrongBy, n, &log)
		}
	}
}
