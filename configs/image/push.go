package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// push copies the archive's index to a registry, with the credentials that `docker login` has
// stored. The tag is the image's version unless target has one.
func push(archive, target string) error {
	// Docker's tools would send a name without a registry to Docker Hub, which the user may not mean.
	if host, _, found := strings.Cut(target, "/"); !found || !strings.ContainsAny(host, ".:") && host != "localhost" {
		return fmt.Errorf("%q names no registry: give a name such as IMAGE=registry.example.com/zabkeeper", target)
	}
	work, err := os.MkdirTemp("", "zabkeeper-image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	index, err := readArchive(archive, work)
	if err != nil {
		return fmt.Errorf("reading %s: %w", archive, err)
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return err
	}
	tag, err := name.NewTag(target, name.WithDefaultTag(manifest.Annotations[versionLabel]))
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("Pushed %s@%s\n", tag.Name(), digest)
	}
	return err
}

// readArchive returns the archive's index, whose blobs it keeps in the directory work.
func readArchive(archive, work string) (v1.ImageIndex, error) {
	if err := extract(archive, work); err != nil {
		return nil, err
	}
	top, err := layout.ImageIndexFromPath(work)
	if err != nil {
		return nil, err
	}
	manifest, err := top.IndexManifest()
	if err != nil {
		return nil, err
	}
	if len(manifest.Manifests) != 1 {
		return nil, errors.New("it is not an archive of `make image`")
	}
	return top.ImageIndex(manifest.Manifests[0].Digest)
}

func extract(archive, dir string) error {
	in, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer in.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for r := tar.NewReader(in); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if header.Typeflag != tar.TypeReg {
			continue
		}
		content, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		if err := errors.Join(root.MkdirAll(path.Dir(header.Name), 0o700), root.WriteFile(header.Name, content, 0o600)); err != nil {
			return err
		}
	}
}
