package preflight

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/config"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

func directories(c *config.Config) []Resource {
	s := &c.Storage
	snapDir, logDir := filepath.Join(s.DataDir, "version-2"), filepath.Join(s.DataLogDir, "version-2")
	all := []Resource{directory("dataDir", snapDir, "log.", logDir, s)}
	if logDir != snapDir {
		all = append(all, directory("dataLogDir", logDir, "snapshot.", snapDir, s))
	}
	if all[0].State != unusable && all[len(all)-1].State != unusable {
		all = append(all, history(c, snapDir, logDir))
	}
	if c.Ensemble.ReconfigEnabled && !c.Standalone {
		all = append(all, memberships(c))
	}
	if dir := c.Auth.AuditDir; c.Auth.Audit && dir != "" {
		r := Resource{Name: "log.dir", Value: dir}.with(usable, "the audit log goes here")
		if err := makeable(dir); err != nil {
			r = r.with(unusable, "the audit log goes here: %v", err)
		}
		all = append(all, r)
	}
	return all
}

func memberships(c *config.Config) Resource {
	r := Resource{Name: "reconfigEnabled", Value: c.Storage.DataDir}
	if err := access(r.Value, unix.W_OK|unix.X_OK); err != nil {
		return r.with(unusable, "the membership is stored here: %v", err)
	}
	return r.with(usable, "the membership is stored here, and beside zoo.cfg if that can be replaced")
}

// directory checks one version-2 directory. Unless it is the same as other, it must hold
// no file whose name begins with foreign, because those belong in other.
func directory(name, dir, foreign, other string, s *config.Storage) Resource {
	r := Resource{Name: name}
	r.Value, _ = filepath.Abs(filepath.Dir(dir)) // The path is only displayed.
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return missing(r, dir, s.CreateDirs)
	} else if err == nil {
		err = access(dir, unix.W_OK|unix.X_OK)
	}
	for _, e := range entries {
		if err == nil && dir != other && strings.HasPrefix(e.Name(), foreign) {
			err = fmt.Errorf("%s belongs in %s; check dataDir and dataLogDir", e.Name(), other)
		} else if err == nil {
			err = fileAccess(filepath.Join(dir, e.Name()))
		}
	}
	var space unix.Statfs_t
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(dir)
	}
	if err == nil {
		err = unix.Statfs(dir, &space)
	}
	if err != nil {
		return r.with(unusable, "%v", err)
	}
	switch free, owner := space.Bavail*uint64(space.Bsize), int(info.Sys().(*syscall.Stat_t).Uid); {
	case free < uint64(max(s.PreAllocSize, 1)):
		return r.with(doubtful, "only %d KiB are free", free>>10)
	case owner != os.Geteuid():
		return r.with(doubtful, "it is user %d's, and was checked as user %d; run this as the server's user", owner, os.Geteuid())
	default:
		return r.with(usable, "%d MiB free", free>>20)
	}
}

func missing(r Resource, dir string, create bool) Resource {
	if !create {
		return r.with(unusable, "%s is missing, and datadir.autocreate is false", dir)
	}
	if err := makeable(dir); err != nil {
		return r.with(unusable, "version-2 is missing, and cannot be made: %v", err)
	}
	return r.with(usable, "version-2 would be made")
}

// makeable fails unless files can be made in dir or, if dir is missing, in its nearest
// parent that exists.
func makeable(dir string) error {
	for _, err := os.Lstat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Lstat(dir) {
		dir = filepath.Dir(dir)
	}
	return access(dir+"/", unix.W_OK|unix.X_OK)
}

// fileAccess fails unless a file that a start needs can be read. It need not be writable,
// because a start replaces such a file by a copy.
func fileAccess(path string) (err error) {
	name := filepath.Base(path)
	if name == store.ClientsName { // A server starts without it.
		return nil
	}
	for _, prefix := range []string{"log.", "snapshot.", "zabkeeper."} {
		if strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, "zabkeeper.tmp.") && !strings.HasPrefix(name, "zabkeeper.aside.") {
			err = access(path, unix.R_OK)
		}
	}
	if errors.Is(err, fs.ErrNotExist) { // The running server has purged it.
		return nil
	}
	return err
}

func access(path string, mode uint32) error {
	if err := unix.Access(path, mode); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// history checks what the names of the logs and snapshots show. It reads none of those
// files.
func history(c *config.Config, snapDir, logDir string) Resource {
	files := store.Inspect(absentIsEmpty{vfs.OS()}, snapDir, logDir, 0)
	found, err := files.Contents()
	r := Resource{Name: "history", Value: fmt.Sprintf("snapshots: %d, logs: %d", len(found.Snapshots), len(found.Logs))}
	var newest proto.Zxid
	if n := len(found.Logs); n > 0 {
		newest = found.Logs[n-1].Zxid
	}
	if err == nil && !c.Standalone {
		err = files.CheckEpochs(newest)
	}
	switch empty := len(found.Snapshots)+len(found.Logs) == 0; {
	case err != nil:
		return r.with(unusable, "%v", err)
	case found.Damaged:
		return r.with(doubtful, "this member has lost its data, and needs a leader to heal from")
	case found.LogDirGone:
		return r.with(unusable, "the logs were kept in another directory: mount that disk, or correct dataLogDir")
	case empty && c.Standalone && !c.Storage.CreateDB && !hasInitialize(c.Storage.DataDir) && !hasInitialize(c.Storage.DataLogDir):
		return r.with(unusable, "there is no data, and db.autocreate is false")
	case empty:
		return r.with(doubtful, "there is no data; before a swap, that means a wrong dataDir")
	case len(found.Snapshots) == 0 && !c.Storage.TrustEmptySnapshot:
		return r.with(unusable, "there is a log but no snapshot; if ZooKeeper 3.4 left it so, start once with snapshot.trust.empty=true")
	case len(found.Logs) == 0 && found.Snapshots[len(found.Snapshots)-1].Zxid.Counter() > 0:
		return r.with(doubtful, "there is no log; if it is elsewhere, set dataLogDir")
	}
	return r.with(usable, "`zabkeeper data verify` checks their content")
}

func hasInitialize(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "initialize"))
	return err == nil
}

// absentIsEmpty shows a missing directory as a start would make it.
type absentIsEmpty struct{ vfs.FS }

func (a absentIsEmpty) List(dir string) ([]string, error) {
	names, err := a.FS.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}
