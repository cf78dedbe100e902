package replica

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

// read appends the body of a reply, unless it fails.
func (r *Replica) read(f *outbox.Frames, q *request) proto.Code {
	switch q.Op {
	case proto.OpExists:
		return r.exists(f, q)
	case proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2, proto.OpGetAllChildrenNumber:
		return r.get(f, q)
	case proto.OpGetACL:
		return r.getACL(f, q)
	case proto.OpMultiRead:
		return r.multiRead(f, q)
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

// lookUp returns the znode at path if the caller has one of perms on it.
func (r *Replica) lookUp(a datatree.Authorizer, path string, ids []proto.ID, perms proto.Perms) (datatree.Node, proto.Code) {
	n, ok := r.tree().Get(path)
	switch {
	case path == proto.Null:
		return n, proto.MarshallingError
	case !ok:
		return n, proto.NoNode
	case !a.Allows(ids, n.ACL(), perms):
		return n, proto.NoAuth
	}
	return n, proto.OK
}

func appendStat(f *outbox.Frames, n datatree.Node) {
	stat := n.Stat()
	f.Buf = stat.Append(f.Buf)
}

func (r *Replica) exists(f *outbox.Frames, q *request) proto.Code {
	if strings.Contains(q.Path, "\x00") {
		return proto.BadArguments
	}
	n, code := r.lookUp(r.options.Auth, q.Path, q.ids, proto.PermRead)
	if q.Watch && (code == proto.OK || code == proto.NoNode) {
		code = cmp.Or(q.client.watch(q.Path, watch.Data), code)
	}
	if code == proto.OK {
		q.noteRead(q.Path, 0)
		appendStat(f, n)
	}
	return code
}

func (r *Replica) get(f *outbox.Frames, q *request) proto.Code {
	n, code := r.lookUp(r.options.Auth, q.Path, q.ids, proto.PermRead)
	if code != proto.OK {
		return code
	}
	if q.Op == proto.OpGetAllChildrenNumber {
		count := n.Descendants()
		if q.Path == "" {
			count++ // Apache takes "/" for a child of "".
		}
		f.Buf = jute.AppendInt(f.Buf, int32(count))
		return proto.OK
	}
	if q.Watch && q.Op == proto.OpGetData {
		code = q.client.watch(q.Path, watch.Data)
	} else if q.Watch {
		code = q.client.watch(q.Path, watch.Child)
	}
	q.noteRead(q.Path, appendNode(f, q.Op, n))
	return code
}

// appendNode returns the length of the data, or of the names.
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
	data, null := n.SharedData()
	if null {
		f.Buf = jute.AppendBuffer(f.Buf, nil)
	} else {
		f.AppendBuffer(data)
	}
	return len(data)
}

// appendChildren leaves a long list to be encoded from a frozen view, after the
// tree's lock is released.
func appendChildren(f *outbox.Frames, n datatree.Node) {
	count, nameBytes := n.ChildrenSize()
	f.Buf = jute.AppendInt(f.Buf, int32(count))
	if size := 4*count + nameBytes; !f.Copies(size) {
		n.Freeze()
		f.ReferToStrings(size, n.Children)
		return
	}
	for name := range n.Children {
		f.Buf = jute.AppendString(f.Buf, name)
	}
}

// lookUpACL returns the znode at path, and whether the caller sees its ACL only masked.
func (r *Replica) lookUpACL(path string, ids []proto.ID) (n datatree.Node, masked bool, code proto.Code) {
	n, code = r.lookUp(r.options.Auth, path, ids, proto.PermRead|proto.PermAdmin)
	return n, code == proto.OK && !r.options.Auth.Allows(ids, n.ACL(), proto.PermAdmin), code
}

func (r *Replica) getACL(f *outbox.Frames, q *request) proto.Code {
	n, masked, code := r.lookUpACL(q.Path, q.ids)
	if code != proto.OK {
		return code
	}
	f.Append(auth.Encoded(n.ACL(), masked))
	appendStat(f, n)
	return proto.OK
}

// multiRead ignores the watch flags of its parts, as Apache does.
func (r *Replica) multiRead(f *outbox.Frames, q *request) proto.Code {
	authorizer := datatree.Remembering(r.options.Auth)
	for i := range q.Ops {
		part := &q.Ops[i]
		n, code := r.lookUp(authorizer, part.Path, q.ids, proto.PermRead)
		if code != proto.OK {
			f.Buf = proto.AppendMultiError(f.Buf, code)
			continue
		}
		f.Buf = proto.AppendMultiResult(f.Buf, part.Op)
		if q.noteRead(part.Path, appendNode(f, part.Op, n)); !q.client.replyFits() {
			return proto.MarshallingError
		}
	}
	f.Buf = proto.AppendMultiEnd(f.Buf)
	return proto.OK
}

func (r *Replica) getEphemerals(f *outbox.Frames, q *request) {
	prefix := q.Path
	trimmed := strings.TrimFunc(prefix, func(c rune) bool { return c <= ' ' }) // Java's idea of blank.
	if prefix == proto.Null || trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	f.Buf = proto.AppendTexts(f.Buf, r.tree().Ephemerals(q.client.session, prefix))
}
