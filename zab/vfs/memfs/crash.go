package memfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// Crash returns the disk as a power cut would leave it: all that was synced,
// and a random share of the other pages, sizes and directory changes. The
// result has no locks and no hook. The receiver is unchanged, and what is done
// to it afterwards does not reach the result.
func (d *Disk) Crash(rng *rand.Rand) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	share := []float64{0, 0.5, 0.5, 0.9, 1}[rng.IntN(5)]
	cut := powerCut{rng: rng, share: share}
	return &Disk{pageSize: d.pageSize, root: cut.node(d.root)}
}

type powerCut struct {
	rng   *rand.Rand
	share float64
}

func (p powerCut) keeps() bool { return p.rng.Float64() < p.share }

func (p powerCut) node(n *node) *node {
	if n.file != nil {
		m := p.image(n.file)
		return &node{file: &content{now: m, durable: m.clone(), dirty: map[int64]bool{}, shortest: m.size}}
	}
	entries := maps.Clone(n.durable)
	for _, c := range n.changes {
		if p.keeps() {
			c.apply(entries)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entries[name] = p.node(entries[name])
	}
	return &node{entries: entries, durable: maps.Clone(entries)}
}

// image returns what a power cut leaves of a file. It treats a truncation as journalled
// file systems do: either it happened completely, or neither it nor any write beyond it
// happened.
func (p powerCut) image(c *content) image {
	m := c.durable.clone()
	size, reach := m.size, c.shortest
	if c.shortest == m.size || p.keeps() {
		m.resize(c.shortest)
		size = c.now.size
		if !p.keeps() {
			size = c.shortest + p.rng.Int64N(2)*p.rng.Int64N(size-c.shortest+1)
		}
		reach = c.now.size + m.pageSize
	}
	for _, i := range slices.Sorted(maps.Keys(c.dirty)) {
		if end := (i + 1) * m.pageSize; end <= reach && p.keeps() {
			m.pages[i], m.size = c.now.pages[i], max(m.size, end)
		}
	}
	m.resize(size)
	return m
}

// Kill returns the disk as kill -9 would leave it: everything is there, and
// what was not synced is still at the mercy of a later Crash. The result has
// no locks and no hook, and is independent of the receiver.
func (d *Disk) Kill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &Disk{pageSize: d.pageSize, root: copies{}.node(d.root)}
}

// copies maps each node to its copy, so that a node with several names, present or past,
// is copied only once.
type copies map[*node]*node

func (c copies) node(n *node) *node {
	if n == nil || c[n] != nil {
		return c[n]
	}
	twin := newDir()
	c[n] = twin
	if f := n.file; f != nil {
		twin.file = &content{now: f.now.clone(), durable: f.durable.clone(), dirty: maps.Clone(f.dirty), shortest: f.shortest}
	}
	for name, child := range n.entries {
		twin.entries[name] = c.node(child)
	}
	for name, child := range n.durable {
		twin.durable[name] = c.node(child)
	}
	for _, change := range n.changes {
		change.node = c.node(change.node)
		twin.changes = append(twin.changes, change)
	}
	return twin
}

// Evict drops a file's clean pages from the cache, as the kernel may at any
// time. Those that a failed sync has forgotten then read as the disk has them.
func (d *Disk) Evict(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, n, err := d.find(name, false)
	if err != nil {
		return err
	}
	c := n.file
	m := c.durable.clone()
	m.resize(c.shortest)
	for i := range c.dirty {
		m.pages[i] = c.now.pages[i]
	}
	c.now.pages = m.pages
	return nil
}
