package replicated

import (
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// txnFiles are a log without a snapshot.
type txnFiles []store.Txn

func (f txnFiles) Load(l store.Loader) (store.Loaded, error) {
	for _, t := range f {
		if err := l.Replay(t); err != nil {
			return store.Loaded{Last: t.Zxid - 1}, err
		}
	}
	return store.Loaded{Last: proto.Zxid(len(f))}, nil
}

func TestLoadingConcurrentlyAppliesInOrderAndStopsAtABadTxn(t *testing.T) {
	const txns = 3 * batchesAhead * batchTxns
	for _, good := range []int{0, batchTxns, txns - 3, txns} {
		var files txnFiles
		for i := range txns {
			x := txn.Txn{Header: txn.Header{Zxid: proto.Zxid(1 + i)}, Op: txn.Op{Type: txn.SetData, Path: "/", Version: int32(1 + i)}}
			if i == good {
				x.Path = "relative"
			}
			files = append(files, store.Txn{Zxid: x.Zxid, Bytes: x.Append(nil)})
		}
		l, seen := NewLoader(Options{}), proto.Zxid(0)
		l.OnReplayed = func(x zab.Txn) {
			if seen++; x.Zxid != seen || l.State.Tree().Zxid() != seen {
				t.Errorf("txn %v is replayed in the place of %v", x.Zxid, seen)
			}
		}
		loaded, err := l.LoadConcurrently(files)
		root, _ := l.State.Tree().Get("/")
		refused := err != nil && strings.Contains(err.Error(), "not absolute")
		if int(loaded.Last) != good || int(seen) != good || int(root.Stat().Version) != good || refused != (good < txns) {
			t.Errorf("with %d good txns: %v are read, %v replayed, the version is %d, and the error %v", good, loaded.Last, seen, root.Stat().Version, err)
		}
	}
}
