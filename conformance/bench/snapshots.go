package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// These writes provoke a snapshot: quickly, or so that they leave no backlog when it begins.
var (
	hurried = mix{conns: 4, inFlight: 256, writes: 1}
	gentle  = mix{conns: 1, inFlight: 16, writes: 1}
)

// freshTxns is the most txns that may follow a snapshot that counts as new.
const freshTxns = 10_000

var errNoSnapshot = fmt.Errorf("no snapshot has come in %v", patience)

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
// under the same temporary names as its snapshots, but a server that is being written to starts a log only
// with a snapshot.
type snapshotWatch struct {
	files io.Closer
	began chan string // For each snapshot that begins, the name of the last one that the watch has seen end.
	ended chan span

	open          map[string]time.Time
	renamed, last string
	running       bool
}

func newSnapshotWatch() *snapshotWatch {
	return &snapshotWatch{began: make(chan string, 1000), ended: make(chan span, 1000), open: map[string]time.Time{}}
}

// watchSnapshots watches the first server.
func (c *cluster) watchSnapshots() (w *snapshotWatch, err error) {
	w = newSnapshotWatch()
	w.files, err = watchFiles(filesOf(c.servers[0]), w.record)
	return w, err
}

func (w *snapshotWatch) record(e fileEvent, name string) {
	isSnapshot := strings.HasPrefix(name, "snapshot.")
	end := func(file string) {
		if from, ok := w.open[file]; ok && isSnapshot {
			w.ended <- span{from, time.Now()}
			w.running, w.last = false, name
		}
		delete(w.open, file)
	}
	switch {
	case e == created && (isSnapshot || strings.HasPrefix(name, "zabkeeper.tmp.")):
		w.open[name] = time.Now()
		if !w.running {
			w.running = true
			w.began <- w.last
		}
	case e == written && isSnapshot:
		end(name)
	case e == renamedFrom:
		w.renamed = name
	case e == renamedTo:
		end(w.renamed)
	}
}

func (w *snapshotWatch) close() { _ = w.files.Close() }

// await waits for an event of a snapshotWatch, unless the load fails. The load may be nil.
func await[T any](events <-chan T, l *load) (event T, err error) {
	var failed chan error
	if l != nil {
		failed = l.failed
	}
	select {
	case event = <-events:
	case err = <-failed:
	case <-time.After(patience):
		err = errNoSnapshot
	}
	return event, err
}

// write makes n txns that leave the data as it is. It opens few sessions, because they would expire during later rows.
func (c *cluster) write(n int) error {
	w := mix{conns: 2, inFlight: 256, writes: 1}.over(hot, hotZnodes)
	w.total = n
	return w.complete(c.addrs())
}

// provoke writes to the filler until the server begins a snapshot. Its large values make one due for a large tree
// in a fraction of the usual time.
func (c *cluster) provoke(w *snapshotWatch, m mix) error {
	l, err := m.over(filler, hotZnodes).start(c.addrs())
	if err != nil {
		return err
	}
	defer l.stop()
	_, err = await(w.began, l)
	return err
}

// prepareToProvoke makes room on the disk. It ends with a write, so that the server has a log open.
func (c *cluster) prepareToProvoke() error {
	if err := errors.Join(c.grow(hot, hotZnodes), c.grow(filler, hotZnodes)); err != nil {
		return err
	}
	return errors.Join(c.purge(), c.synchronize())
}

// newSnapshot has the server take a snapshot, and leaves it idle meanwhile.
func (c *cluster) newSnapshot() (span, error) {
	if err := c.prepareToProvoke(); err != nil {
		return span{}, err
	}
	return c.provoked(hurried)
}

// provoked provokes a snapshot, and waits for its end.
func (c *cluster) provoked(m mix) (span, error) {
	w, err := c.watchSnapshots()
	if err != nil {
		return span{}, err
	}
	defer w.close()
	if err := c.provoke(w, m); err != nil {
		return span{}, err
	}
	return await(w.ended, nil)
}

// snapshot returns once the server has a snapshot of all its trees, with few txns after it.
func (c *cluster) snapshot() error {
	if err := errors.Join(c.prepareToProvoke(), c.rest()); err != nil {
		return err
	}
	files, err := c.snapshotFiles()
	if err != nil {
		return err
	}
	newest := files[len(files)-1]
	if txns, err := c.txnsAfter(newest); err != nil || txns < freshTxns && zxidOf(newest) >= c.grownAt {
		return err
	}
	_, err = c.newSnapshot()
	return err
}

// txnsAfter counts the txns of a standalone server that follow a snapshot.
func (c *cluster) txnsAfter(snapshot string) (int, error) {
	zxid, err := c.zxid()
	return int(zxid - zxidOf(snapshot)), err
}
