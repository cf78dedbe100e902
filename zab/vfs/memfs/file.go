package memfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
)

// An image is the bytes of a file. An absent page is zeros, and so is all that
// lies past the size. Pages are never changed in place, so images share them.
type image struct {
	pageSize int64
	size     int64
	pages    map[int64][]byte
}

func (m image) clone() image {
	m.pages = maps.Clone(m.pages)
	return m
}

func (m *image) resize(size int64) {
	if size < m.size {
		maps.DeleteFunc(m.pages, func(i int64, _ []byte) bool { return i*m.pageSize >= size })
		if page := m.pages[size/m.pageSize]; page != nil {
			page = slices.Clone(page)
			clear(page[size%m.pageSize:])
			m.pages[size/m.pageSize] = page
		}
	}
	m.size = size
}

// content is a file as programs see it, and as the disk has it.
type content struct {
	now, durable image
	dirty        map[int64]bool // Pages written since the last sync.
	shortest     int64          // The least size since the last sync.
}

func newContent(pageSize int64) *content {
	m := image{pageSize: pageSize, pages: map[int64][]byte{}}
	return &content{now: m, durable: m.clone(), dirty: map[int64]bool{}}
}

func (c *content) read(p []byte, off int64) int {
	m := &c.now
	p = p[:max(0, min(int64(len(p)), m.size-off))]
	clear(p)
	end := off + int64(len(p))
	fill := func(i int64, page []byte) {
		if start := i * m.pageSize; page != nil && start < end && start+m.pageSize > off {
			copy(p[max(0, start-off):], page[max(0, off-start):])
		}
	}
	if int64(len(m.pages)) < int64(len(p))/m.pageSize { // Most of the range is a hole, so visiting the pages is quicker.
		for i, page := range m.pages {
			fill(i, page)
		}
		return len(p)
	}
	for i := off / m.pageSize; i*m.pageSize < end; i++ {
		fill(i, m.pages[i])
	}
	return len(p)
}

func (c *content) write(p []byte, off int64) {
	m := &c.now
	for len(p) > 0 {
		i, page := off/m.pageSize, make([]byte, m.pageSize)
		copy(page, m.pages[i])
		n := copy(page[off%m.pageSize:], p)
		m.pages[i], c.dirty[i] = page, true
		p, off = p[n:], off+int64(n)
		m.size = max(m.size, off)
	}
}

func (c *content) truncate(size int64) {
	c.now.resize(size)
	c.shortest = min(c.shortest, size)
	maps.DeleteFunc(c.dirty, func(i int64, _ bool) bool { return c.now.pages[i] == nil })
}

func (c *content) sync() {
	c.durable.resize(c.shortest)
	for i := range c.dirty {
		c.durable.pages[i] = c.now.pages[i]
	}
	clear(c.dirty)
	c.durable.size, c.shortest = c.now.size, c.now.size
}

// A handle is an open file.
type handle struct {
	disk     *Disk
	name     string
	content  *content
	writable bool
	closed   bool
}

func (h *handle) do(op string, run func()) error {
	return h.disk.do(op, h.name, func() error {
		if h.closed {
			return fs.ErrClosed
		}
		if !h.writable && (op == "write" || op == "truncate") {
			return fs.ErrPermission
		}
		run()
		return nil
	})
}

func (h *handle) ReadAt(p []byte, off int64) (n int, err error) {
	if err = h.do("read", func() { n = h.content.read(p, off) }); err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (h *handle) WriteAt(p []byte, off int64) (int, error) {
	if err := h.do("write", func() { h.content.write(p, off) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (h *handle) Size() (size int64, err error) {
	err = h.do("size", func() { size = h.content.now.size })
	return size, err
}

func (h *handle) Truncate(size int64) error {
	return h.do("truncate", func() { h.content.truncate(size) })
}

func (h *handle) Sync() error {
	err := h.do("sync", h.content.sync)
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		h.disk.mu.Lock()
		defer h.disk.mu.Unlock()
		clear(h.content.dirty)
	}
	return err
}

func (h *handle) Close() error { return h.do("close", func() { h.closed = true }) }
