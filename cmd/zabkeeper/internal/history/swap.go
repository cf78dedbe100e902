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
	quarantinePrefix = "zabkeeper.aside."
	// The store refuses a dataDir that has this file.
	replacingName = "zabkeeper.replacing"
)

type move struct{ from, to string }

// swapAll moves each old version-2 to quarantine and each staged one into its place. If a
// rename fails, as that of a mount point does, it undoes the earlier renames. A marker
// file exists from before the first rename until after the last, and keeps servers from
// starting on a directory that is half replaced.
func swapAll(fs vfs.FS, dirs, staging []string) (quarantined []string, err error) {
	var moves []move
	for i, dir := range dirs {
		live := filepath.Join(dir, versionDir)
		if exists(live) {
			quarantined = append(quarantined, freeQuarantineDir(dirs, dir))
			moves = append(moves, move{live, quarantined[len(quarantined)-1]})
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
		failure = fs.Rename(moves[done].from, moves[done].to)
		if failure == nil {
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
	return quarantined, errors.Join(failure, fs.SyncDir(dirs[0]))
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

// freeQuarantineDir returns the path of a new quarantine directory in dir. Its number is free in
// all of dirs, so that the logs and the snapshots get the same number.
func freeQuarantineDir(dirs []string, dir string) string {
	for n := 1; ; n++ {
		name := quarantinePrefix + strconv.Itoa(n)
		if !slices.ContainsFunc(dirs, func(d string) bool { return exists(filepath.Join(d, name)) }) {
			return filepath.Join(dir, name)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
