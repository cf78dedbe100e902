// Package wire is a raw ZooKeeper client for tests and benchmarks. It sends
// any frame, valid or not, and decodes replies strictly. It shares no code with
// the server, so that a mistake in one cannot hide the same in the other.
package wire

import "fmt"

// Op is an opcode.
type Op int32

// The opcodes. No client sends the last three; OpError marks a failed item of a multi.
const (
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
	OpCloseSession         Op = -11
	OpDeleteContainer      Op = 20
	OpCreateSession        Op = -10
	OpError                Op = -1
)

var opNames = map[Op]string{
	OpCreate: "create", OpDelete: "delete", OpExists: "exists", OpGetData: "getData", OpSetData: "setData",
	OpGetACL: "getACL", OpSetACL: "setACL", OpGetChildren: "getChildren", OpSync: "sync", OpPing: "ping",
	OpGetChildren2: "getChildren2", OpCheck: "check", OpMulti: "multi", OpCreate2: "create2", OpReconfig: "reconfig",
	OpCheckWatches: "checkWatches", OpRemoveWatches: "removeWatches", OpCreateContainer: "createContainer",
	OpCreateTTL: "createTTL", OpMultiRead: "multiRead", OpAuth: "auth", OpSetWatches: "setWatches", OpSASL: "sasl",
	OpGetEphemerals: "getEphemerals", OpGetAllChildrenNumber: "getAllChildrenNumber", OpSetWatches2: "setWatches2",
	OpAddWatch: "addWatch", OpWhoAmI: "whoAmI", OpCloseSession: "closeSession",
	OpCheckNotExists: "checkNotExists", OpCreateIfNotExists: "createIfNotExists", OpRemoveRecursive: "removeRecursive",
	OpCheckStat: "checkStat", OpTryRemove: "tryRemove",
	OpDeleteContainer: "deleteContainer", OpCreateSession: "createSession", OpError: "error",
	OpFilteredList: "filteredList", OpListWithStatAndData: "listWithStatAndData", OpListRecursive: "listRecursive",
}

func (o Op) String() string { return nameOf(opNames, o, "op") }

// Code is the result in a reply's header or in an item of a multi.
type Code int32

// The results that a server sends.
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

var codeNames = map[Code]string{
	OK: "OK", RuntimeInconsistency: "RuntimeInconsistency", MarshallingError: "MarshallingError",
	Unimplemented: "Unimplemented", BadArguments: "BadArguments", NoNode: "NoNode", NoAuth: "NoAuth",
	BadVersion: "BadVersion", NoChildrenForEphemerals: "NoChildrenForEphemerals", NodeExists: "NodeExists",
	NotEmpty: "NotEmpty", SessionExpired: "SessionExpired", InvalidACL: "InvalidACL", AuthFailed: "AuthFailed",
	NoWatcher: "NoWatcher", ReconfigDisabled: "ReconfigDisabled", SessionClosedRequireAuth: "SessionClosedRequireAuth",
	QuotaExceeded: "QuotaExceeded", NewConfigNoQuorum: "NewConfigNoQuorum", ReconfigInProgress: "ReconfigInProgress",
	SessionMoved: "SessionMoved", NotReadOnly: "NotReadOnly", EphemeralOnLocalSession: "EphemeralOnLocalSession",
}

func (c Code) String() string { return nameOf(codeNames, c, "code") }

// EventType says what a watch saw.
type EventType int32

// The events that a server sends.
const (
	Created         EventType = 1
	Deleted         EventType = 2
	DataChanged     EventType = 3
	ChildrenChanged EventType = 4
)

var eventNames = map[EventType]string{
	Created: "Created", Deleted: "Deleted", DataChanged: "DataChanged", ChildrenChanged: "ChildrenChanged",
}

func (e EventType) String() string { return nameOf(eventNames, e, "event") }

func nameOf[K ~int32](names map[K]string, k K, kind string) string {
	if name, ok := names[k]; ok {
		return name
	}
	return fmt.Sprintf("%s(%d)", kind, int32(k))
}

// The flags of a create.
const (
	Persistent = iota
	Ephemeral
	Sequential
	EphemeralSequential
	Container
	TTL
	TTLSequential
)

// The permissions of an ACL entry.
const (
	PermRead = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = 31
)

// The modes of addWatch.
const (
	ModePersistent = 0
	ModeRecursive  = 1
)

// The types of checkWatches and removeWatches.
const (
	WatchChild = iota + 1
	WatchData
	WatchAny
	WatchPersistent
	WatchRecursive
)

// The xids that a server chooses itself.
const (
	XidEvent = -1
	XidPing  = -2
)
