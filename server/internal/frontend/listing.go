package frontend

import (
	"iter"
	"strings"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/outbox"
)

// A listing is the result of one of Keeper's lists that has to look at each znode: for its kind, its ACL, its Stat or its
// data. It takes no memory for them. It walks them once to measure the result, and again to encode each vector.
type listing struct {
	op                 proto.OpCode
	path               string
	filter             proto.Filter
	withStat, withData bool
	limit              uint32
	inMulti            bool // The result begins with the header of a part.
	namesOnly          bool // It is a plain list, which needs no READ on the children. Only a large multiRead has those.

	stat    proto.Stat // That of the znode at path.
	subtree datatree.Subtree
	mayRead func(datatree.Node) bool

	// measure sets these.
	code  proto.Code
	count int32
	size  int64
}

// listingBytes is about how much memory a listing takes, without its path.
const listingBytes = 256

// needsListing reports whether a read cannot be answered from what a znode knows of its children.
func needsListing(q *proto.Request) bool {
	return q.Op == proto.OpListRecursive || q.Filter != proto.AllChildren || q.WithStat || q.WithData
}

// measure finds the result's code and size. It gives up as soon as the size is over room.
func (l *listing) measure(room int64) {
	l.code, l.count, l.size = proto.OK, 0, 0
	if l.op == proto.OpListRecursive {
		l.measurePaths(room)
	} else {
		l.measureChildren(room)
	}
	if l.inMulti {
		l.size += proto.MultiHeaderBytes
	}
}

func (l *listing) measurePaths(room int64) {
	l.size = 4
	for prefix, n := range l.descendants {
		l.count++
		l.size += int64(4 + len(prefix) + len(n.Name()))
		if l.size > room {
			return
		}
	}
}

func (l *listing) measureChildren(room int64) {
	l.size = 4
	if l.op != proto.OpGetChildren {
		l.size += statBytes
	}
	if l.op == proto.OpListWithStatAndData {
		l.size += 4 + 4
	}
	for n := range l.subtree.Children {
		// As in Keeper, this goes for a child that is filtered out too, or the filter would give its kind away.
		if !l.namesOnly && !l.mayRead(n) {
			l.code, l.size = proto.NoAuth, 0
			return
		}
		if !l.passes(n) {
			continue
		}
		l.count++
		l.size += int64(4 + len(n.Name()))
		if l.withStat {
			l.size += statBytes
		}
		if l.withData {
			data, _ := n.SharedData()
			l.size += int64(4 + len(data))
		}
		if l.size > room {
			return
		}
	}
}

func (l *listing) passes(n datatree.Node) bool {
	return l.filter == proto.AllChildren || l.filter.Passes(n.IsEphemeral())
}

// descendants yields what a recursive list has. As in Keeper, it ends at the limit without saying so.
func (l *listing) descendants(yield func(prefix []byte, n datatree.Node) bool) {
	left := l.limit
	for prefix, n := range l.subtree.BreadthFirst(strings.TrimSuffix(l.path, "/")+"/", l.mayRead) {
		if left == 0 || !yield(prefix, n) {
			return
		}
		left--
	}
}

// encode writes the result that has been measured. An error of w is left to its owner.
func (l *listing) encode(w outbox.Writer) {
	if l.inMulti {
		_, _ = w.Write(proto.AppendKeeperReadResult(w.AvailableBuffer(), l.op, l.code))
	}
	if l.code != proto.OK {
		return
	}
	if l.op == proto.OpListRecursive {
		l.encodePaths(w)
		return
	}
	for n := range l.vector(w, true) {
		_, _ = w.Write(jute.AppendBuffer(w.AvailableBuffer(), n.Name()))
	}
	if l.op != proto.OpGetChildren {
		_, _ = w.Write(l.stat.Append(w.AvailableBuffer()))
	}
	if l.op != proto.OpListWithStatAndData {
		return
	}
	for n := range l.vector(w, l.withStat) {
		writeStat(w, n)
	}
	for n := range l.vector(w, l.withData) {
		writeData(w, n)
	}
}

func writeStat(w outbox.Writer, n datatree.Node) {
	var stat proto.Stat
	n.ReadStat(&stat)
	_, _ = w.Write(stat.Append(w.AvailableBuffer()))
}

func writeData(w outbox.Writer, n datatree.Node) {
	data, _ := n.SharedData()
	if data == nil {
		_, _ = w.Write(jute.AppendBuffer(w.AvailableBuffer(), nil))
		return
	}
	_, _ = w.Write(jute.AppendInt(w.AvailableBuffer(), int32(len(data))))
	_, _ = w.Write(data) // Large data is not copied.
}

// vector writes the length of a vector, and yields the children that it is to have.
func (l *listing) vector(w outbox.Writer, wanted bool) iter.Seq[datatree.Node] {
	return func(yield func(datatree.Node) bool) {
		var count int32
		if wanted {
			count = l.count
		}
		if _, err := w.Write(jute.AppendInt(w.AvailableBuffer(), count)); err != nil || count == 0 {
			return
		}
		for n := range l.subtree.Children {
			if l.passes(n) && !yield(n) {
				return
			}
		}
	}
}

func (l *listing) encodePaths(w outbox.Writer) {
	_, _ = w.Write(jute.AppendInt(w.AvailableBuffer(), l.count))
	for prefix, n := range l.descendants {
		name := n.Name()
		b := jute.AppendInt(w.AvailableBuffer(), int32(len(prefix)+len(name)))
		if _, err := w.Write(append(append(b, prefix...), name...)); err != nil {
			return
		}
	}
}
