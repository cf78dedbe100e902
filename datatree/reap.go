package datatree

import (
	"slices"

	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// An Age returns how many milliseconds ago a znode's mtime was.
type Age func(mtime int64) int64

// Overdue returns the container and TTL nodes that are due for removal, sorted. A container that never
// had a child is due only after maxNeverUsed milliseconds, and never if that is 0.
func (p *Preparer) Overdue(age Age, maxNeverUsed int64) []string {
	var paths []string
	for path := range p.tree.reapable {
		if p.isOverdue(path, age, maxNeverUsed) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Reap returns the txn that removes a znode which Overdue has returned, or nil if the znode has been
// used or replaced since.
func (p *Preparer) Reap(h txn.Header, path string, age Age, maxNeverUsed int64) []byte {
	p.start(h, Caller{})
	if !p.isOverdue(path, age, maxNeverUsed) {
		return nil
	}
	p.remove(path)
	return p.finish(txn.Op{Type: txn.DeleteContainer, Path: path})
}

func (p *Preparer) isOverdue(path string, age Age, maxNeverUsed int64) bool {
	n := p.get(path)
	if !n.exists || n.numChildren > 0 {
		return false
	}
	switch p.tree.options.kindOf(n.owner) {
	case container:
		return n.cversion > 0 || maxNeverUsed != 0 && age(n.mtime) > maxNeverUsed
	case ttl:
		return n.owner&maxTTL != 0 && age(n.mtime) > n.owner&maxTTL
	}
	return false
}
