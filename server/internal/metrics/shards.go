package metrics

import (
	"math/bits"
	"sync"
	"time"
)

// This file takes the notes of connections to the totals. They wait in shards
// until one is full or someone looks, so that connections share no lock.

// shards is the number of groups into which the connections are divided.
const shards = 16

// At shardFull a shard is emptied if the totals are free, and at shardLimit in any case.
const shardFull, shardLimit = 32, 1024

// sharesPerBatch sizes of reads take about as long to count as one batch does.
const sharesPerBatch = 8

type shard struct {
	mu      sync.Mutex
	batches []answered
	reads   []share
	_       [8]byte // fills a cache line
}

type answered struct {
	notes
	latency, at time.Duration
}

// requests holds the totals. Its lock is taken after a shard's.
type requests struct {
	mu sync.Mutex
	Served
	bytesIn, bytesOut int64
	reads, updates    series
	byOperation       [len(operations)]Histogram
	lastReply         time.Duration
}

// Record empties a Tally whose requests were read at since, and answered by now.
func (s *Stats) Record(t *Tally, c *Traffic, since, now time.Duration) {
	batch := answered{t.notes, max(now-since, 0), now}
	c.record(&batch)
	l := &s.shards[t.Shard%shards]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batches, l.reads = append(l.batches, batch), t.Reads.moveTo(l.reads)
	t.notes = notes{}
	if waiting := max(len(l.batches), len(l.reads)/sharesPerBatch); waiting >= shardLimit {
		s.requests.mu.Lock()
	} else if waiting < shardFull || !s.requests.mu.TryLock() {
		return
	}
	defer s.requests.mu.Unlock()
	s.empty(l)
}

// empty needs the locks of the shard and of the totals.
func (s *Stats) empty(l *shard) {
	for i := range l.batches {
		s.requests.add(&l.batches[i])
	}
	s.ReadBytes.take(l.reads)
	clear(l.reads)
	l.batches, l.reads = l.batches[:0], l.reads[:0]
}

// lockRequests brings the totals up to date, ReadBytes too, and returns them locked.
func (s *Stats) lockRequests() *requests {
	for i := range s.shards {
		l := &s.shards[i]
		l.mu.Lock()
		s.requests.mu.Lock()
		s.empty(l)
		s.requests.mu.Unlock()
		l.mu.Unlock()
	}
	s.requests.mu.Lock()
	return &s.requests
}

func (r *requests) add(b *answered) {
	var reads, writes Part
	for seen := b.seen; seen != 0; seen &= seen - 1 {
		op := bits.TrailingZeros32(seen)
		r.byOperation[op].add(b.latency, int(b.counts[op]))
		if updates&(1<<op) != 0 {
			writes.Add(Millis(b.latency), int(b.counts[op]))
		} else {
			reads.Add(Millis(b.latency), int(b.counts[op]))
		}
	}
	r.Latency.Merge(reads)
	r.Latency.Merge(writes)
	r.reads.add(run{Millis(b.latency), reads.Count})
	r.updates.add(run{Millis(b.latency), writes.Count})
	r.PacketsReceived, r.bytesIn, r.bytesOut = r.PacketsReceived+b.packets, r.bytesIn+b.bytesIn, r.bytesOut+b.bytesOut

	last := r.Replies.last
	if r.Replies.merge(b.sizes); b.at < r.lastReply && last != 0 {
		r.Replies.last = last // Shards are not emptied in the order of time.
	} else if b.sizes.last != 0 {
		r.lastReply = b.at
	}
}
