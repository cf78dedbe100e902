package replica

import "sync"

// lockShards is the number of shards of a treeLock. Each connection reads under one of them.
const lockShards = 16

// A treeLock is a read-write lock in shards. Readers of a single one would all
// write to the same count, and so take turns even without a writer.
type treeLock [lockShards]struct {
	sync.RWMutex
	_ [40]byte // fills a cache line
}

// Lock keeps out the readers of every shard.
func (l *treeLock) Lock() {
	for i := range l {
		l[i].Lock()
	}
}

func (l *treeLock) Unlock() {
	for i := range l {
		l[i].Unlock()
	}
}

// RLock is for a reader that has no shard of its own.
func (l *treeLock) RLock()   { l[0].RLock() }
func (l *treeLock) RUnlock() { l[0].RUnlock() }
