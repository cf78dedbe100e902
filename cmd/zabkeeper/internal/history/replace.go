package history

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// Neither a repair nor a restore edits a file. Each builds a new version-2 in a staging
// directory, loads it as a server would, and then renames the old directory and the new.

const stagingPrefix = "zabkeeper.new."

// A newHistory is the content of a new version-2.
type newHistory struct {
	base              *State
	logs              func(*store.Store) error // It appends the txns after base, and may be nil.
	accepted, current int64                    // With an accepted epoch of -1, no epoch files are written.
	identity          peer.Identity
	keepsClients      bool // The sessions and txns that are kept must not lose their addresses and identities.
}

// replace gives dataDir and logDir a new history, and returns where the old one went.
func replace(dataDir, logDir string, n newHistory, h *hold, o Options) (quarantined []string, err error) {
	dirs := slices.Compact([]string{dataDir, logDir})
	var staging []string
	for _, dir := range dirs {
		if info, err := os.Lstat(filepath.Join(dir, versionDir)); err == nil && !info.IsDir() {
			return nil, fmt.Errorf("%s is a link or a file, and a directory cannot take its place", filepath.Join(dir, versionDir))
		}
		temp, err := os.MkdirTemp(dir, stagingPrefix)
		if err != nil {
			return nil, err
		}
		defer func() {
			if !exists(filepath.Join(dataDir, replacingName)) { // Otherwise the operator needs the staging directory to finish the renames.
				os.RemoveAll(temp)
			}
		}()
		staging = append(staging, temp)
	}
	if err := n.write(staging[0], staging[len(staging)-1], o); err != nil {
		return nil, err
	}
	if n.keepsClients {
		keepClients(dataDir, staging[0])
	}
	for i, dir := range dirs {
		if err := inherit(filepath.Join(staging[i], versionDir), dir); err != nil {
			return nil, err
		}
	}
	if err := h.check(); err != nil {
		return nil, err
	}
	return swapAll(vfs.OS(), dirs, staging)
}

// keepClients copies the record of clients if it can. A server does without it.
func keepClients(from, to string) {
	if content, err := os.ReadFile(filepath.Join(from, versionDir, store.ClientsName)); err == nil {
		_ = os.WriteFile(filepath.Join(to, versionDir, store.ClientsName), content, 0o600)
	}
}

func (n newHistory) write(dataDir, logDir string, o Options) error {
	s, err := store.Open(vfs.OS(), store.Options{
		DataDir: dataDir, LogDir: logDir, AutoCreateDirs: true, AutoCreateDB: true, MaxRecordBytes: o.maxRecord(),
	})
	if err != nil {
		return err
	}
	if err := errors.Join(n.fill(s, o), s.Close()); err != nil {
		return err
	}
	o.LogDir = logDir
	d, err := Open(dataDir, o)
	if err == nil {
		_, err = d.asOf(Point{})
	}
	return err
}

func (n newHistory) fill(s *store.Store, o Options) error {
	if _, err := newState(o).Load(s); err != nil {
		return err
	}
	frozen := n.base.tree().Snapshot()
	o.Progress.Bytes("writing", -1)
	pending, err := s.WriteSnapshot(store.SnapshotInfo{Zxid: frozen.Zxid, DigestZxid: frozen.Zxid, Digest: frozen.Digest},
		func(w io.Writer) error { return frozen.Encode(io.MultiWriter(w, o.Progress)) })
	if err == nil {
		err = s.Install(pending)
	}
	if err == nil && n.logs != nil {
		err = n.logs(s)
	}
	if err == nil && n.identity.Exists() {
		err = s.SetIdentity(n.identity)
	}
	if err == nil && n.accepted >= 0 {
		err = errors.Join(s.SetAcceptedEpoch(n.accepted), s.SetCurrentEpoch(n.current))
	}
	return err
}

// inherit gives the staged directory the mode of the old one. As root it also gives the
// new files to the old directory's owner and group, or the server's user could not open
// them.
func inherit(staged, dir string) error {
	old, err := os.Stat(filepath.Join(dir, versionDir))
	if errors.Is(err, fs.ErrNotExist) {
		old, err = os.Stat(dir)
	}
	if err != nil {
		return err
	}
	if err := os.Chmod(staged, old.Mode()); err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := old.Sys().(*syscall.Stat_t)
	return filepath.Walk(staged, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			err = os.Lchown(path, int(owner.Uid), int(owner.Gid))
		}
		if err == nil && vfs.SharedWithGroup(old) && info.Mode().IsRegular() {
			err = os.Chmod(path, info.Mode()|0o040)
		}
		return err
	})
}
