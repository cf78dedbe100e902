package vfs_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestAPowerCutLeavesTheOldContentOrTheNew(t *testing.T) {
	const old, next = "the old content", "the new content, which is longer"
	d, r, rng := memfs.New(), vfs.Replacement{Path: "/f", Temp: "/f.tmp"}, rand.New(rand.NewPCG(1, 1))
	d.SetPageSize(4)
	must(t, r.WriteBytes(d, []byte(old)))
	cutPower := func(when, allowed string) {
		for range 50 {
			if got, err := vfs.ReadFile(d.Crash(rng), r.Path, 100); err != nil || string(got) != next && string(got) != allowed {
				t.Fatalf("a power cut %s leaves %q, %v", when, got, err)
			}
		}
	}
	d.SetHook(func(op, _ string) error {
		cutPower("before "+op, old)
		return nil
	})
	must(t, r.WriteBytes(d, []byte(next)))
	cutPower("at the end", next)
}

func TestAFailedReplacementLeavesNoTemporaryFile(t *testing.T) {
	for _, failing := range []string{"create", "write", "sync", "close", "rename"} {
		d := memfs.New()
		d.SetHook(func(op, _ string) error {
			if op == failing {
				return syscall.EIO
			}
			return nil
		})
		err := vfs.Replacement{Path: "/f", Temp: "/f.tmp"}.WriteBytes(d, []byte("x"))
		if names, _ := d.List("/"); !errors.Is(err, syscall.EIO) || len(names) > 0 {
			t.Errorf("a failed %s returns %v and leaves %q", failing, err, names)
		}
	}
}

func TestAReplacementKeepsTheModeAndTheOwner(t *testing.T) {
	path := filepath.Join(t.TempDir(), "zoo.cfg")
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 { // Only root can give a file away.
		uid, gid = 4321, 8765
	}
	must(t, os.WriteFile(path, nil, 0o600), os.Chmod(path, 0o640), os.Chown(path, uid, gid))
	must(t, vfs.Replacement{Path: path, Temp: path + ".tmp", Access: vfs.Access{Like: path}}.WriteBytes(vfs.OS(), []byte("x")))
	info, err := os.Stat(path)
	must(t, err)
	if owner := info.Sys().(*syscall.Stat_t); info.Mode() != 0o640 || int(owner.Uid) != uid || int(owner.Gid) != gid || info.Size() != 1 {
		t.Errorf("the file has mode %v, owner %d:%d and %d bytes", info.Mode(), owner.Uid, owner.Gid, info.Size())
	}
}

func TestAFileWithAModeIsNotWrittenThroughALink(t *testing.T) {
	dir := t.TempDir()
	r := vfs.Replacement{Path: filepath.Join(dir, "f"), Temp: filepath.Join(dir, "f.tmp"), Access: vfs.Access{Mode: 0o600}}
	other := filepath.Join(dir, "other")
	must(t, os.Symlink(other, r.Temp), r.WriteBytes(vfs.OS(), []byte("x")))
	info, err := os.Lstat(r.Path)
	must(t, err)
	if _, err := os.Stat(other); !errors.Is(err, fs.ErrNotExist) || info.Mode() != 0o600 {
		t.Errorf("the file has mode %v, and the link's target gives %v", info.Mode(), err)
	}
}
