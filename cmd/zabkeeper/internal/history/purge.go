package history

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/zabkeeper/zabkeeper/zab/store"
)

// Purged lists the files that a purge has deleted or, in a dry run, would delete.
type Purged struct {
	Files []string `json:"files"`
	Bytes int64    `json:"bytes"`
}

// Purge deletes the files that autopurge would. It first loads the directory, to be sure
// that a start needs none of them.
func (d *Dir) Purge(keep int, dryRun bool) (*Purged, error) {
	if !dryRun {
		h, err := d.hold()
		if err != nil {
			return nil, err
		}
		defer h.release() //nolint:errcheck // The lock ends with the process anyway.
	}
	// A wrong digest stops the purge. The older files may be the only way to a correct tree,
	// or the logs may belong to another server.
	s, err := d.asOf(Point{})
	if err != nil {
		return nil, hinted(err)
	}
	old, err := d.files.Purgeable(keep)
	if err != nil {
		return nil, err
	}
	// The store counts snapshots that only look complete, so it could choose to delete the
	// snapshot that was just loaded.
	if !slices.ContainsFunc(d.Snapshots, func(f store.File) bool { return f.Zxid == s.Snapshot.Zxid && !slices.Contains(old, f.Path) }) {
		return nil, fmt.Errorf("the newest %d snapshots are damaged, and a start needs an older one: see `zabkeeper data repair`", keep)
	}
	p := &Purged{Files: []string{}}
	for _, path := range old {
		info, err := os.Stat(path)
		if err == nil && !dryRun {
			err = os.Remove(path)
		}
		if err != nil {
			return nil, errors.Join(err, fmt.Errorf("%d older files were deleted", len(p.Files)))
		}
		p.Files, p.Bytes = append(p.Files, path), p.Bytes+info.Size()
	}
	return p, nil
}
