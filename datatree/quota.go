package datatree

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A quota on /p consists of two ordinary znodes under /zookeeper/quota/p, which a client creates. The
// limits node holds the limits, and the server keeps the stats node up to date.
const (
	limitsName = "zookeeper_limits"
	statsName  = "zookeeper_stats"

	// A text longer than maxQuotaText counts as invalid and is not parsed, because every write under a
	// quota parses both nodes.
	maxQuotaText = 1024
)

// quotaOf reports whether path is a quota node with the given name, and returns the path that the
// quota limits.
func quotaOf(path, name string) (limited string, ok bool) {
	if !strings.HasPrefix(path, quotaPath+"/") {
		return "", false
	}
	limited, last := splitPath(path[len(quotaPath):])
	return limited, last == name && limited != ""
}

func quotaNodePath(limited, name string) string { return quotaPath + limited + "/" + name }

// nearestQuota returns the nearest path at or above path that has a quota. Only that quota counts.
func (t *Tree) nearestQuota(path string) (limited string, ok bool) {
	for ; path != "" && len(t.quotas) > 0; path, _ = splitPath(path) {
		if _, ok := t.quotas[path]; ok {
			return path, true
		}
	}
	return "", false
}

// isChargedApart reports whether the deletion of path must be charged on its own, and not together
// with its siblings. That is so if the znode has its own quota, or is one of the quota nodes.
func (t *Tree) isChargedApart(path string) bool {
	if len(t.quotas) == 0 {
		return false
	}
	_, own := t.quotas[path]
	return own || strings.HasPrefix(path, quotaPath)
}

// chargeQuota records a change that has been made at path.
func (t *Tree) chargeQuota(path string, change usage) {
	limited, ok := t.nearestQuota(path)
	if !ok {
		return
	}
	n := t.own(quotaNodePath(limited, statsName))
	if !n.exists() {
		return
	}
	stats, ok := parseQuota(n.data())
	if !ok {
		t.recountQuota(limited) // A client has overwritten the stats with invalid text.
		return
	}
	stats["count"], stats["bytes"] = stats.get("count")+change.count, stats.get("bytes")+change.bytes
	t.setStats(n, stats)
}

func (t *Tree) recountQuota(limited string) {
	var used usage
	if n := t.find(limited); n.exists() {
		used = n.usage()
	}
	if n := t.own(quotaNodePath(limited, statsName)); n.exists() {
		t.setStats(n, quotaValues{"count": used.count, "bytes": used.bytes})
	}
}

// setStats writes the stats node that own returned last. Its Stat stays as it is.
func (t *Tree) setStats(n znode, stats quotaValues) {
	e := n.entry()
	e.data = stats.text()
	t.rewrite(n, &e)
}

// A QuotaExcess describes a write that goes beyond a quota.
type QuotaExcess struct {
	Path         string // the path that has the quota
	Unit         string // "count" or "bytes"
	Total, Limit int64
	Hard         bool // the write is refused
}

// quotaExcess reports whether a change at path would exceed a quota. Like Apache's
// ZooKeeperServer.checkQuota it reads the applied totals, so a pipeline of writes can overshoot. If
// both a hard and a soft limit are exceeded, it returns the hard limit.
func (t *Tree) quotaExcess(path string, change usage) (excess QuotaExcess, found bool) {
	limited, ok := t.nearestQuota(path)
	if !ok {
		return excess, false
	}
	statsNode := t.find(quotaNodePath(limited, statsName))
	if !statsNode.exists() {
		return excess, false
	}
	stats, _ := parseQuota(statsNode.data())
	limits, _ := parseQuota(t.find(quotaNodePath(limited, limitsName)).data())
	for _, c := range []struct {
		unit, hardKey string
		change        int64
	}{{"count", "countHardLimit", change.count}, {"bytes", "byteHardLimit", change.bytes}} {
		e := QuotaExcess{limited, c.unit, stats.get(c.unit) + c.change, limits.get(c.hardKey), true}
		if e.Limit < 0 {
			e.Limit, e.Hard = limits.get(c.unit), false
		}
		if c.change != 0 && e.Limit >= 0 && e.Total > e.Limit && !excess.Hard {
			excess, found = e, true
		}
	}
	return excess, found
}

// quotaValues is the text of a quota node, such as
// "count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=2".
type quotaValues map[string]int64

// parseQuota returns the valid pairs in text, and reports whether all pairs were valid.
func parseQuota(text []byte) (values quotaValues, ok bool) {
	if len(text) > maxQuotaText {
		return nil, false
	}
	values, ok = quotaValues{}, true
	for pair := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' || r == ';' }) {
		key, rest, _ := strings.Cut(pair, "=")
		number, _, _ := strings.Cut(rest, "=")
		if value, err := strconv.ParseInt(number, 10, 64); err == nil {
			values[key] = value
		} else {
			ok = false
		}
	}
	return values, ok
}

func (q quotaValues) get(key string) int64 {
	if value, ok := q[key]; ok {
		return value
	}
	return -1
}

func (q quotaValues) text() []byte {
	b := fmt.Appendf(nil, "count=%d,bytes=%d", q.get("count"), q.get("bytes"))
	separator := "=;" // Apache's StatsTrack writes this stray "=" so that old clients can read the first two values.
	for _, key := range slices.Sorted(maps.Keys(q)) {
		if key != "count" && key != "bytes" {
			b = fmt.Appendf(b, "%s%s=%d", separator, key, q[key])
			separator = ";"
		}
	}
	return b
}
