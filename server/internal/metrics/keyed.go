package metrics

import (
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	// The number and length of keys are limited, because clients choose the names of top-level znodes
	// and peers choose their ids.
	maxKeys, maxKeyBytes = 100, 100

	// OtherKey collects the values whose keys are beyond those limits. It cannot be mistaken for a
	// znode, because no name contains a slash.
	OtherKey = "/other"

	// A KeyedBatch holds up to maxKeyedRuns different values. A new value is merged with an equal value
	// among the last lookBack.
	maxKeyedRuns, lookBack = 128, 4
)

// Namespace returns the name of the top-level znode in path, or "" for the root.
func Namespace(path string) string {
	name := strings.TrimPrefix(path, "/")
	if i := strings.IndexByte(name, '/'); i >= 0 {
		return name[:i]
	}
	return name
}

// A byKey is a map with a bounded number of keys.
type byKey[T any] map[string]*T

func (m *byKey[T]) at(key string) *T {
	if value := (*m)[key]; value != nil {
		return value
	}
	if *m == nil {
		*m = byKey[T]{}
	}
	if key != OtherKey && (len(*m) >= maxKeys || len(key) > maxKeyBytes || !utf8.ValidString(key)) {
		return m.at(OtherKey)
	}
	value := new(T)
	(*m)[strings.Clone(key)] = value // The clone keeps a long path, of which key may be a part, from staying alive.
	return value
}

// A Keyed is a Summary for each of a bounded number of keys.
type Keyed struct {
	mu     sync.Mutex
	series byKey[series]
}

// Add records one value.
func (k *Keyed) Add(key string, value float64) { k.take([]keyedRun{{key, run{value, 1}}}) }

// Merge records the values of b.
func (k *Keyed) Merge(key string, b *Batch) {
	if len(b.runs) == 0 {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.series.at(key).merge(b)
}

func (k *Keyed) take(runs []keyedRun) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var of *series
	for i := range runs {
		if i == 0 || runs[i].key != runs[i-1].key {
			of = k.series.at(runs[i].key)
		}
		of.add(runs[i].run)
	}
}

func (k *Keyed) samples(now time.Duration) (samples []Sample) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for key, s := range k.series {
		samples = append(samples, Sample{Key: key, Totals: s.totals(now)})
	}
	return samples
}

func (k *Keyed) reset() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range k.series {
		*s = series{}
	}
}

// A KeyedBatch gathers one goroutine's values for a Keyed, by top-level znode. It has no lock.
type KeyedBatch struct{ runs []keyedRun }

type keyedRun struct {
	key string
	run
}

// Add records a value for the top-level znode of path. It takes k's lock only if the batch is full and
// has to be flushed.
func (s *KeyedBatch) Add(k *Keyed, path string, value int) {
	key := Namespace(path)
	if key == "" {
		return
	}
	// The key is a substring of path, and may wait in a shard for a long time. If the path is long,
	// the key is cloned, or it would pin the whole path in memory.
	key, pins := key[:min(len(key), maxKeyBytes+1)], len(path) > 4*maxKeyBytes
	for i := len(s.runs) - 1; i >= max(len(s.runs)-lookBack, 0); i-- {
		if near := &s.runs[i]; near.value == float64(value) && near.key == key {
			near.count++
			return
		} else if pins && near.key == key {
			key, pins = near.key, false
		}
	}
	if len(s.runs) == maxKeyedRuns {
		s.Flush(k)
	}
	if pins {
		key = strings.Clone(key)
	}
	s.runs = append(s.runs, keyedRun{key, run{float64(value), 1}})
}

func (s *KeyedBatch) moveTo(to []keyedRun) []keyedRun {
	to = append(to, s.runs...)
	clear(s.runs)
	s.runs = s.runs[:0]
	return to
}

// Flush moves the values into k.
func (s *KeyedBatch) Flush(k *Keyed) {
	if len(s.runs) > 0 {
		k.take(s.runs)
		clear(s.runs)
		s.runs = s.runs[:0]
	}
}
