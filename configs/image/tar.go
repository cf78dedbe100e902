package main

import (
	"archive/tar"
	"bytes"
	"maps"
	"path"
	"slices"
	"time"
)

// A file is an entry of a tar file. It is described here and never read from a disk, so that
// nothing depends on this machine's umask, users or clock.
type file struct {
	tar.Header
	content []byte
}

func regular(name string, mode int64, content []byte) file {
	return file{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}, content}
}

func directory(name string, mode int64, owner int) file {
	return file{Header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode, Uid: owner, Gid: owner}}
}

func symlink(name, target string) file {
	return file{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Mode: 0o777, Linkname: target}}
}

// pack returns a tar file of the files and the directories above them, in the order of their names.
func pack(files []file, modified time.Time) ([]byte, error) {
	byName := map[string]file{}
	for _, f := range files {
		for dir := path.Dir(path.Clean(f.Name)); dir != "."; dir = path.Dir(dir) {
			byName[dir+"/"] = directory(dir, 0o755, 0)
		}
	}
	for _, f := range files {
		byName[f.Name] = f
	}
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		f := byName[name]
		f.ModTime = modified
		if err := w.WriteHeader(&f.Header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return packed.Bytes(), err
}
