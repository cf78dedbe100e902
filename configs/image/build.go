package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// build writes an OCI archive with one index, which has an image for each architecture.
func build(root, archive string, archs []string) error {
	s, err := readSource(root)
	if err != nil {
		return err
	}
	index := mutate.Annotations(empty.Index, labels(s)).(v1.ImageIndex)
	for _, arch := range slices.Compact(slices.Sorted(slices.Values(archs))) {
		image, err := assemble(s, arch)
		if err != nil {
			return err
		}
		platform := &v1.Platform{OS: "linux", Architecture: arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	if err := writeArchive(archive, s, index); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s has zabkeeper:%s@%s\n", archive, s.version, digest)
	}
	return err
}

func assemble(s source, arch string) (v1.Image, error) {
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Created: v1.Time{Time: s.time}, Config: settings(s), RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	for _, list := range []func(source, string) ([]file, error){baseFiles, productFiles} {
		files, err := list(s, arch)
		if err != nil {
			return nil, err
		}
		packed, err := pack(files, s.time)
		if err != nil {
			return nil, err
		}
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching, tarball.WithCompressionLevel(6))
		if err != nil {
			return nil, err
		}
		history := v1.History{Created: v1.Time{Time: s.time}, CreatedBy: "make image"}
		if image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: history}); err != nil {
			return nil, err
		}
	}
	return image, nil
}

func writeArchive(archive string, s source, index v1.ImageIndex) error {
	if err := os.MkdirAll(filepath.Dir(archive), 0o777); err != nil {
		return err
	}
	// The work is done beside the archive, so that a rename can replace it as a whole.
	work, err := os.MkdirTemp(filepath.Dir(archive), ".image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	dir, err := layout.Write(work, empty.Index)
	if err != nil {
		return err
	}
	// A runtime expands the short name that a pod asks for, but not the one in an archive.
	expanded, err := reference.ParseNormalizedNamed("zabkeeper:" + s.version)
	if err != nil {
		return err
	}
	// containerd and Docker take the image's name from the first annotation, and Podman from the second.
	name := expanded.String()
	names := map[string]string{"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}
	if err := dir.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	files, err := dockerManifest(index, name)
	if err != nil {
		return err
	}
	err = fs.WalkDir(os.DirFS(work), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(work, name))
		files = append(files, regular(name, 0o644, content))
		return err
	})
	if err != nil {
		return err
	}
	packed, err := pack(files, s.time)
	if err != nil {
		return err
	}
	whole := filepath.Join(work, "archive")
	if err := os.WriteFile(whole, packed, 0o666); err != nil {
		return err
	}
	return os.Rename(whole, archive)
}

// dockerManifest returns the file by which a Docker without containerd's image store loads an
// archive. That format has no index, so there is no such file for several architectures.
func dockerManifest(index v1.ImageIndex, name string) ([]file, error) {
	all, err := index.IndexManifest()
	if err != nil || len(all.Manifests) != 1 {
		return nil, err
	}
	image, err := index.Image(all.Manifests[0].Digest)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	path := func(blob v1.Descriptor) string { return "blobs/sha256/" + blob.Digest.Hex }
	entry := tarball.Descriptor{Config: path(manifest.Config), RepoTags: []string{name}}
	for _, layer := range manifest.Layers {
		entry.Layers = append(entry.Layers, path(layer))
	}
	text, err := json.Marshal(tarball.Manifest{entry})
	return []file{regular("manifest.json", 0o644, text)}, err
}
