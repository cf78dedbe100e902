package datatree

import (
	"iter"
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file lets monitoring list parts of a tree without holding its lock for long.

// EphemeralOwners returns the sessions that own a znode, in no order.
func (t *Tree) EphemeralOwners() []proto.SessionID { return slices.Collect(maps.Keys(t.ephemerals)) }

// EphemeralsAfter returns up to limit of the session's ephemeral nodes, in order.
func (t *Tree) EphemeralsAfter(session proto.SessionID, after string, limit int) (paths []string) {
	if owned := t.ephemerals[session]; owned != nil {
		owned.Ascend(after+"\x00", func(path string) bool {
			paths = append(paths, path)
			return len(paths) < limit
		})
	}
	return paths
}

// A Quota is the limits on a subtree, and how much the subtree uses. Each limit is the hard limit if
// there is one, otherwise the soft limit, and otherwise -1.
type Quota struct {
	Path                   string
	CountLimit, BytesLimit int64
	Count, Bytes           int64
}

// Znodes returns the paths at which a client reads the limits and the use.
func (q Quota) Znodes() (limits, stats string) {
	return quotaNodePath(q.Path, limitsName), quotaNodePath(q.Path, statsName)
}

// Quotas returns the quotas as they are now. The result may be ranged over while Apply runs.
func (t *Tree) Quotas() iter.Seq[Quota] {
	var top znode
	if len(t.quotas) > 0 {
		top = t.freeze(t.find(quotaPath))
	}
	return func(yield func(Quota) bool) { _ = !top.exists() || yieldQuotas("", top, yield) }
}

func yieldQuotas(path string, n znode, yield func(Quota) bool) bool {
	more := true
	if limitsNode, statsNode := n.child(limitsName), n.child(statsName); path != "" && limitsNode.exists() && statsNode.exists() {
		limits, _ := parseQuota(limitsNode.data())
		stats, _ := parseQuota(statsNode.data())
		limit := func(hard, soft string) int64 {
			if limits.get(hard) >= 0 {
				return limits.get(hard)
			}
			return limits.get(soft)
		}
		more = yield(Quota{path, limit("countHardLimit", "count"), limit("byteHardLimit", "bytes"), stats.get("count"), stats.get("bytes")})
	}
	n.eachChild(func(child znode) bool {
		more = more && yieldQuotas(path+"/"+string(child.name()), child, yield)
		return more
	})
	return more
}
