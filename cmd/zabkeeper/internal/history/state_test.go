package history

import (
	"bytes"
	"errors"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// Apache records its zxid and digest after it has changed its tree.
func TestASnapshotThatIsOneTxnAheadOfItsDigestIsNoDamage(t *testing.T) {
	acl := proto.AppendACLs(nil, []proto.ACL{{Perms: proto.PermAll, ID: proto.ID{Scheme: "world", ID: "anyone"}}})
	for name, op := range map[string]txn.Op{
		"a Stat shows it":  {Type: txn.Create, Path: "/b", Version: 2, ACL: acl},
		"nothing shows it": {Type: txn.SetACL, Path: "/a", Version: 1, ACL: acl},
	} {
		t.Run(name, func(t *testing.T) {
			live := newState(Options{})
			apply := func(zxid proto.Zxid, op txn.Op) txn.Txn {
				x := txn.Txn{Header: txn.Header{Zxid: zxid}, Op: op}
				must(t, live.Replay(store.Txn{Zxid: zxid, Bytes: x.Append(nil)}))
				x.HasDigest, x.Digest = true, live.tree().Digest()
				return x
			}
			first := apply(1, txn.Op{Type: txn.Create, Path: "/a", Version: 1, ACL: acl})
			second := apply(2, op)
			replayed := func() error {
				var body bytes.Buffer
				s := newState(Options{})
				must(t, live.tree().Snapshot().Encode(&body), s.Restore(&body))
				s.Restored(store.SnapshotInfo{Zxid: 1, DigestZxid: 1, Digest: first.Digest, End: 1})
				must(t, s.Replay(store.Txn{Zxid: 2, Bytes: second.Append(nil)}))
				return s.fault()
			}
			must(t, replayed())
			second.Digest++
			if err := replayed(); !errors.Is(err, replicated.ErrDigest) {
				t.Errorf("a tree that the next txn does not bear out gives %v", err)
			}
		})
	}
}
