package frontend

import (
	"bytes"
	"math"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
)

// This file answers a large multiRead on a Keeper connection.
//
// ClickHouse pipelines a batch of reads to Apache, but puts the whole batch into one multiRead where it may, and never
// splits that. A table's cleanup reads 10,000 Stats at once, and a scan of a KeeperMap 65,409 znodes. To look them all up
// under the view's lock would hold up every writer, and the reply may take thirty times the memory of the request.
//
// So under the lock such a request only sets its watches and freezes the part of the tree that it is about. It stays
// encoded, and its reply is postponed. The parts are decoded and looked up once to measure that, and again to write it.

const (
	// largeReadBytes is the length above which a multiRead is large.
	largeReadBytes = 64 << 10

	// maxWatchedReads bounds the time for which it holds the view's lock. It is about what one setWatches can have.
	maxWatchedReads = 1 << 17
)

// A largeRead is such a request, from when it is read until its reply is written.
type largeRead struct {
	body     []byte
	features proto.Features
	prefix   string // All its paths begin with this.
	parts    int
	watched  []watchedRead

	reply  *keeperReply
	frozen datatree.FrozenPart
}

type watchedRead struct {
	op   proto.OpCode
	path string
}

// maxKeeperFrame is the share of the memory for clients that one connection may hold without being the first to be closed.
// With jute.maxbuffer as the limit, tables that work on Apache would stop working here. A read is not logged, so no other
// server has to take it.
func (r *reader) maxKeeperFrame() int64 {
	return min(max(r.options.MaxBuffer, r.options.Limits.QueuedBytes/16), math.MaxInt32)
}

// MaxKeeperFrame returns the greatest length of a frame on a Keeper connection, and 0 on any other.
func (c *Client) MaxKeeperFrame() int64 {
	if c.features() == 0 {
		return 0
	}
	return c.reader.maxKeeperFrame()
}

func (c *Client) decodeLargeRead(q *request, body []byte) {
	m, isFirst := &largeRead{features: c.features()}, true
	err := proto.EachRead(m.features, body, func(read *proto.Request) bool {
		if isFirst {
			m.prefix, isFirst = read.Path, false
		}
		m.prefix = commonPrefix(m.prefix, read.Path)
		m.parts++
		if read.Watch {
			m.watched = append(m.watched, watchedRead{read.Op, read.Path})
		}
		return len(m.watched) <= maxWatchedReads
	})
	q.Op = proto.OpMultiRead
	switch {
	case err != nil:
		q.Malformed = true
	case len(m.watched) > maxWatchedReads:
		q.precomputed = &precomputedReply{zxid: lastApplied, code: proto.BadArguments}
		c.overLimit(&c.reader.stats.OverWatches, "refusing a multiRead: it asks for more than 131,072 watches")
	default:
		m.body, q.large = bytes.Clone(body), m // The frame's memory is reused before the reply is written.
	}
}

func commonPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// begin does what has to be done under the view's lock.
func (m *largeRead) begin(f *outbox.Frames, k *keeperReply) proto.Code {
	view := k.client.reader.view
	for _, w := range m.watched {
		_, code := view.LookUp(k.authorizer, w.path, k.ids, proto.PermRead)
		if refusal := k.watch(w.op, w.path, code); refusal != proto.OK {
			return refusal
		}
	}
	m.watched, m.reply, m.frozen = nil, k, view.Tree().FreezeAbove(m.prefix)
	f.ReferToEncoder(len(m.body), m.encode)
	f.Buf = proto.AppendMultiEnd(f.Buf)
	return proto.OK
}

// A result is that of one part, before it is encoded.
type result struct {
	code    proto.Code
	node    datatree.Node
	listing *listing // Nil unless the part is a list, and its znode may be read.
}

func (m *largeRead) results(yield func(*proto.Request, result) bool) {
	k := m.reply
	_ = proto.EachRead(m.features, m.body, func(read *proto.Request) bool { // It has been decoded before.
		switch n, below, ok := m.frozen.Get(read.Path); {
		case !ok:
			return yield(read, result{code: proto.NoNode})
		case !k.authorizer.Allows(k.ids, n.ACL(), proto.PermRead):
			return yield(read, result{code: proto.NoAuth})
		case read.Op == proto.OpExists || read.Op == proto.OpGetData:
			return yield(read, result{node: n})
		default:
			return yield(read, result{listing: k.newListing(read, n, below)})
		}
	})
}

// measure is keeperReply.measureListings for a large multiRead.
func (m *largeRead) measure(length int64, tally *metrics.Tally) (int64, proto.Code) {
	c := m.reply.client
	for read, r := range m.results {
		if r.listing != nil {
			if code := m.reply.measureListing(r.listing, length, tally); code != proto.OK {
				return 0, code
			}
			length += r.listing.size
			continue
		}
		length += proto.MultiHeaderBytes
		if r.code == proto.OK {
			var data []byte
			if read.Op == proto.OpGetData {
				data, _ = r.node.SharedData()
				length += int64(4 + len(data))
			}
			length += statBytes
			tally.Reads.Add(&c.reader.stats.ReadBytes, read.Path, readBytes(read.Path, len(data)))
		}
		if length > c.reader.options.Limits.ReplyBytes {
			return 0, c.refuseLargeReply(true)
		}
	}
	return length, proto.OK
}

func (m *largeRead) encode(w outbox.Writer) {
	for read, r := range m.results {
		if _, err := w.Write(nil); err != nil { // An earlier write has failed, so the client has gone.
			return
		}
		if r.listing != nil {
			r.listing.measure(math.MaxInt64)
			r.listing.encode(w)
			continue
		}
		_, _ = w.Write(proto.AppendKeeperReadResult(w.AvailableBuffer(), read.Op, r.code))
		if r.code != proto.OK {
			continue
		}
		if read.Op == proto.OpGetData {
			writeData(w, r.node)
		}
		writeStat(w, r.node)
	}
}
