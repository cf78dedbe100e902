package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// zxidOf returns the zxid in the name of a log or snapshot.
func zxidOf(file string) int64 {
	zxid, _ := strconv.ParseInt(strings.Split(filepath.Base(file), ".")[1], 16, 64) // The servers make no other names.
	return zxid
}

// filesIn lists the logs or the snapshots in a directory, with the newest last.
func filesIn(dir, kind string) ([]string, error) {
	files, err := filepath.Glob(filepath.Join(dir, kind+".*"))
	slices.SortFunc(files, func(a, b string) int { return cmp.Compare(zxidOf(a), zxidOf(b)) })
	return files, err
}

// snapshotFiles lists the snapshots of the first server, with the newest last.
func (c *cluster) snapshotFiles() ([]string, error) {
	return filesIn(filesOf(c.servers[0]), "snapshot")
}

func (c *cluster) removeSnapshotsAfter(snapshot string) error {
	files, err := c.snapshotFiles()
	for _, file := range files {
		if zxidOf(file) > zxidOf(snapshot) {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return err
}

// purge removes the files that no start needs. Autopurge runs at most once an hour, and a large tree fills a disk
// within minutes.
func (c *cluster) purge() (err error) {
	keep := 1
	if c.kind != harness.ZabKeeper {
		keep = 2 // Apache's newest snapshot may be unfinished.
	}
	for _, s := range c.servers {
		err = errors.Join(err, purge(filesOf(s), keep))
	}
	return err
}

// purge keeps the newest snapshots in a directory, and the logs that follow them.
func purge(dir string, keep int) error {
	snapshots, err1 := filesIn(dir, "snapshot")
	logs, err2 := filesIn(dir, "log")
	err := errors.Join(err1, err2)
	if err != nil || len(snapshots) < keep {
		return err
	}
	old := snapshots[:len(snapshots)-keep]
	for next := zxidOf(snapshots[len(old)]) + 1; len(logs) > 1 && zxidOf(logs[1]) <= next; logs = logs[1:] {
		old = append(old, logs[0])
	}
	for _, file := range old {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}

// purging purges again and again while work runs.
func (c *cluster) purging(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var failed error
	for {
		select {
		case err := <-done:
			return errors.Join(err, failed)
		case <-time.After(10 * time.Second):
			failed = errors.Join(failed, c.purge())
		}
	}
}
