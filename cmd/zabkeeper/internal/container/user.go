package container

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Become makes a user the owner of the data and log directories, and then switches this process
// from root to that user. This is needed because a container engine creates a missing volume as
// root.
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

// give changes the owner of dir and of everything in it. It follows no link out of dir, because
// the server can write there and could otherwise make root give away any file.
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
