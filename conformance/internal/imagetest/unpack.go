// Package imagetest unpacks the archive of `make image`. It shares no code with the program that
// writes the archive.
package imagetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Archive is the path at which `make image` leaves the image.
func Archive() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "../../../dist/zabkeeper-image.tar")
}

// Config is how an image asks to be run.
type Config struct {
	User, WorkingDir      string
	Env, Entrypoint, Cmd  []string
	Volumes, ExposedPorts map[string]struct{}
	Labels                map[string]string
}

type descriptor struct {
	Digest   string
	Platform struct{ Architecture string }
}

// A document has the fields of an index, of a manifest and of an image's configuration.
type document struct {
	Manifests, Layers []descriptor
	Config            struct {
		descriptor
		Config
	}
}

// Unpack writes the root file system of one architecture into dir, which must exist. The files get
// their owners only if this process is root.
func Unpack(archive, arch, dir string) (Config, error) {
	in, err := os.Open(archive)
	if err != nil {
		return Config{}, fmt.Errorf("run `make image` first: %w", err)
	}
	defer in.Close()
	files := map[string][]byte{}
	if err := eachEntry(in, func(h *tar.Header, content []byte) error {
		name := h.Name
		if h.Typeflag == tar.TypeReg && strings.HasPrefix(name, "blobs/") {
			name = fmt.Sprintf("sha256:%x", sha256.Sum256(content)) // So a damaged blob is missing.
		}
		files[name] = content
		return nil
	}); err != nil {
		return Config{}, err
	}
	var top, index, manifest, image document
	if err := json.Unmarshal(files["index.json"], &top); err != nil || len(top.Manifests) != 1 {
		return Config{}, errors.Join(fmt.Errorf("%s does not have one index", archive), err)
	}
	if err := json.Unmarshal(files[top.Manifests[0].Digest], &index); err != nil {
		return Config{}, err
	}
	for _, m := range index.Manifests {
		if m.Platform.Architecture != arch {
			continue
		}
		err := json.Unmarshal(files[m.Digest], &manifest)
		err = errors.Join(err, json.Unmarshal(files[manifest.Config.Digest], &image))
		for _, layer := range manifest.Layers {
			err = errors.Join(err, apply(files[layer.Digest], dir))
		}
		return image.Config.Config, err
	}
	return Config{}, fmt.Errorf("%s has no image for %s", archive, arch)
}

func eachEntry(in io.Reader, do func(*tar.Header, []byte) error) error {
	for r := tar.NewReader(in); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		if err := do(header, content); err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
	}
}

func apply(layer []byte, dir string) error {
	in, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return eachEntry(in, func(h *tar.Header, content []byte) (err error) {
		name := filepath.Clean(h.Name)
		switch h.Typeflag {
		case tar.TypeSymlink:
			return root.Symlink(h.Linkname, name)
		case tar.TypeDir:
			err = root.MkdirAll(name, 0o700)
		case tar.TypeReg:
			err = root.WriteFile(name, content, 0o600)
		default:
			err = errors.New("the entry is of an unexpected type")
		}
		if err == nil && os.Geteuid() == 0 {
			err = root.Chown(name, h.Uid, h.Gid)
		}
		return errors.Join(err, root.Chmod(name, h.FileInfo().Mode()&(fs.ModePerm|fs.ModeSticky)))
	})
}
