// Package memfs is a disk in memory that can fail, stall and lose power.
//
// A sync fails as it does on Linux. To inject that, have the [Hook] return an
// error for the op "sync". The pages that were waiting then stay readable and
// look clean, but never reach the disk: no later sync writes them, unless they
// are written again. [Disk.Kill] keeps that state, as for a restart of the
// process, and [Disk.Crash] or [Disk.Evict] shows what the disk really has.
package memfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A Hook runs before every operation, with no lock held, so it may block. If
// it returns an error the operation fails and has no effect, except that a
// close always closes and a sync forgets its pages. The op is one of create,
// open, edit, rename (with the new path), remove, mkdir, list, syncdir, lock,
// unlock, read, write, size, truncate, sync and close.
type Hook func(op, path string) error

// A Disk is a vfs.FS, safe for concurrent use. Relative paths start at its root.
type Disk struct {
	mu       sync.Mutex
	hook     Hook
	pageSize int64
	root     *node
}

// A node is a file or a directory.
type node struct {
	file   *content
	locked bool

	entries map[string]*node
	durable map[string]*node
	changes []change // The unsynced changes, which turn durable into entries.
}

// A change to a directory is atomic: it drops one name, adds one, or both.
type change struct {
	drop, add string
	node      *node
}

func (c change) apply(entries map[string]*node) {
	delete(entries, c.drop)
	if c.node != nil {
		entries[c.add] = c.node
	}
}

func newDir() *node { return &node{entries: map[string]*node{}, durable: map[string]*node{}} }

func (n *node) change(c change) {
	c.apply(n.entries)
	n.changes = append(n.changes, c)
}

// New returns an empty disk with pages of 4096 bytes.
func New() *Disk { return &Disk{pageSize: 4096, root: newDir()} }

// SetHook replaces the hook; nil removes it.
func (d *Disk) SetHook(h Hook) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hook = h
}

// SetPageSize sets the unit that a power cut keeps or loses, for files
// created from now on.
func (d *Disk) SetPageSize(bytes int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pageSize = int64(bytes)
}

// do runs the hook, then the operation under the lock.
func (d *Disk) do(op, name string, run func() error) error {
	d.mu.Lock()
	hook := d.hook
	d.mu.Unlock()
	var err error
	if hook != nil {
		err = hook(op, name)
	}
	if err == nil || op == "close" || op == "unlock" {
		d.mu.Lock()
		defer d.mu.Unlock()
		if failed := run(); failed != nil {
			err = failed
		}
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

func (d *Disk) dir(name string) (*node, error) {
	n := d.root
	for part := range strings.SplitSeq(path.Clean("/"+name), "/") {
		if part == "" {
			continue
		}
		if n = n.entries[part]; n == nil {
			return nil, fs.ErrNotExist
		}
		if n.file != nil {
			return nil, syscall.ENOTDIR
		}
	}
	return n, nil
}

// find returns a file and its directory.
func (d *Disk) find(name string, create bool) (dir, n *node, err error) {
	if dir, err = d.dir(path.Dir(name)); err != nil {
		return nil, nil, err
	}
	switch n = dir.entries[path.Base(name)]; {
	case n == nil && create:
		n = &node{file: newContent(d.pageSize)}
		dir.change(change{add: path.Base(name), node: n})
	case n == nil:
		return nil, nil, fs.ErrNotExist
	case n.file == nil:
		return nil, nil, syscall.EISDIR
	}
	return dir, n, nil
}

func (d *Disk) open(op, name string) (vfs.File, error) {
	var f vfs.File
	err := d.do(op, name, func() error {
		_, n, err := d.find(name, op == "create")
		if err != nil {
			return err
		}
		if op == "create" {
			n.file.truncate(0)
		}
		f = &handle{disk: d, name: name, content: n.file, writable: op != "open"}
		return nil
	})
	return f, err
}

// Create implements vfs.FS.
func (d *Disk) Create(name string) (vfs.File, error) { return d.open("create", name) }

// CreateWith implements vfs.FS. The disk has no modes or owners.
func (d *Disk) CreateWith(name string, _ vfs.Access) (vfs.File, error) {
	if err := d.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return d.Create(name)
}

// Open implements vfs.FS.
func (d *Disk) Open(name string) (vfs.File, error) { return d.open("open", name) }

// Edit implements vfs.FS.
func (d *Disk) Edit(name string) (vfs.File, error) { return d.open("edit", name) }

// Rename implements vfs.FS. After a rename between two directories, a power cut may leave
// both names. As on a journalled file system, it always leaves at least one.
func (d *Disk) Rename(from, to string) error {
	return d.do("rename", to, func() error {
		source, n, err := d.find(from, false)
		if err != nil {
			return err
		}
		target, err := d.dir(path.Dir(to))
		if err != nil {
			return err
		}
		c := change{drop: path.Base(from), add: path.Base(to), node: n}
		if source != target {
			source.change(change{drop: c.drop})
			c.drop = ""
			c.apply(target.durable)
		}
		target.change(c)
		return nil
	})
}

// Remove implements vfs.FS.
func (d *Disk) Remove(name string) error {
	return d.do("remove", name, func() error {
		dir, _, err := d.find(name, false)
		if err == nil {
			dir.change(change{drop: path.Base(name)})
		}
		return err
	})
}

// Mkdir implements vfs.FS.
func (d *Disk) Mkdir(name string) error {
	return d.do("mkdir", name, func() error {
		clean := path.Clean("/" + name)
		dir, err := d.dir(path.Dir(clean))
		if err != nil {
			return err
		}
		if clean == "/" || dir.entries[path.Base(clean)] != nil {
			return fs.ErrExist
		}
		dir.change(change{add: path.Base(clean), node: newDir()})
		return nil
	})
}

// List implements vfs.FS.
func (d *Disk) List(name string) ([]string, error) {
	var names []string
	err := d.do("list", name, func() error {
		dir, err := d.dir(name)
		if err == nil {
			names = slices.Sorted(maps.Keys(dir.entries))
		}
		return err
	})
	return names, err
}

// SyncDir implements vfs.FS.
func (d *Disk) SyncDir(name string) error {
	return d.do("syncdir", name, func() error {
		dir, err := d.dir(name)
		if err == nil {
			dir.durable, dir.changes = maps.Clone(dir.entries), nil
		}
		return err
	})
}

// Space implements vfs.FS. The disk never fills, unless a Hook says so.
func (*Disk) Space(string) (free, total int64, err error) { return math.MaxInt64, math.MaxInt64, nil }

// Lock implements vfs.FS.
func (d *Disk) Lock(name string) (io.Closer, error) {
	var held io.Closer
	err := d.do("lock", name, func() error {
		_, n, err := d.find(name, true)
		if err != nil {
			return err
		}
		if n.locked {
			return vfs.ErrLocked
		}
		n.locked, held = true, &lock{disk: d, name: name, node: n}
		return nil
	})
	return held, err
}

type lock struct {
	disk *Disk
	name string
	node *node
}

func (l *lock) Close() error {
	return l.disk.do("unlock", l.name, func() error {
		if l.node == nil {
			return fs.ErrClosed
		}
		l.node.locked, l.node = false, nil
		return nil
	})
}
