package sim

import (
	"time"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file builds the requests that clients send.

var openACL = []proto.ACL{{Perms: proto.PermAll, ID: proto.ID{Scheme: "world", ID: "anyone"}}}

func create(path, data string, mode proto.CreateMode) *call {
	k := &call{op: proto.OpCreate, path: path, data: data, ephemeral: mode.IsEphemeral()}
	if mode == proto.Container {
		k.op = proto.OpCreateContainer
	}
	k.body = jute.AppendInt(proto.AppendACLs(jute.AppendString(jute.AppendString(nil, path), data), openACL), mode)
	return k
}

func createTTL(path string, ttl time.Duration) *call {
	k := create(path, "", proto.PersistentWithTTL)
	k.op, k.body = proto.OpCreateTTL, jute.AppendLong(k.body, ttl.Milliseconds())
	return k
}

func setData(path, data string) *call {
	return &call{op: proto.OpSetData, path: path, data: data, body: jute.AppendInt(jute.AppendString(jute.AppendString(nil, path), data), int32(-1))}
}

func remove(path string) *call {
	return &call{op: proto.OpDelete, path: path, body: jute.AppendInt(jute.AppendString(nil, path), int32(-1))}
}

func getData(path string, watch bool) *call {
	return &call{op: proto.OpGetData, path: path, watch: watch, body: jute.AppendBool(jute.AppendString(nil, path), watch)}
}

// addWatch builds the request for a persistent watch, or for a recursive one.
func addWatch(path string, recursive bool) *call {
	mode := int32(0)
	if recursive {
		mode = 1
	}
	return &call{op: proto.OpAddWatch, path: path, recursive: recursive, body: jute.AppendInt(jute.AppendString(nil, path), mode)}
}

func ping() *call { return &call{op: proto.OpPing} }

func closeSession() *call { return &call{op: proto.OpCloseSession} }

func syncCall() *call { return &call{op: proto.OpSync, body: jute.AppendString(nil, "/")} }

func multi(parts ...*call) *call {
	k := &call{op: proto.OpMulti, data: parts[0].data, items: parts}
	for _, part := range parts {
		k.body = append(proto.AppendMultiResult(k.body, part.op), part.body...)
	}
	k.body = proto.AppendMultiEnd(k.body)
	return k
}

// reconfig builds a reconfig request. A list that is not given is nil.
func reconfig(joining, leaving, newMembers []byte) *call {
	body := jute.AppendBuffer(jute.AppendBuffer(jute.AppendBuffer(nil, joining), leaving), newMembers)
	return &call{op: proto.OpReconfig, body: jute.AppendLong(body, int64(-1))}
}
