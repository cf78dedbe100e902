package datatree

import (
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// SetConfig writes a membership into /zookeeper/config without a transaction, as each server does from
// its own files. The time is in Unix milliseconds.
func (t *Tree) SetConfig(text string, version proto.Zxid, time int64) {
	op := txn.Op{Path: configPath, Data: []byte(text), Version: -1}
	t.setData(&txn.Header{Zxid: version, Time: time}, &op, &Outcome{})
}

// Reconfig returns the txn that sets a new membership, and reports whether the caller may set it. If
// not, the txn is a refusal.
func (p *Preparer) Reconfig(h txn.Header, text string, c Caller) ([]byte, bool) {
	p.start(h, c)
	was, code := p.access(configPath, proto.PermWrite)
	if code == proto.OK && len(text)+len(configPath)+txnFraming > p.policy.MaxTxnBytes {
		code = proto.BadArguments
	}
	if code != proto.OK {
		return p.finish(refusal(code)), false
	}
	now := was
	now.dataSet(&h, -1)
	now.dataLength = len(text)
	p.put(h.Zxid, configPath, &was, &now)
	return p.finish(txn.Op{Type: txn.Reconfig, Path: configPath, Data: []byte(text), Version: -1}), true
}

// txnFraming is an upper bound on the bytes of a txn's header, lengths and digest.
const txnFraming = 64
