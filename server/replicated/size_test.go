package replicated

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

func TestSizeIsThatOfTheSnapshot(t *testing.T) {
	create := func(s *State, zxid proto.Zxid) {
		x := txn.Txn{Header: txn.Header{Zxid: zxid}, Op: txn.Op{Type: txn.Create, Path: fmt.Sprint("/", int(zxid)), Data: make([]byte, 50)}}
		if err := s.Apply(zab.Txn{Zxid: zxid, Bytes: x.Append(nil)}); err != nil {
			t.Fatal(err)
		}
	}
	s := New(Options{})
	for zxid := range proto.Zxid(1000) {
		create(s, zxid+1)
	}
	l, body := NewLoader(Options{MaxBuffer: 1 << 10}), new(bytes.Buffer)
	err := s.Snapshot().Encode(body)
	if size, length := s.Size(), int64(body.Len()); size.Bytes < length*99/100 || size.Bytes > length*101/100 {
		t.Errorf("the size is %v, and the snapshot has %d bytes", size, length)
	}
	if err := errors.Join(err, l.Restore(body)); err != nil {
		t.Fatal(err)
	}
	l.Restored(store.SnapshotInfo{Zxid: 1000, End: 1000})
	create(l.State, 1001)
	if loaded, now := l.State.LoadedSize(), l.State.Size(); loaded != s.Size() || now.Count != loaded.Count+1 {
		t.Errorf("a snapshot of %v and a create give %v loaded, and %v now", s.Size(), loaded, now)
	}
}
