package history

import (
	"fmt"
	"math"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/store"
)

// A place is a txn's zxid and time.
type place struct {
	zxid proto.Zxid
	ms   int64
}

// beginning lies before every txn, and end after every txn.
var (
	beginning = place{0, math.MinInt64}
	end       = place{noLimit, math.MaxInt64}
)

func (p place) String() string { return fmt.Sprintf("%v (%s)", p.zxid, znode.Time(p.ms)) }

// missing describes the gap between two consecutive txns of the logs. It returns "" if the
// filter would pass no txn from that gap.
func (f *Filter) missing(from, to place) string {
	switch {
	case f.From.isAfter(to.zxid-1, to.ms), f.To.isBefore(from.zxid+1, from.ms):
		return ""
	case from == beginning && to == end:
		return "no log has any txn"
	case from == beginning:
		return fmt.Sprintf("no log has the txns before %v", to)
	case to == end:
		return fmt.Sprintf("no log has the txns after %v", from)
	}
	return fmt.Sprintf("no log has the txns between %v and %v", from, to)
}

// hasGap reports whether txns are missing between two consecutive txns of the logs. An
// epoch may end at any zxid, so at a change of epoch it consults the checkpoint and the
// snapshots.
func (d *Dir) hasGap(from, to proto.Zxid) bool {
	switch {
	case to == from+1:
		return false
	case to == noLimit && (d.Damaged || d.reach() > from), to != noLimit && !to.Follows(from):
		return true
	case d.checkStep(from, to) != nil, d.EpochEnds[to] > from && d.EpochEnds[to].Counter() != 0:
		return true
	case from == 0 && to != noLimit && to != proto.NewZxid(1, 1) && !slices.ContainsFunc(d.Snapshots, func(f store.File) bool { return f.Zxid < to }):
		return true // The history's first snapshot has been purged, and so have its first logs.
	}
	// A snapshot that Apache's leader sent may be named after the start of an epoch, so only
	// its content tells whether it holds txns from the gap.
	return slices.ContainsFunc(d.Snapshots, func(f store.File) bool {
		if f.Zxid <= from || f.Zxid >= to {
			return false
		}
		s := newState(d.options)
		return d.restore(s, f) != nil || s.newestChange(f.Zxid) > from
	})
}
