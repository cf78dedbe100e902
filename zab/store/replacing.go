package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A repair or a restore puts new directories in place by several renames. Between those,
// version-2 is missing, or its snapshots belong to another history than its logs. So a
// file of this name in dataDir lists the renames, from before the first until after the
// last, and no server or tool goes on while it is there.
const replacingName = "zabkeeper.replacing"

func (s *Store) checkNotReplacing() error {
	// A tool may have been given the dataDir of a version-2 that is missing.
	for _, dir := range []string{filepath.Dir(s.snapDir), s.snapDir} {
		path := filepath.Join(dir, replacingName)
		err := using(s.fs.Open, path, func(vfs.File) error {
			return fmt.Errorf("a repair or a restore has not finished; if it no longer runs, do what %s says", path)
		})
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
