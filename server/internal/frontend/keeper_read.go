package frontend

import (
	"bytes"
	"math"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
	"github.com/zabkeeper/zabkeeper/server/internal/watch"
)

// This file answers the lists of ClickHouse Keeper, and a multiRead in Keeper's form.
//
// Like any read, these look their znodes up, set their watches and take their place in the outbox under one hold of the
// view's lock. But a long listing only freezes its subtree then, and the reply is postponed: it is measured and encoded
// as it is written, so it still shows the tree of that moment and no writer waits for it.

const (
	// maxStepsUnderLock is how many znodes the listings of one request may look at under the view's lock.
	maxStepsUnderLock = 1024

	// maxSteps is how many they may have looked at when another one begins. The size of the reply does not bound
	// that, since a multiRead could have a large parent filtered again and again, and nothing listed.
	maxSteps = 10_000_000
)

// A keeperReply is the reply to one request, while it is being made.
type keeperReply struct {
	client     *Client
	ids        []proto.ID
	authorizer datatree.Authorizer
	isMulti    bool
	steps      int

	postponed []*listing
	xid       int64
	zxid      proto.Zxid
	received  time.Duration
}

// keeperRead is reader.read for one of Keeper's lists, and for a multiRead on a Keeper connection.
func (r *reader) keeperRead(f *outbox.Frames, q *request) proto.Code {
	k := &keeperReply{
		client: q.client, ids: q.ids, authorizer: datatree.Remembering(r.options.Auth), isMulti: q.Op == proto.OpMultiRead,
		xid: q.xid, zxid: r.view.Zxid(), received: q.received,
	}
	if k.isMulti {
		for i := range q.Ops {
			if code := k.add(f, q, &q.Ops[i]); code != proto.OK || !q.client.replyFits() {
				return code // The caller refuses a reply that does not fit.
			}
		}
		f.Buf = proto.AppendMultiEnd(f.Buf)
	} else if code := k.add(f, q, &q.Request); code != proto.OK {
		return code
	}
	if len(k.postponed) > 0 && q.client.replyFits() {
		q.postponed = true
		q.client.Outbox.Postpone(k.measure)
	}
	return proto.OK
}

// add appends the result of one read. An error that it returns is that of the whole request. That goes for a refused
// watch even in a multiRead, because ClickHouse may look only at the first error among the parts.
func (k *keeperReply) add(f *outbox.Frames, q *request, read *proto.Request) proto.Code {
	n, code := k.client.reader.view.LookUp(k.authorizer, read.Path, k.ids, proto.PermRead)
	var l *listing
	var measured bool
	if code == proto.OK && needsListing(read) {
		l = k.newListing(read, n)
		measured = k.isShort(read, n)
		if measured {
			l.measure(math.MaxInt64)
			code = l.code
		}
	}
	// The watch of a listing that is not measured yet cannot wait, so it stays even if a child turns out to be
	// unreadable. It shows no more than a getChildren may, and ClickHouse ignores an event that it does not expect.
	if read.Watch && (code == proto.OK || code == proto.NoNode && read.Op == proto.OpExists) {
		if refusal := k.client.watch(read.Path, watchKind(read.Op)); refusal != proto.OK {
			return refusal
		}
	}
	switch {
	case code != proto.OK && !k.isMulti:
		return code
	case code != proto.OK || l == nil:
		if k.isMulti {
			f.Buf = proto.AppendKeeperReadResult(f.Buf, read.Op, code)
		}
		if code == proto.OK {
			q.countRead(read.Path, appendPlain(f, read.Op, n))
		}
	case measured && f.Copies(int(l.size)):
		b := bytes.NewBuffer(f.Buf)
		l.encode(b)
		f.Buf = b.Bytes()
		q.countRead(read.Path, int(l.size))
	default:
		l.subtree.Freeze()
		k.postponed = append(k.postponed, l)
		f.ReferToEncoder(listingBytes+len(l.path), l.encode)
	}
	return proto.OK
}

func watchKind(op proto.OpCode) watch.Kinds {
	if op == proto.OpExists || op == proto.OpGetData {
		return watch.Data
	}
	return watch.Child
}

// appendPlain appends a result that needs no listing. It returns the length of the data or of the names.
func appendPlain(f *outbox.Frames, op proto.OpCode, n datatree.Node) (bytes int) {
	if op == proto.OpExists {
		appendStat(f, n)
		return 0
	}
	bytes = appendNode(f, op, n)
	if op == proto.OpListWithStatAndData { // It has asked for neither.
		f.Buf = jute.AppendInt(jute.AppendInt(f.Buf, int32(0)), int32(0))
	}
	return bytes
}

func (k *keeperReply) newListing(read *proto.Request, n datatree.Node) *listing {
	return &listing{
		op: read.Op, path: read.Path, filter: read.Filter, withStat: read.WithStat, withData: read.WithData, limit: read.Limit,
		inMulti: k.isMulti, stat: n.Stat(), subtree: n.Subtree(), mayRead: k.mayRead,
	}
}

// isShort reports whether a listing may be measured under the lock. A recursive one that has several levels never is,
// since it also has to put paths together, and these may be long.
func (k *keeperReply) isShort(read *proto.Request, n datatree.Node) bool {
	count, _ := n.ChildrenSize()
	return k.steps+count <= maxStepsUnderLock && (read.Op != proto.OpListRecursive || n.Descendants() == count)
}

func (k *keeperReply) mayRead(n datatree.Node) bool {
	k.steps++
	return k.authorizer.Allows(k.ids, n.ACL(), proto.PermRead)
}

// measure is the outbox.Measure of a postponed reply. It runs without the view's lock, on the goroutine that writes to the
// connection. It also counts the bytes that the request's own tally has had to leave out.
func (k *keeperReply) measure(known int64) (length int64, instead []byte) {
	c, stats := k.client, k.client.reader.stats
	tally := metrics.Tally{Shard: c.shard}
	length, code := k.measureListings(known)
	if code == proto.OK {
		for _, l := range k.postponed {
			tally.Reads.Add(&stats.ReadBytes, l.path, readBytes(l.path, int(l.size)))
		}
	} else {
		instead = c.appendHeader(nil, k.xid, k.zxid, code)
		length = int64(len(instead))
	}
	tally.Sent(length)
	stats.Record(&tally, &c.Traffic, k.received, k.received)
	return length, instead
}

func (k *keeperReply) measureListings(known int64) (length int64, code proto.Code) {
	c, limit := k.client, k.client.reader.options.Limits.ReplyBytes
	length = known
	for _, l := range k.postponed {
		if k.steps > maxSteps {
			c.overLimit(&c.reader.stats.OverReplyBytes, "refusing a multiRead: its lists go through more than 10 million znodes")
			return 0, proto.BadArguments
		}
		l.measure(limit - length)
		length += l.size
		switch {
		case length > limit:
			return 0, c.refuseLargeReply(true)
		case l.code != proto.OK && !k.isMulti:
			return 0, l.code
		}
	}
	return length, proto.OK
}
