package vfs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

func TestOnlyRootSharesASecretAndOnlyWithAGroupThatMayWrite(t *testing.T) {
	isRoot, gid := os.Geteuid() == 0, os.Getegid()
	if isRoot {
		gid = 8765
	}
	for mode, shared := range map[fs.FileMode]bool{
		0o775 | fs.ModeSetgid: isRoot, 0o770: isRoot, 0o755 | fs.ModeSetgid: false, 0o777 | fs.ModeSticky: false,
	} {
		dataDir := t.TempDir()
		secret := filepath.Join(dataDir, "version-2", "a"+vfs.PrivateSuffix)
		must(t, os.Chown(dataDir, -1, gid), os.Chmod(dataDir, mode))
		umask := syscall.Umask(0o077)
		err := vfs.OS().Mkdir(filepath.Dir(secret))
		syscall.Umask(umask)
		must(t, err)
		f, err := vfs.OS().Create(secret)
		must(t, err)
		must(t, f.Close())
		for path, modes := range map[string][2]fs.FileMode{secret: {0o600, 0o640}, filepath.Dir(secret): {0o700, 0o770}} {
			info, err := os.Stat(path)
			must(t, err)
			got, group := info.Mode().Perm(), int(info.Sys().(*syscall.Stat_t).Gid)
			if !shared && got != modes[0] || shared && (got != modes[1] || group != gid) {
				t.Errorf("under a directory of mode %v, %s has mode %v and group %d", mode, filepath.Base(path), got, group)
			}
		}
	}
}
