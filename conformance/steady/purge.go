package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// purge bounds the use of the disk, which this load would fill long before autopurge's shortest interval of an hour.
// It keeps each member's two newest snapshots, and the logs that follow them.
func (t *trial) purge() error {
	for _, s := range t.members {
		dir := filepath.Join(s.DataDir, "version-2")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		snapshots, logs := zxids(entries, "snapshot."), zxids(entries, "log.")
		if len(snapshots) < 2 {
			continue
		}
		old := len(snapshots) - 2
		later, _ := slices.BinarySearch(logs, snapshots[old]+1)
		err = errors.Join(remove(dir, "snapshot.", snapshots[:old]), remove(dir, "log.", logs[:max(later-1, 0)]))
		if err != nil {
			return err
		}
	}
	return nil
}

// zxids returns those in the names that have this prefix, in rising order.
func zxids(entries []fs.DirEntry, prefix string) (all []int64) {
	for _, e := range entries {
		digits, found := strings.CutPrefix(e.Name(), prefix)
		if zxid, err := strconv.ParseInt(digits, 16, 64); found && err == nil {
			all = append(all, zxid)
		}
	}
	slices.Sort(all)
	return all
}

func remove(dir, prefix string, zxids []int64) (err error) {
	for _, zxid := range zxids {
		// RemoveAll accepts a file that is gone, and a member deletes its own when it gets a snapshot from the leader.
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, prefix+strconv.FormatInt(zxid, 16))))
	}
	return err
}
