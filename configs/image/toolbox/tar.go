package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// tarCommand has the two forms that `kubectl cp` uses. It takes only regular files and directories.
func tarCommand(args []string) error {
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		args[0] = "-" + args[0]
	}
	flags := newFlags("tar")
	create := flags.BoolP("create", "c", false, "pack the paths")
	extract := flags.BoolP("extract", "x", false, "unpack")
	archive := flags.StringP("file", "f", "-", "must be -, for the standard input or output")
	dir := flags.StringP("directory", "C", ".", "work in this directory")
	flags.BoolP("touch", "m", false, "has no effect, since times are never restored")
	flags.Bool("no-same-owner", false, "has no effect, since owners are never restored")
	flags.Bool("no-same-permissions", false, "has no effect, since the umask always applies")
	if err := flags.Parse(args); err != nil || *archive != "-" || *create == *extract || *create != (flags.NArg() > 0) {
		return errors.New("the only forms are `tar cf - PATH...` and `tar xf - [-C DIRECTORY]`")
	}
	if err := os.Chdir(*dir); err != nil {
		return err
	}
	if *extract {
		return unpack(tar.NewReader(os.Stdin))
	}
	w := tar.NewWriter(os.Stdout)
	for _, top := range flags.Args() {
		if err := filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			return pack(w, path, info)
		}); err != nil {
			return err
		}
	}
	return w.Close()
}

func pack(w *tar.Writer, path string, info fs.FileInfo) error {
	if !info.IsDir() && !info.Mode().IsRegular() {
		fmt.Fprintf(os.Stderr, "tar: %s is left out, since it is neither a regular file nor a directory\n", path)
		return nil
	}
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header.Name = strings.TrimLeft(path, "/")
	if err := w.WriteHeader(header); err != nil || info.IsDir() {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.CopyN(w, f, header.Size) // A log may grow meanwhile.
	return err
}

// unpack writes nothing outside the working directory.
func unpack(r *tar.Reader) error {
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer root.Close()
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, mode := filepath.Clean(strings.TrimLeft(header.Name, "/")), header.FileInfo().Mode().Perm()
		if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			err = root.MkdirAll(name, mode)
		case tar.TypeReg:
			var f *os.File
			if f, err = root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode); err == nil {
				_, err = io.Copy(f, r)
				err = errors.Join(err, f.Close())
			}
		default:
			err = fmt.Errorf("%s is neither a regular file nor a directory", name)
		}
		if err != nil {
			return err
		}
	}
}
