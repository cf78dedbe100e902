package container

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Become gives the data and log directories to a user, and makes this process,
// which must be root's, that user's. An engine creates a missing volume as root.
func Become(uid int, env Env) error {
	for _, dir := range []string{env.dataDir(), env.dataLogDir(), env.logDir()} {
		if err := give(dir, uid); err != nil {
			return fmt.Errorf("giving %s to user %d: %w", dir, uid, err)
		}
	}
	if err := cmp.Or(syscall.Setgroups(nil), syscall.Setgid(uid), syscall.Setuid(uid)); err != nil {
		return fmt.Errorf("becoming user %d: %w", uid, err)
	}
	return nil
}

// give follows no link out of dir: the server can write there, and this is root.
func give(dir string, uid int) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := root.Lstat(name)
		if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) == uid {
			return err
		}
		return root.Lchown(name, uid, -1)
	})
}
