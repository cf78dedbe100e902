package frontend

import (
	"bytes"
	"math"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/load"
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
	if q.large != nil {
		code := q.large.begin(f, k)
		if code == proto.OK {
			k.postpone(q, q.large.measure)
		}
		return code
	}
	if k.isMulti {
		for i := range q.Ops {
			if code := k.add(f, q, &q.Ops[i]); code != proto.OK || !q.client.replyFits() {
				return code // The caller refuses a reply that does not fit.
			}
			q.client.Outbox.Charge()
		}
		f.Buf = proto.AppendMultiEnd(f.Buf)
	} else if code := k.add(f, q, &q.Request); code != proto.OK {
		return code
	}
	if len(k.postponed) > 0 {
		k.postpone(q, k.measureListings)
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
		l = k.newListing(read, n, n.Subtree())
		measured = k.isShort(read, n)
		if measured {
			l.measure(math.MaxInt64)
			code = l.code
		}
	}
	if read.Watch {
		if refusal := k.watch(read.Op, read.Path, code); refusal != proto.OK {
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

// watch sets the watch of a read that has had this result so far, and returns an error if the limits refuse it.
//
// The watch of a listing that is not measured yet cannot wait, so it stays even if a child turns out to be unreadable.
// It shows no more than a getChildren may, and ClickHouse ignores an event that it does not expect.
func (k *keeperReply) watch(op proto.OpCode, path string, result proto.Code) proto.Code {
	switch {
	case result != proto.OK && (result != proto.NoNode || op != proto.OpExists):
		return proto.OK
	case op == proto.OpExists || op == proto.OpGetData:
		return k.client.watch(path, watch.Data)
	}
	return k.client.watch(path, watch.Child)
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

func (k *keeperReply) newListing(read *proto.Request, n datatree.Node, below datatree.Subtree) *listing {
	return &listing{
		op: read.Op, path: read.Path, filter: read.Filter, withStat: read.WithStat, withData: read.WithData, limit: read.Limit,
		inMulti: k.isMulti, stat: n.Stat(), subtree: below, mayRead: k.mayRead, namesOnly: !needsListing(read),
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

// postpone leaves the reply's length to measure, which is given that of all but the postponed parts and may still refuse
// the request. It runs without the view's lock, on the goroutine that writes to the connection. So the bytes are counted
// there too, and not in the request's own tally.
func (k *keeperReply) postpone(q *request, measure func(known int64, tally *metrics.Tally) (int64, proto.Code)) {
	c := k.client
	if !c.replyFits() {
		return // The caller refuses it.
	}
	q.postponed = true
	path := q.loadPath()
	c.Outbox.Postpone(func(known int64) (length int64, instead []byte) {
		tally := metrics.Tally{Shard: c.shard}
		length, code := measure(known, &tally)
		if code != proto.OK {
			instead = c.appendHeader(nil, k.xid, k.zxid, code)
			length = int64(len(instead))
		}
		tally.Sent(length)
		c.reader.load[load.Read].Add(k.received, c.session, ^k.xid, path, 0, length)
		c.reader.stats.Record(&tally, &c.Traffic, k.received, k.received)
		return length, instead
	})
}

func (k *keeperReply) measureListings(length int64, tally *metrics.Tally) (int64, proto.Code) {
	for _, l := range k.postponed {
		if code := k.measureListing(l, length, tally); code != proto.OK {
			return 0, code
		}
		length += l.size
	}
	return length, proto.OK
}

// measureListing measures one more listing of a reply that has this length so far. An error is that of the whole request.
func (k *keeperReply) measureListing(l *listing, length int64, tally *metrics.Tally) proto.Code {
	c, stats := k.client, k.client.reader.stats
	if k.steps > maxSteps {
		c.overLimit(&stats.OverReplyBytes, "refusing a multiRead: its lists go through more than 10 million znodes")
		return proto.BadArguments
	}
	room := c.reader.options.Limits.ReplyBytes - length
	l.measure(room)
	switch {
	case l.size > room:
		return c.refuseLargeReply(true)
	case l.code == proto.OK:
		tally.Reads.Add(&stats.ReadBytes, l.path, readBytes(l.path, int(l.size)))
	case !k.isMulti:
		return l.code
	}
	return proto.OK
}
