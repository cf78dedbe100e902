package history

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/zabkeeper/zabkeeper/zab/store"
)

// Purged lists what a purge has deleted, or would.
type Purged struct {
	Files []string `json:"files"`
	Bytes int64    `json:"bytes"`
}

// Purge deletes what autopurge would, once it has seen that a start needs none of it.
func (d *Dir) Purge(keep int, dryRun bool) (*Purged, error) {
	if !dryRun {
		h, err := d.hold()
		if err != nil {
			return nil, err
		}
		defer h.release() //nolint:errcheck // The lock ends with the process anyway.
	}
	// With a wrong digest the older files may be all that can mend it, or another server's.
	s, err := d.asOf(Point{})
	if err != nil {
		return nil, hinted(err)
	}
	doomed, err := d.files.Purgeable(keep)
	if err != nil {
		return nil, err
	}
	// A purge counts snapshots that merely look whole.
	if !slices.ContainsFunc(d.Snapshots, func(f store.File) bool { return f.Zxid == s.Snapshot.Zxid && !slices.Contains(doomed, f.Path) }) {
		return nil, fmt.Errorf("the newest %d snapshots are damaged, and a start needs an older one: see `zabkeeper data repair`", keep)
	}
	p := &Purged{Files: []string{}}
	for _, path := range doomed {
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
