package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// provokeStep is the most writes by which provoke overshoots the start of a snapshot.
const provokeStep = 4000

var errNoSnapshot = fmt.Errorf("no snapshot was completed in %v", patience)

// A fileEvent is something that happens to a name in a directory.
type fileEvent int

const (
	created fileEvent = iota
	written           // Closed after writing.
	renamedFrom
	renamedTo
)

// A snapshotWatch observes a server's snapshots through the file system, and so costs the server nothing. A snapshot
// lasts from the creation of its file until Apache closes the file or ZabKeeper renames it. ZabKeeper's logs start out
// under the same temporary names as its snapshots.
type snapshotWatch struct {
	files io.Closer
	ended chan span
	busy  atomic.Bool // A file that may be a snapshot is being written.

	open    map[string]time.Time
	renamed string
}

func newSnapshotWatch() *snapshotWatch {
	return &snapshotWatch{ended: make(chan span, 1000), open: map[string]time.Time{}}
}

func watchSnapshots(dir string) (w *snapshotWatch, err error) {
	w = newSnapshotWatch()
	w.files, err = watchFiles(dir, w.record)
	return w, err
}

func (w *snapshotWatch) record(e fileEvent, name string) {
	isSnapshot := strings.HasPrefix(name, "snapshot.")
	end := func(file string) {
		if from, ok := w.open[file]; ok && isSnapshot {
			w.ended <- span{from, time.Now()}
		}
		delete(w.open, file)
	}
	switch {
	case e == created && (isSnapshot || strings.HasPrefix(name, "zabkeeper.tmp.")):
		w.open[name] = time.Now()
	case e == written && isSnapshot:
		end(name)
	case e == renamedFrom:
		w.renamed = name
	case e == renamedTo:
		end(w.renamed)
	}
	w.busy.Store(len(w.open) > 0)
}

func (w *snapshotWatch) close() { _ = w.files.Close() }

// next waits for the end of a snapshot that began after the given time.
func (w *snapshotWatch) next(after time.Time) (span, error) {
	for {
		select {
		case s := <-w.ended:
			if s.from.After(after) {
				return s, nil
			}
		case <-time.After(patience):
			return span{}, errNoSnapshot
		}
	}
}

// write makes n txns that leave the data as it is. It opens few sessions, because they would expire during later rows.
func (c *cluster) write(n int) error {
	w := mix{conns: 2, inFlight: 256, writes: 1}.over(hot, hotZnodes)
	w.total = n
	return w.complete(c.addrs())
}

// provoke writes until the server begins a snapshot, and then leaves the server idle until the snapshot ends.
func (c *cluster) provoke(w *snapshotWatch) (span, error) {
	for began := time.Now(); time.Since(began) < patience; {
		switch {
		case w.busy.Load():
			time.Sleep(5 * time.Millisecond)
		case len(w.ended) > 0:
			return <-w.ended, nil
		default:
			if err := c.write(provokeStep); err != nil {
				return span{}, err
			}
		}
	}
	return span{}, errNoSnapshot
}

// snapshot returns once the server has a new snapshot, with few txns after it.
func (c *cluster) snapshot() (span, error) {
	if err := c.grow(hot, hotZnodes); err != nil {
		return span{}, err
	}
	w, err := watchSnapshots(filesOf(c.servers[0]))
	if err != nil {
		return span{}, err
	}
	defer w.close()
	return c.provoke(w)
}

// snapshotFiles lists the snapshots of the first server, with the newest last.
func (c *cluster) snapshotFiles() ([]string, error) {
	names, err := filepath.Glob(filepath.Join(filesOf(c.servers[0]), "snapshot.*"))
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return names, err
}

// purging keeps removing all but three snapshots while work runs. Autopurge runs at most once an hour, and creating ten
// million znodes leaves tens of gigabytes within minutes.
func (c *cluster) purging(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var failed error
	for {
		select {
		case err := <-done:
			return errors.Join(err, failed)
		case <-time.After(10 * time.Second):
			names, err := c.snapshotFiles()
			for _, name := range names[:max(0, len(names)-3)] {
				err = errors.Join(err, os.Remove(name))
			}
			failed = errors.Join(failed, err)
		}
	}
}
