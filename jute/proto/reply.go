package proto

import "github.com/zabkeeper/zabkeeper/jute"

// The xids of every watch event, and of every reply to a ping.
const (
	EventXid int32 = -1
	PingXid  int32 = -2
)

// AppendReplyHeader appends what begins every frame after the handshake.
func AppendReplyHeader(b []byte, xid int32, zxid Zxid, code Code) []byte {
	return jute.AppendInt(jute.AppendLong(jute.AppendInt(b, xid), zxid), code)
}

// AppendEvent appends a watch event with its header.
func AppendEvent(b []byte, zxid Zxid, event EventType, path string) []byte {
	const syncConnected int32 = 3
	b = AppendReplyHeader(b, EventXid, zxid, OK)
	return jute.AppendString(jute.AppendInt(jute.AppendInt(b, event), syncConnected), path)
}

// AppendMultiResult begins the result of one part of a multi or multiRead.
func AppendMultiResult(b []byte, op OpCode) []byte { return appendMultiHeader(b, op, false, OK) }

// AppendMultiError appends the whole result of a part that was not done.
func AppendMultiError(b []byte, code Code) []byte {
	return jute.AppendInt(appendMultiHeader(b, opError, false, code), code)
}

// AppendMultiEnd ends the results of a multi or multiRead.
func AppendMultiEnd(b []byte) []byte { return appendMultiHeader(b, opError, true, -1) }

func appendMultiHeader(b []byte, op OpCode, done bool, code Code) []byte {
	return jute.AppendInt(jute.AppendBool(jute.AppendInt(b, op), done), code)
}
