package proto

// An OpCode says what a request asks for. The transaction that a write makes has a txn.Type.
type OpCode int32

// The operations. No client sends OpCreateSession: it stands for the handshake. opError heads the
// result of a failed part of a multi.
const (
	OpCreate               OpCode = 1
	OpDelete               OpCode = 2
	OpExists               OpCode = 3
	OpGetData              OpCode = 4
	OpSetData              OpCode = 5
	OpGetACL               OpCode = 6
	OpSetACL               OpCode = 7
	OpGetChildren          OpCode = 8
	OpSync                 OpCode = 9
	OpPing                 OpCode = 11
	OpGetChildren2         OpCode = 12
	OpCheck                OpCode = 13
	OpMulti                OpCode = 14
	OpCreate2              OpCode = 15
	OpReconfig             OpCode = 16
	OpCheckWatches         OpCode = 17
	OpRemoveWatches        OpCode = 18
	OpCreateContainer      OpCode = 19
	OpCreateTTL            OpCode = 21
	OpMultiRead            OpCode = 22
	OpAuth                 OpCode = 100
	OpSetWatches           OpCode = 101
	OpSASL                 OpCode = 102
	OpGetEphemerals        OpCode = 103
	OpGetAllChildrenNumber OpCode = 104
	OpSetWatches2          OpCode = 105
	OpAddWatch             OpCode = 106
	OpWhoAmI               OpCode = 107
	OpCreateSession        OpCode = -10
	OpCloseSession         OpCode = -11
	opError                OpCode = -1
)

// IsCreate reports whether op is one of the ways to create a znode.
func (op OpCode) IsCreate() bool {
	return op == OpCreate || op == OpCreate2 || op == OpCreateContainer || op == OpCreateTTL || op == OpCreateIfNotExists
}

// IsWrite reports whether a client's request op becomes a transaction.
func (op OpCode) IsWrite() bool {
	switch op {
	case OpDelete, OpSetData, OpSetACL, OpMulti, OpReconfig, OpCloseSession, OpRemoveRecursive, OpTryRemove:
		return true
	}
	return op.IsCreate()
}

// A Code is the result of an operation.
type Code int32

// The results that a server gives.
const (
	OK                       Code = 0
	RuntimeInconsistency     Code = -2
	MarshallingError         Code = -5
	Unimplemented            Code = -6
	BadArguments             Code = -8
	NewConfigNoQuorum        Code = -13
	ReconfigInProgress       Code = -14
	NoNode                   Code = -101
	NoAuth                   Code = -102
	BadVersion               Code = -103
	NoChildrenForEphemerals  Code = -108
	NodeExists               Code = -110
	NotEmpty                 Code = -111
	SessionExpired           Code = -112
	InvalidACL               Code = -114
	AuthFailed               Code = -115
	SessionMoved             Code = -118
	NotReadOnly              Code = -119
	EphemeralOnLocalSession  Code = -120
	NoWatcher                Code = -121
	ReconfigDisabled         Code = -123
	SessionClosedRequireAuth Code = -124
	QuotaExceeded            Code = -125
)

// A CreateMode is the flags field of a create: an enumeration, not bits.
type CreateMode int32

// The kinds of znode.
const (
	Persistent CreateMode = iota
	Ephemeral
	PersistentSequential
	EphemeralSequential
	Container
	PersistentWithTTL
	PersistentSequentialWithTTL
)

// IsValid reports whether m is one of the kinds.
func (m CreateMode) IsValid() bool { return m >= Persistent && m <= PersistentSequentialWithTTL }

// IsEphemeral reports whether the znode ends with its session.
func (m CreateMode) IsEphemeral() bool { return m == Ephemeral || m == EphemeralSequential }

// IsSequential reports whether the name gets a number.
func (m CreateMode) IsSequential() bool {
	return m == PersistentSequential || m == EphemeralSequential || m == PersistentSequentialWithTTL
}

// IsTTL reports whether the znode has a time to live.
func (m CreateMode) IsTTL() bool { return m == PersistentWithTTL || m == PersistentSequentialWithTTL }

// An EventType says what a watch saw.
type EventType int32

// The events that a server sends.
const (
	NodeCreated EventType = 1 + iota
	NodeDeleted
	NodeDataChanged
	NodeChildrenChanged
)
