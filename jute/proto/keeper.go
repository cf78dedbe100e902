package proto

import (
	"encoding/binary"

	"github.com/zabkeeper/zabkeeper/jute"
)

// This file has what ClickHouse Keeper adds to Apache's protocol.

// Keeper's operations. A client may send one only if it has been offered its feature.
const (
	OpFilteredList        OpCode = 500
	OpCheckNotExists      OpCode = 501
	OpCreateIfNotExists   OpCode = 502
	OpRemoveRecursive     OpCode = 503
	OpCheckStat           OpCode = 504
	OpTryRemove           OpCode = 505
	OpListWithStatAndData OpCode = 506
	OpListRecursive       OpCode = 507
)

// Features is a set of Keeper's feature flags. The empty set is Apache's protocol.
type Features uint32

// The features, in the order of Keeper's bitmap, which begins at the highest bit.
const (
	FeatureFilteredList Features = 1 << (15 - iota)
	FeatureMultiRead
	FeatureCheckNotExists
	FeatureCreateIfNotExists
	FeatureRemoveRecursive
	FeatureMultiWatches
	FeatureCheckStat
	FeaturePersistentWatches
	FeatureCreateWithStats
	FeatureTryRemove
	FeatureListWithStatAndData
	FeatureListRecursive
	FeatureCreateTTL
	FeatureCreateContainer
	FeatureMaxRequestSize

	// WriteFeatures are those whose operations a leader has to know. Apache knows none of them.
	WriteFeatures = FeatureCheckNotExists | FeatureCreateIfNotExists | FeatureRemoveRecursive | FeatureCheckStat | FeatureTryRemove
)

// Bitmap returns the data of /keeper/feature_flags.
func (f Features) Bitmap() []byte { return binary.BigEndian.AppendUint16(nil, uint16(f)) }

// featureOf has the feature of each of Keeper's operations, in the order of their opcodes.
var featureOf = [...]Features{
	FeatureFilteredList, FeatureCheckNotExists, FeatureCreateIfNotExists, FeatureRemoveRecursive,
	FeatureCheckStat, FeatureTryRemove, FeatureListWithStatAndData, FeatureListRecursive,
}

// IsKeepers reports whether op is one of Keeper's operations.
func (op OpCode) IsKeepers() bool { return op >= OpFilteredList && op <= OpListRecursive }

// allow reports whether op is one of Keeper's operations, and its feature is among f.
func (f Features) allow(op OpCode) bool { return op.IsKeepers() && f&featureOf[op-OpFilteredList] != 0 }

// allowInside reports whether the features add op to what a multi or a multiRead may hold.
func (f Features) allowInside(outer, op OpCode) bool {
	switch op {
	case OpExists, OpGetChildren2:
		return outer == OpMultiRead && f&FeatureMultiRead != 0
	case OpFilteredList, OpListWithStatAndData, OpListRecursive:
		return outer == OpMultiRead && f.allow(op)
	}
	return outer == OpMulti && f.allow(op)
}

// A Filter says which children a list is to have. As in Keeper, an unknown one leaves none out.
type Filter uint8

// The filters.
const (
	AllChildren Filter = iota
	PersistentOnly
	EphemeralOnly
)

// Passes reports whether a child of this kind is listed.
func (f Filter) Passes(ephemeral bool) bool {
	return (f != PersistentOnly || !ephemeral) && (f != EphemeralOnly || ephemeral)
}

func (q *Request) decodeKeeperFields(r *jute.Reader) {
	switch q.Op {
	case OpFilteredList:
		q.Path, q.Watch, q.Filter = readText(r), r.Bool(), Filter(r.Byte())
	case OpListWithStatAndData:
		q.Path, q.Watch, q.Filter, q.WithStat, q.WithData = readText(r), r.Bool(), Filter(r.Byte()), r.Bool(), r.Bool()
	case OpListRecursive, OpRemoveRecursive:
		q.Path, q.Limit = readText(r), uint32(r.Int())
	case OpCheckNotExists, OpTryRemove:
		q.Path, q.Version = readText(r), r.Int()
	case OpCreateIfNotExists:
		q.Path, q.Data, q.ACL, q.Mode, q.TTL = readText(r), r.Buffer(), ReadACLs(r), CreateMode(r.Int()), -1
	case OpCheckStat:
		q.Path, q.Version = readText(r), r.Int()
		q.Stat = &Stat{
			Zxid(r.Long()), Zxid(r.Long()), r.Long(), r.Long(), r.Int(), r.Int(), r.Int(),
			SessionID(r.Long()), r.Int(), r.Int(), Zxid(r.Long()),
		}
	}
}

// MultiHeaderBytes is the length of what AppendKeeperReadResult appends.
const MultiHeaderBytes = 9

// AppendKeeperReadResult begins the result of one part of a multiRead, in Keeper's form. After an error it has no body.
func AppendKeeperReadResult(b []byte, op OpCode, code Code) []byte {
	return appendMultiHeader(b, op, false, code)
}
