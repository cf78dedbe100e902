package history

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A hold keeps ZabKeeper from starting on directories that a tool is about to change, and
// notices if their files change.
type hold struct {
	dirs    []string
	seen    map[string]time.Time
	release func() error
}

func (d *Dir) hold() (*hold, error) {
	release, err := d.files.Lock()
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("a server is running on %s: stop it first", d.snapDir)
	} else if err != nil {
		return nil, err
	}
	h := &hold{dirs: []string{d.snapDir, d.logDir}, release: release}
	if h.seen, err = h.look(); err == nil {
		d.Contents, err = d.files.Contents()
	}
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return h, nil
}

// look returns the modification time of every file.
func (h *hold) look() (map[string]time.Time, error) {
	changed := map[string]time.Time{}
	for _, dir := range h.dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			info, err := e.Info()
			if err != nil {
				return nil, err
			}
			changed[filepath.Join(dir, e.Name())] = info.ModTime()
		}
	}
	return changed, nil
}

// check fails if a file has changed since the hold began. That catches a running Apache,
// which takes no lock.
func (h *hold) check() error {
	now, err := h.look()
	if err == nil && !maps.EqualFunc(now, h.seen, time.Time.Equal) {
		return fmt.Errorf("the files in %s have changed meanwhile: stop the server first", h.dirs[0])
	}
	return err
}
