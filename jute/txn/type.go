package txn

import "github.com/zabkeeper/zabkeeper/jute/proto"

// A Type says what a transaction does. Apache numbers transactions and requests from one
// table (ZooDefs.OpCode), but they are different sets: a read makes no transaction, a refused
// write makes an Error, and only a leader makes a DeleteContainer.
type Type int32

// The types of transaction. A Check is only ever a part of a Multi.
const (
	Create          Type = 1
	Delete          Type = 2
	SetData         Type = 5
	SetACL          Type = 7
	Check           Type = 13
	Multi           Type = 14
	Create2         Type = 15
	Reconfig        Type = 16
	CreateContainer Type = 19
	DeleteContainer Type = 20
	CreateTTL       Type = 21
	CreateSession   Type = -10
	CloseSession    Type = -11
	Error           Type = -1
)

// TypeOf returns the type of the transaction that Apache's write op makes if it is not refused.
func TypeOf(op proto.OpCode) Type { return Type(op) }

// Answers reports whether a request op can make a transaction of type t. ClickHouse Keeper's writes have no types of
// their own. They make a Multi, unless they come to one create or to one delete that is not recursive.
func (t Type) Answers(op proto.OpCode) bool {
	return t == TypeOf(op) || t == Error || t == Multi && op.IsKeepers() ||
		t == Create && op == proto.OpCreateIfNotExists || t == Delete && op == proto.OpTryRemove
}

// OpCode returns the opcode of the request that makes a transaction of type t.
func (t Type) OpCode() proto.OpCode { return proto.OpCode(t) }

// IsCreate reports whether t is one of the four types that create a znode.
func (t Type) IsCreate() bool {
	return t == Create || t == Create2 || t == CreateContainer || t == CreateTTL
}

var typeNames = map[Type]string{
	Create: "create", Create2: "create", CreateContainer: "createContainer",
	CreateTTL: "createTTL", Delete: "delete", DeleteContainer: "deleteContainer",
	SetData: "setData", Reconfig: "reconfig", SetACL: "setACL", Check: "check",
	Multi: "multi", CreateSession: "createSession", CloseSession: "closeSession",
	Error: "error",
}

// Name returns what the tools call t.
func (t Type) Name() string { return typeNames[t] }
