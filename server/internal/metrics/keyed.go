package metrics

import (
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// Clients name the top-level znodes, and peers their ids.
	maxKeys, maxKeyBytes = 100, 100

	// otherKey takes what those limits leave out. No znode has a slash in its name.
	otherKey = "/other"

	maxShares = 16
)

// Namespace returns the name of the top-level znode in path, or "" for the root.
func Namespace(path string) string {
	name := strings.TrimPrefix(path, "/")
	if i := strings.IndexByte(name, '/'); i >= 0 {
		return name[:i]
	}
	return name
}

// byKey holds a bounded number of values.
type byKey[T any] map[string]*T

func (m *byKey[T]) at(key string) *T {
	if value := (*m)[key]; value != nil {
		return value
	}
	if *m == nil {
		*m = byKey[T]{}
	}
	if key != otherKey && (len(*m) >= maxKeys || len(key) > maxKeyBytes || !utf8.ValidString(key)) {
		return m.at(otherKey)
	}
	value := new(T)
	(*m)[strings.Clone(key)] = value // It may be part of a long path.
	return value
}

// A Keyed is a Summary for each of a bounded number of keys.
type Keyed struct {
	mu     sync.Mutex
	totals byKey[Totals]
}

// Add records one value.
func (k *Keyed) Add(key string, value float64) { k.Merge(key, Part{1, value, value, value}) }

// Merge records the values of p.
func (k *Keyed) Merge(key string, p Part) {
	if p.Count > 0 {
		k.take([]share{{key, p}})
	}
}

func (k *Keyed) take(shares []share) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i := range shares {
		k.totals.at(shares[i].key).record(shares[i].Part, keyedWindow)
	}
}

func (k *Keyed) samples() (samples []Sample) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for key, totals := range k.totals {
		samples = append(samples, Sample{Key: key, Totals: totals.clone()})
	}
	return samples
}

func (k *Keyed) reset() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, totals := range k.totals {
		*totals = Totals{}
	}
}

// Shares gather one goroutine's batch for a Keyed, by top-level znode.
type Shares struct{ shares []share }

type share struct {
	key string
	Part
}

// Add records a value for the namespace of path. Only a batch that touches many
// of them reaches k before Flush.
func (s *Shares) Add(k *Keyed, path string, value int) {
	key := Namespace(path)
	if key == "" {
		return
	}
	for i := range s.shares {
		if s.shares[i].key == key {
			s.shares[i].Add(float64(value), 1)
			return
		}
	}
	if len(s.shares) == maxShares {
		s.Flush(k)
	}
	if len(path) > 4*maxKeyBytes { // The key may wait in a lane, and would keep all that alive.
		key = strings.Clone(key[:min(len(key), maxKeyBytes+1)])
	}
	s.shares = append(s.shares, share{key, Part{1, float64(value), float64(value), float64(value)}})
}

func (s *Shares) moveTo(to []share) []share {
	to = append(to, s.shares...)
	clear(s.shares)
	s.shares = s.shares[:0]
	return to
}

// Flush moves the values into k.
func (s *Shares) Flush(k *Keyed) {
	if len(s.shares) > 0 {
		k.take(s.shares)
		clear(s.shares)
		s.shares = s.shares[:0]
	}
}
