package frontend

import (
	"cmp"
	"strings"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
)

// This file has a function for each kind of read. They run under the view's lock, on a connection's
// goroutine or on the replica's.

// read appends the body of a reply. If it returns an error code, the caller takes back what was appended.
func (r *reader) read(f *outbox.Frames, q *request) proto.Code {
	switch q.Op {
	case proto.OpExists:
		return r.exists(f, q)
	case proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2, proto.OpGetAllChildrenNumber:
		return r.get(f, q)
	case proto.OpGetACL:
		return r.getACL(f, q)
	case proto.OpMultiRead:
		if q.keeper {
			return r.keeperRead(f, q)
		}
		return r.multiRead(f, q)
	case proto.OpFilteredList, proto.OpListWithStatAndData, proto.OpListRecursive:
		return r.keeperRead(f, q)
	case proto.OpCheckNotExists, proto.OpCheckStat:
		return r.view.Tree().Check(r.options.Auth, q.ids, &q.Request)
	case proto.OpAddWatch:
		f.Buf = jute.AppendInt(f.Buf, proto.OK)
		return r.addWatch(q)
	case proto.OpCheckWatches, proto.OpRemoveWatches:
		return r.findWatches(q)
	case proto.OpGetEphemerals:
		r.getEphemerals(f, q)
	case proto.OpWhoAmI:
		f.Buf = proto.AppendIDs(f.Buf, r.options.Auth.Users(q.ids))
	case proto.OpSync:
		f.Buf = proto.AppendText(f.Buf, q.Path)
	}
	return proto.OK
}

func appendStat(f *outbox.Frames, n datatree.Node) {
	var stat proto.Stat
	n.ReadStat(&stat)
	f.Buf = stat.Append(f.Buf)
}

func (r *reader) exists(f *outbox.Frames, q *request) proto.Code {
	if strings.Contains(q.Path, "\x00") {
		return proto.BadArguments
	}
	n, code := r.view.LookUp(r.options.Auth, q.Path, q.ids, proto.PermRead)
	if q.Watch && (code == proto.OK || code == proto.NoNode) {
		code = cmp.Or(q.client.watch(q.Path, watch.Data), code)
	}
	if code == proto.OK {
		q.countRead(q.Path, 0)
		appendStat(f, n)
	}
	return code
}

func (r *reader) get(f *outbox.Frames, q *request) proto.Code {
	n, code := r.view.LookUp(r.options.Auth, q.Path, q.ids, proto.PermRead)
	if code != proto.OK {
		if code == proto.NoNode && q.Op == proto.OpGetData {
			return r.getVirtual(f, q)
		}
		return code
	}
	if q.Op == proto.OpGetAllChildrenNumber {
		count := n.Descendants()
		if q.Path == "" {
			count++ // Apache's DataTree has the root under both names, and counts "/" as a child of "".
		}
		f.Buf = jute.AppendInt(f.Buf, int32(count))
		return proto.OK
	}
	if q.Watch && q.Op == proto.OpGetData {
		code = q.client.watch(q.Path, watch.Data)
	} else if q.Watch {
		code = q.client.watch(q.Path, watch.Child)
	}
	q.countRead(q.Path, appendNode(f, q.Op, n))
	return code
}

// appendNode appends the result of getData or getChildren. It returns the length of the data or of the names.
func appendNode(f *outbox.Frames, op proto.OpCode, n datatree.Node) (bytes int) {
	if op == proto.OpGetData {
		bytes = appendData(f, n)
	} else {
		_, bytes = n.ChildrenSize()
		appendChildren(f, n)
	}
	if op != proto.OpGetChildren {
		appendStat(f, n)
	}
	return bytes
}

func appendData(f *outbox.Frames, n datatree.Node) int {
	data, lasting := n.SharedData()
	if lasting && data != nil {
		f.AppendBuffer(data)
	} else {
		f.Buf = jute.AppendBuffer(f.Buf, data)
	}
	return len(data)
}

// appendChildren does not copy a long list, which would keep writers waiting. It freezes the names, which
// are encoded as the reply is written, after the lock is released.
func appendChildren(f *outbox.Frames, n datatree.Node) {
	count, nameBytes := n.ChildrenSize()
	f.Buf = jute.AppendInt(f.Buf, int32(count))
	if size := 4*count + nameBytes; !f.Copies(size) {
		f.ReferToStrings(size, n.FreezeChildren())
	} else {
		f.Buf = n.AppendChildren(f.Buf)
	}
}

func (r *reader) getACL(f *outbox.Frames, q *request) proto.Code {
	n, masked, code := r.view.LookUpACL(r.options.Auth, q.Path, q.ids)
	if code != proto.OK {
		return code
	}
	f.Append(auth.Encoded(n.ACL(), masked))
	appendStat(f, n)
	return proto.OK
}

// multiRead ignores the watch flags of its parts, as Apache's FinalRequestProcessor does.
func (r *reader) multiRead(f *outbox.Frames, q *request) proto.Code {
	authorizer := datatree.Remembering(r.options.Auth)
	for i := range q.Ops {
		part := &q.Ops[i]
		n, code := r.view.LookUp(authorizer, part.Path, q.ids, proto.PermRead)
		if code != proto.OK {
			f.Buf = proto.AppendMultiError(f.Buf, code)
			continue
		}
		f.Buf = proto.AppendMultiResult(f.Buf, part.Op)
		q.countRead(part.Path, appendNode(f, part.Op, n))
		q.client.Outbox.Charge()
		if !q.client.replyFits() {
			return proto.MarshallingError
		}
	}
	f.Buf = proto.AppendMultiEnd(f.Buf)
	return proto.OK
}

func (r *reader) getEphemerals(f *outbox.Frames, q *request) {
	prefix := q.Path
	trimmed := strings.TrimFunc(prefix, func(c rune) bool { return c <= ' ' }) // This is what Java's String.trim removes.
	if prefix == proto.Null || trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	f.Buf = proto.AppendTexts(f.Buf, r.view.Tree().Ephemerals(q.client.session, prefix))
}
