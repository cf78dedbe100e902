package history

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

func TestAResumedSessionIsNotShownAsARefusedWrite(t *testing.T) {
	for cxid, want := range map[int32]string{txn.MoveCxid: "resumeSession", 7: "error error=-118"} {
		x := txn.Txn{Header: txn.Header{Cxid: cxid}, Op: txn.Op{Type: txn.Error, Err: proto.SessionMoved}}
		if got := describe(&x).Op.String(); got != want {
			t.Errorf("cxid %d: got %q, want %q", cxid, got, want)
		}
	}
}
