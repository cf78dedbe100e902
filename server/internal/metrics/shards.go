package metrics

import (
	"math/bits"
	"sync"
	"time"
)

// This file moves the connections' tallies into the server's totals. A tally waits in a shard until
// the shard is full or the totals are read, so that connections rarely share a lock.

// shards is the number of groups into which the connections are divided.
const shards = 16

// A shard that holds shardFull batches is emptied if the lock of the totals is free. At shardLimit the
// connection waits for that lock.
const shardFull, shardLimit = 32, 1024

// readsPerBatch is how many sizes of reads take about as long to add up as one batch does.
const readsPerBatch = 8

type shard struct {
	mu      sync.Mutex
	batches []answeredBatch
	reads   []keyedRun
	_       [8]byte // fills a cache line
}

// An answeredBatch is a finished batch of requests.
type answeredBatch struct {
	requestCounts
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

// Record counts the requests of t, which were read at since and answered by now, and empties t.
func (s *Stats) Record(t *Tally, c *Traffic, since, now time.Duration) {
	batch := answeredBatch{t.requestCounts, max(now-since, 0), now}
	c.record(&batch)
	l := &s.shards[t.Shard%shards]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batches, l.reads = append(l.batches, batch), t.Reads.moveTo(l.reads)
	t.requestCounts = requestCounts{}
	if waiting := max(len(l.batches), len(l.reads)/readsPerBatch); waiting >= shardLimit {
		s.requests.mu.Lock()
	} else if waiting < shardFull || !s.requests.mu.TryLock() {
		return
	}
	defer s.requests.mu.Unlock()
	s.empty(l)
}

// empty moves a shard's batches into the totals. The caller holds the locks of both.
func (s *Stats) empty(l *shard) {
	for i := range l.batches {
		s.requests.add(&l.batches[i])
	}
	s.ReadBytes.take(l.reads)
	clear(l.reads)
	l.batches, l.reads = l.batches[:0], l.reads[:0]
}

// lockRequests brings the totals and ReadBytes up to date, and returns the totals locked.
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

func (r *requests) add(b *answeredBatch) {
	var reads, writes Aggregate
	for seen := b.seen; seen != 0; seen &= seen - 1 {
		op := bits.TrailingZeros64(seen)
		r.byOperation[op].add(b.latency, int(b.counts[op]))
		if updates&(1<<op) != 0 {
			writes.add(Millis(b.latency), int(b.counts[op]))
		} else {
			reads.add(Millis(b.latency), int(b.counts[op]))
		}
	}
	r.Latency.merge(reads)
	r.Latency.merge(writes)
	r.reads.add(run{Millis(b.latency), reads.Count})
	r.updates.add(run{Millis(b.latency), writes.Count})
	r.PacketsReceived, r.bytesIn, r.bytesOut = r.PacketsReceived+b.packets, r.bytesIn+b.bytesIn, r.bytesOut+b.bytesOut

	last := r.Replies.last
	r.Replies.merge(b.sizes)
	if b.at < r.lastReply && last != 0 {
		r.Replies.last = last // Shards are not emptied in the order of time.
	} else if b.sizes.last != 0 {
		r.lastReply = b.at
	}
}
