package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// This file keeps the latest backups in a directory. A name has the time for people, but the zxid decides which backup is
// older, since a clock can go back.

const (
	lockName = ".zabkeeper-keep.lock"
	// A run that is killed leaves one of these two behind, and the next run writes over it.
	stagedName, tempName = ".zabkeeper-keep.new", ".zabkeeper-keep.tmp"

	timeLayout = "20060102T150405Z"
)

var datedName = regexp.MustCompile(`^zabkeeper-\d{8}T\d{6}Z-(0x[0-9a-f]{1,16})\.snapshot$`)

// Rotated says what has become of the older backups.
type Rotated struct {
	Deleted []string `json:"deleted"`
	// Ahead are those with a later zxid than the new one. The member lags, or the ensemble has lost its data, and then these
	// are the good ones. So they are neither counted nor deleted.
	Ahead []string `json:"ahead"`
}

type dated struct {
	path string
	zxid znode.Hex
}

// listDated returns the backups in dir, newest first. It passes over every file that Keep could not have written.
func listDated(dir string) (all []dated, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if m := datedName.FindStringSubmatch(entry.Name()); m != nil && entry.Type().IsRegular() {
			if zxid, err := znode.ParseHex(m[1]); err == nil {
				all = append(all, dated{filepath.Join(dir, entry.Name()), zxid})
			}
		}
	}
	slices.SortFunc(all, func(a, b dated) int { return cmp.Or(cmp.Compare(b.zxid, a.zxid), strings.Compare(b.path, a.path)) })
	return all, err
}

// plan says what to delete so that n are left with the new one.
func plan(dir string, n int, newest dated) (Rotated, error) {
	all, err := listDated(dir)
	r, room := Rotated{Deleted: []string{}, Ahead: []string{}}, n-1
	for _, d := range all {
		switch {
		case d.path == newest.path:
		case d.zxid > newest.zxid:
			r.Ahead = append(r.Ahead, d.path)
		case room > 0:
			room--
		default:
			r.Deleted = append(r.Deleted, d.path)
		}
	}
	return r, err
}

// WouldKeep returns what Keep would delete after a backup that is later than all in dir. It changes nothing.
func WouldKeep(dir string, n int) (Rotated, error) {
	r, err := plan(dir, n, dated{zxid: math.MaxInt64})
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(filepath.Clean(dir)))
	}
	return r, err
}

// Keep has take make a backup, gives it a dated name in dir, and only then deletes all but the latest n. If the deleting
// fails, it returns the new backup with the error.
func Keep(dir string, n int, now func() time.Time, take func(Request) (*Taken, error)) (*Taken, Rotated, error) {
	// A missing parent may be a volume that is not mounted, so it is not made.
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, Rotated{}, err
	} else if err == nil {
		if err := vfs.OS().SyncDir(filepath.Dir(filepath.Clean(dir))); err != nil {
			return nil, Rotated{}, err
		}
	}
	lock, err := vfs.OS().Lock(filepath.Join(dir, lockName))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, Rotated{}, fmt.Errorf("another backup into %s is running", dir)
	} else if err != nil {
		return nil, Rotated{}, err
	}
	defer lock.Close()
	taken, err := take(Request{File: filepath.Join(dir, stagedName), Replace: true, temp: filepath.Join(dir, tempName)})
	if err != nil {
		return nil, Rotated{}, err
	}
	name := filepath.Join(dir, fmt.Sprintf("zabkeeper-%s-%#x.snapshot", now().UTC().Format(timeLayout), int64(taken.Zxid)))
	if err := vfs.RenameDurably(vfs.OS(), taken.File, name); err != nil {
		return nil, Rotated{}, err
	}
	taken.File = name
	r, err := plan(dir, n, dated{name, taken.Zxid})
	for _, old := range r.Deleted {
		if err == nil {
			err = os.Remove(old)
		}
	}
	return taken, r, err
}
