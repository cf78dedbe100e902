package history

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// A Query is a control.HistoryQuery that has been checked.
type Query struct {
	path, parent       string
	recursive, deletes bool
	since, until       point
	limit, maxData     int
}

// A point is a txn's zxid and time, or a bound on both.
type point struct {
	zxid proto.Zxid
	ms   int64
}

func (p point) notAfter(later point) bool { return later.zxid >= p.zxid && later.ms >= p.ms }

func (p point) describe() control.Point {
	return control.Point{Zxid: p.zxid.String(), Time: time.UnixMilli(p.ms).UTC()}
}

func pointOf(x *txn.Txn) point { return point{x.Zxid, x.Time} }

// parsePoint takes open for each bound that p does not set.
func parsePoint(p control.Point, open int64) (point, error) {
	parsed := point{proto.Zxid(open), open}
	if !p.Time.IsZero() {
		parsed.ms = p.Time.UnixMilli()
	}
	if p.Zxid != "" {
		digits, isHex := strings.CutPrefix(p.Zxid, "0x")
		zxid, err := strconv.ParseUint(digits, 16, 63)
		if !isHex || err != nil {
			return parsed, fmt.Errorf("%.40q is no zxid in hex", p.Zxid)
		}
		parsed.zxid = proto.Zxid(zxid)
	}
	return parsed, nil
}

func checkPath(p string) error {
	if !strings.HasPrefix(p, "/") || path.Clean(p) != p {
		return fmt.Errorf("%.100q is no path of a znode", p)
	}
	return nil
}

// Parse checks what a caller has sent.
func Parse(q control.HistoryQuery) (*Query, error) {
	since, sinceErr := parsePoint(q.Since, math.MinInt64)
	until, untilErr := parsePoint(q.Until, math.MaxInt64)
	if q.Limit < 0 || q.Limit > control.MaxChanges || q.MaxData < 0 {
		return nil, fmt.Errorf("the limit must be from 1 to %d, and max_data must not be negative", control.MaxChanges)
	}
	return &Query{
		q.Path, path.Dir(q.Path), q.Recursive, q.Deletes, since, until, cmp.Or(q.Limit, control.DefaultChanges), cmp.Or(q.MaxData, math.MaxInt),
	}, cmp.Or(checkPath(q.Path), sinceErr, untilErr)
}

func (q *Query) covers(path string) bool {
	return path == q.path || q.recursive && within(path, q.path)
}

func (q *Query) wants(x *txn.Txn, op *txn.Op) bool {
	return q.covers(op.Path) && (!q.deletes || isDelete(op)) && q.since.notAfter(pointOf(x)) && pointOf(x).notAfter(q.until)
}
