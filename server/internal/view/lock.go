package view

import "sync"

// Shards is the number of parts of the tree's lock. Each connection reads under one of them.
const Shards = 16

// A shardedLock is a read-write lock in several parts. The readers of a plain one would all write
// to the same counter, and so take turns at its cache line even when there is no writer.
type shardedLock [Shards]struct {
	sync.RWMutex
	_ [40]byte // Fills the cache line.
}

// Lock keeps out all readers. Only the replica's goroutine may call it.
func (v *View) Lock() {
	for i := range v.lock {
		v.lock[i].Lock()
	}
}

// Unlock undoes Lock.
func (v *View) Unlock() {
	for i := range v.lock {
		v.lock[i].Unlock()
	}
}

// Shard returns one part of the lock, of which a reader takes the read side.
func (v *View) Shard(i uint32) *sync.RWMutex { return &v.lock[i].RWMutex }

// Read calls look under the lock. It is for a reader that has no shard of its own.
func Read[T any](v *View, look func() T) T {
	shard := v.Shard(0)
	shard.RLock()
	defer shard.RUnlock()
	return look()
}
