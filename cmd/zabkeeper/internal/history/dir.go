// Package history reads, checks and rewrites a server's files from outside the server. It
// has no recovery of its own: zab/store reads the files, and replicated.Loader builds the
// tree and checks the digests, as they do in the server. This package chooses where a
// replay starts and stops, and reports what it finds.
package history

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/progress"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

const versionDir = "version-2"

// DefaultMaxBuffer is the default of jute.maxbuffer.
const DefaultMaxBuffer = 0xfffff

// Options say how files are read.
type Options struct {
	LogDir       string // dataLogDir, if it differs from dataDir.
	MaxBuffer    int    // jute.maxbuffer
	IgnoreDigest bool
	Progress     *progress.Bar
}

// maxRecord returns the longest record that a server with this jute.maxbuffer reads.
func (o Options) maxRecord() int { return 2 * cmp.Or(o.MaxBuffer, DefaultMaxBuffer) }

// A Dir is a server's logs and snapshots.
type Dir struct {
	store.Contents
	options         Options
	snapDir, logDir string // The directories that hold the files, usually named version-2.
	files           *store.Inspector
	backup          *backup // If it is set, it stands in for the snapshots.
}

// Open finds the files of a dataDir, or of a directory that holds them itself,
// such as version-2. It changes nothing.
func Open(path string, o Options) (*Dir, error) {
	snapDir, err := filesIn(path)
	if err != nil {
		return nil, err
	}
	logDir, err := filesIn(cmp.Or(o.LogDir, path))
	if err != nil {
		return nil, err
	}
	d, err := inspect(snapDir, logDir, o)
	if err != nil {
		return nil, err
	}
	if d.snapDir != d.logDir {
		swapped, err := inspect(logDir, snapDir, o)
		if err != nil {
			return nil, err
		}
		if misplaced := slices.Concat(swapped.Snapshots, swapped.Logs); len(misplaced) > 0 {
			return nil, fmt.Errorf("%s is misplaced: with --log-dir, snapshots belong in %s and logs in %s",
				misplaced[0].Path, snapDir, logDir)
		}
	}
	if len(d.Snapshots)+len(d.Logs) == 0 && !d.Damaged {
		return nil, fmt.Errorf("%s has no snapshot and no log: give a server's dataDir", path)
	}
	return d, nil
}

func filesIn(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory: give a server's dataDir", path)
	}
	inner := filepath.Join(path, versionDir)
	if _, err = os.Stat(inner); errors.Is(err, fs.ErrNotExist) {
		return filepath.Abs(path)
	} else if err != nil {
		return "", err
	}
	return filepath.Abs(inner)
}

func inspect(snapDir, logDir string, o Options) (d *Dir, err error) {
	if sameFile(snapDir, logDir) {
		logDir = snapDir
	}
	d = &Dir{options: o, snapDir: snapDir, logDir: logDir}
	d.files = store.Inspect(shownFS{vfs.OS(), o.Progress}, snapDir, logDir, o.maxRecord())
	d.Contents, err = d.files.Contents()
	return d, err
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// CheckLogs fails if the directory has no log and no dataLogDir was given. The logs may
// then be elsewhere, and without them the newest snapshot would pass for the whole
// history.
func (d *Dir) CheckLogs() error {
	if len(d.Logs) > 0 || d.options.LogDir != "" || d.Damaged {
		return nil
	}
	return fmt.Errorf("%s has no log: give the server's dataLogDir as --log-dir, or the same directory again if it has none", d.snapDir)
}

// A shownFS shows on a progress bar how much of each file has been read.
type shownFS struct {
	vfs.FS
	bar *progress.Bar
}

func (s shownFS) Open(path string) (vfs.File, error) {
	f, err := s.FS.Open(path)
	if err != nil {
		return nil, err
	}
	size, _ := f.Size() // The caller asks for the size too, and reports any error.
	s.bar.Bytes(filepath.Base(path), size)
	return shownFile{f, s.bar}, nil
}

type shownFile struct {
	vfs.File
	bar *progress.Bar
}

func (f shownFile) ReadAt(b []byte, offset int64) (int, error) {
	f.bar.Add(len(b))
	return f.File.ReadAt(b, offset)
}
