package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const (
	asidePrefix = "zabkeeper.aside."
	// The store refuses a dataDir that has this file.
	replacingName = "zabkeeper.replacing"
)

type move struct{ from, to string }

// swapAll puts each staged version-2 in place. It undoes its renames if one
// fails, as on a mount point. A marker keeps servers away from the steps between.
func swapAll(fs vfs.FS, dirs, staging []string) (aside []string, err error) {
	var moves []move
	for i, dir := range dirs {
		live := filepath.Join(dir, versionDir)
		if exists(live) {
			aside = append(aside, freeAside(dirs, dir))
			moves = append(moves, move{live, aside[len(aside)-1]})
		}
		moves = append(moves, move{filepath.Join(staging[i], versionDir), live})
	}
	marker := filepath.Join(dirs[0], replacingName)
	failure := writeMarker(fs, filepath.Join(staging[0], replacingName), marker, moves)
	if failure != nil && !exists(marker) {
		return nil, failure
	}
	syncAll := func() (err error) {
		for _, dir := range slices.Concat(dirs, staging) {
			err = errors.Join(err, fs.SyncDir(dir))
		}
		return err
	}
	if failure == nil {
		failure = syncAll()
	}
	done := 0
	for failure == nil && done < len(moves) {
		if failure = fs.Rename(moves[done].from, moves[done].to); failure == nil {
			done++
			failure = syncAll()
		}
	}
	for ; failure != nil && done > 0 && err == nil; done-- {
		err = errors.Join(fs.Rename(moves[done-1].to, moves[done-1].from), syncAll())
	}
	if err == nil {
		err = fs.Remove(marker)
	}
	if err != nil {
		return nil, errors.Join(failure, err, fmt.Errorf("do what %s says", marker))
	}
	return aside, errors.Join(failure, fs.SyncDir(dirs[0]))
}

func writeMarker(fs vfs.FS, temp, marker string, moves []move) error {
	text := "A repair or a restore was putting new directories in place. To finish that, make these\n" +
		"renames in order, leaving out each whose new name exists. Then delete this file.\n\n"
	for _, m := range moves {
		from, fromErr := filepath.Abs(m.from)
		to, toErr := filepath.Abs(m.to)
		if err := errors.Join(fromErr, toErr); err != nil {
			return err
		}
		text += fmt.Sprintf("%q to %q\n", from, to)
	}
	return vfs.Replacement{Path: marker, Temp: temp}.WriteBytes(fs, []byte(text))
}

// freeAside chooses the same number in both directories.
func freeAside(dirs []string, dir string) string {
	for n := 1; ; n++ {
		name := asidePrefix + strconv.Itoa(n)
		if !slices.ContainsFunc(dirs, func(d string) bool { return exists(filepath.Join(d, name)) }) {
			return filepath.Join(dir, name)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
