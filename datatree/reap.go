package datatree

import "github.com/zabkeeper/zabkeeper/jute/txn"

// An Age returns how many milliseconds ago a znode's mtime was.
type Age func(mtime int64) int64

// scanStep is how many znodes one call of Overdue looks at, since all writes wait meanwhile.
const scanStep = 512

// Overdue returns those container and TTL nodes from a path on that are due for removal, sorted. It stops early in
// a large tree, and next is then the path to go on from. Otherwise next is "".
//
// A container that never had a child is due only after maxNeverUsed milliseconds, and never if that is 0.
func (p *Preparer) Overdue(from string, age Age, maxNeverUsed int64) (paths []string, next string) {
	left := scanStep
	p.tree.reapable.Ascend(from, func(path string) bool {
		if left == 0 {
			next = path
			return false
		}
		left--
		if p.isOverdue(path, age, maxNeverUsed) {
			paths = append(paths, path)
		}
		return true
	})
	return paths, next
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
