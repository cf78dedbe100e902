package metrics

import (
	"math"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file counts requests. Each request is counted in a Tally, which takes no lock and reads no
// clock. Stats.Record then takes in the whole batch.

// operations lists each operation's label in /metrics, its abbreviation in cons, and its opcodes.
var operations = [...]struct {
	label, short string
	codes        []proto.OpCode
}{
	{"other", "NA", nil},
	{"addWatch", "ADDW", []proto.OpCode{proto.OpAddWatch}},
	{"auth", "NA", []proto.OpCode{proto.OpAuth, proto.OpSASL}},
	{"checkNotExists", "CHKN", []proto.OpCode{proto.OpCheckNotExists}},
	{"checkStat", "CHKS", []proto.OpCode{proto.OpCheckStat}},
	{"checkWatches", "CHKW", []proto.OpCode{proto.OpCheckWatches}},
	{"closeSession", "CLOS", []proto.OpCode{proto.OpCloseSession}},
	{"create", "CREA", []proto.OpCode{proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL}},
	{"createIfNotExists", "CREN", []proto.OpCode{proto.OpCreateIfNotExists}},
	{"createSession", "SESS", []proto.OpCode{proto.OpCreateSession}},
	{"delete", "DELE", []proto.OpCode{proto.OpDelete}},
	{"exists", "EXIS", []proto.OpCode{proto.OpExists}},
	{"filteredList", "LSTF", []proto.OpCode{proto.OpFilteredList}},
	{"getACL", "GETA", []proto.OpCode{proto.OpGetACL}},
	{"getAllChildrenNumber", "GETACN", []proto.OpCode{proto.OpGetAllChildrenNumber}},
	{"getChildren", "GETC", []proto.OpCode{proto.OpGetChildren, proto.OpGetChildren2}},
	{"getData", "GETD", []proto.OpCode{proto.OpGetData}},
	{"getEphemerals", "GETE", []proto.OpCode{proto.OpGetEphemerals}},
	{"listRecursive", "LSTR", []proto.OpCode{proto.OpListRecursive}},
	{"listWithStatAndData", "LSTD", []proto.OpCode{proto.OpListWithStatAndData}},
	{"multi", "MULT", []proto.OpCode{proto.OpMulti}},
	{"multiRead", "MLTR", []proto.OpCode{proto.OpMultiRead}},
	{"ping", "PING", []proto.OpCode{proto.OpPing}},
	{"reconfig", "RECO", []proto.OpCode{proto.OpReconfig}},
	{"removeRecursive", "REMR", []proto.OpCode{proto.OpRemoveRecursive}},
	{"removeWatches", "REMW", []proto.OpCode{proto.OpRemoveWatches}},
	{"setACL", "SETA", []proto.OpCode{proto.OpSetACL}},
	{"setData", "SETD", []proto.OpCode{proto.OpSetData}},
	{"setWatches", "SETW", []proto.OpCode{proto.OpSetWatches}},
	{"setWatches2", "STW2", []proto.OpCode{proto.OpSetWatches2}},
	{"sync", "SYNC", []proto.OpCode{proto.OpSync}},
	{"tryRemove", "TRYR", []proto.OpCode{proto.OpTryRemove}},
	{"whoAmI", "HOMI", []proto.OpCode{proto.OpWhoAmI}},
}

const lowestOpCode = proto.OpCloseSession

// operationOf maps an opcode, less lowestOpCode, to its index in operations. updates has a bit set at the index
// of each operation that makes a txn.
var operationOf, updates = func() (index [proto.OpListRecursive - lowestOpCode + 1]uint8, updates uint64) {
	for i, o := range operations {
		for _, code := range o.codes {
			index[code-lowestOpCode] = uint8(i)
			if code.IsWrite() || code == proto.OpCreateSession {
				updates |= 1 << i
			}
		}
	}
	return index, updates
}()

// A Tally counts a batch of requests that one connection delivered at one moment. It belongs to one
// goroutine.
type Tally struct {
	Shard uint32 // Any number will do, if it spreads the connections evenly.
	Reads KeyedBatch
	requestCounts
}

type requestCounts struct {
	packets, bytesIn, bytesOut int64
	replies                    int

	counts [len(operations)]int32
	seen   uint64 // a bit for each operation whose count is above 0
	sizes  Sizes

	lastOp   uint8
	hasXid   bool
	lastXid  int64
	lastZxid proto.Zxid
}

// Received counts a packet that took the given bytes on the wire.
func (t *Tally) Received(bytes int) { t.packets, t.bytesIn = t.packets+1, t.bytesIn+int64(bytes) }

// Replied counts a reply. A length of 0 is not known yet, and is left for Sent.
func (t *Tally) Replied(op proto.OpCode, xid int64, zxid proto.Zxid, length int64) {
	t.lastOp, t.lastZxid, t.replies = 0, zxid, t.replies+1
	if i := uint32(op - lowestOpCode); i < uint32(len(operationOf)) {
		t.lastOp = operationOf[i]
	}
	t.counts[t.lastOp]++
	if xid >= 0 { // Pings and a few other requests have fixed, negative xids.
		t.hasXid, t.lastXid = true, xid
	}
	t.seen |= 1 << t.lastOp
	if op != proto.OpCreateSession && length > 0 {
		t.Sent(length)
	}
}

// Sent counts the length of a reply.
func (t *Tally) Sent(length int64) {
	t.bytesOut += length
	t.sizes.Add(length)
}

// Empty reports whether there is nothing to record.
func (t *Tally) Empty() bool { return t.packets == 0 && t.seen == 0 }

// Served holds the totals of requests that srvr shows and srst resets.
type Served struct {
	PacketsReceived, PacketsSent int64
	Latency                      Aggregate // in ms
	Replies, Proposals           Sizes
}

// Proposed records the sizes of some proposals, and empties sizes.
func (s *Stats) Proposed(sizes *Sizes) {
	s.requests.mu.Lock()
	defer s.requests.mu.Unlock()
	s.requests.Proposals.merge(*sizes)
	*sizes = Sizes{}
}

// Served returns the totals of requests.
func (s *Stats) Served() Served {
	r := s.lockRequests()
	defer r.mu.Unlock()
	served := r.Served
	served.PacketsSent = s.PacketsSent.Load()
	return served
}

// MaxLatency returns the greatest latency in whole milliseconds, as Apache's ServerStats does. It
// rounds up, because otherwise the maximum could be below the mean.
func (s *Served) MaxLatency() int64 { return int64(math.Ceil(s.Latency.Max)) }
