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

// These two lie before and after every txn.
var (
	beginning = place{0, math.MinInt64}
	end       = place{noLimit, math.MaxInt64}
)

func (p place) String() string { return fmt.Sprintf("%v (%s)", p.zxid, znode.Time(p.ms)) }

// missing describes a gap between two neighbours in the logs, or returns "" if the
// filter wants no txn from there.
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

// hasGap needs more than the zxids at a change of epoch, since any may be an epoch's last.
func (d *Dir) hasGap(from, to proto.Zxid) bool {
	switch {
	case to == from+1:
		return false
	case to == noLimit && (d.Marked || d.reach() > from), to != noLimit && !to.Follows(from):
		return true
	case d.checkStep(from, to) != nil, d.EpochEnds[to] > from && d.EpochEnds[to].Counter() != 0:
		return true
	case from == 0 && to != noLimit && to != proto.NewZxid(1, 1) && !slices.ContainsFunc(d.Snapshots, func(f store.File) bool { return f.Zxid < to }):
		return true // A purge has taken the snapshot that a history begins with.
	}
	// The name of a snapshot that Apache's leader sent may be just the start of its epoch.
	return slices.ContainsFunc(d.Snapshots, func(f store.File) bool {
		if f.Zxid <= from || f.Zxid >= to {
			return false
		}
		s := newState(d.options)
		return d.restore(s, f) != nil || s.newestChange(f.Zxid) > from
	})
}
