package kube

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// ImageName is what the chart asks for without values. The nodes take the name from the archive, so the two must agree.
var ImageName = "zabkeeper:" + appVersion()

func appVersion() string {
	chart, err := os.ReadFile(filepath.Join(Root(), "configs/chart/Chart.yaml"))
	if err != nil {
		panic(err)
	}
	return string(regexp.MustCompile(`(?m)^appVersion: (.+)`).FindSubmatch(chart)[1])
}

// machineDir is where every container has the machine's programs, read-only. Only an Image links to them.
const machineDir = "/.machine"

// An Image takes the place of one that cannot be pulled. Beside its own files it has the programs of this machine, such
// as bash and java.
type Image struct {
	Files                map[string]string // from a path to the text of an executable file
	Copy                 map[string]string // from a path to the file or directory of this machine that is copied there
	Dirs                 []string          // directories in which any user may write
	Entrypoint, Cmd, Env []string
	User, WorkingDir     string
}

// machinePaths returns what an Image shares with this machine. Debian keeps a part of Java in /etc.
func machinePaths() (paths []string) {
	for _, pattern := range []string{"/usr/*bin", "/usr/lib*", "/usr/share", "/etc/alternatives", "/etc/java*", "/etc/ld.so.cache"} {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	return paths
}

// writeBaseSpec writes what each container's OCI spec begins with: containerd's default, and the mounts in machineDir.
func writeBaseSpec() error {
	text, err := run("/", nil, "", "ctr", "oci", "spec")
	if err != nil {
		return err
	}
	var spec object
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return err
	}
	delete(spec["process"].(object), "rlimits") // Kubernetes has none, but containerd would take them from a base spec.
	for _, p := range machinePaths() {
		spec["mounts"] = append(spec["mounts"].([]any), object{"destination": machineDir + p, "source": p, "type": "bind", "options": []string{"bind", "ro"}})
	}
	content, err := json.Marshal(spec)
	return errors.Join(err, os.WriteFile("/run/container.json", content, 0o644))
}

// entry is a file in a tar archive. The content of a link is its target.
type entry struct {
	mode    fs.FileMode
	content string
}

func archive(entries map[string]entry) string {
	for name := range maps.Clone(entries) {
		for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
			if _, has := entries[dir]; !has {
				entries[dir] = entry{mode: fs.ModeDir | 0o755}
			}
		}
	}
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		header := &tar.Header{Name: name[1:], Mode: int64(e.mode.Perm()), Size: int64(len(e.content))}
		switch e.mode.Type() {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			header.Typeflag, header.Linkname, header.Size, e.content = tar.TypeSymlink, e.content, 0, ""
		}
		// A write to memory does not fail.
		_ = w.WriteHeader(header)
		_, _ = w.Write([]byte(e.content))
	}
	_ = w.Close()
	return buffer.String()
}

func (i Image) entries() (map[string]entry, error) {
	entries := map[string]entry{"/tmp": {mode: fs.ModeDir | 0o777}}
	for _, p := range machinePaths() {
		entries[p] = entry{fs.ModeSymlink | 0o777, machineDir + p}
	}
	for _, p := range []string{"/bin", "/sbin", "/lib", "/lib64"} {
		entries[p] = entry{fs.ModeSymlink | 0o777, "/usr" + p}
	}
	for _, dir := range i.Dirs {
		entries[dir] = entry{mode: fs.ModeDir | 0o777}
	}
	for name, text := range i.Files {
		entries[name] = entry{0o755, text}
	}
	for to, from := range i.Copy {
		from, err := filepath.EvalSymlinks(from)
		if err != nil {
			return nil, err
		}
		err = filepath.WalkDir(from, func(file string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			content, err := os.ReadFile(file)
			entries[to+strings.TrimPrefix(file, from)] = entry{0o755, string(content)}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// load gives the image to every node, in the format of `docker save`.
func (i Image) load(name string) error {
	entries, err := i.entries()
	if err != nil {
		return err
	}
	layer := archive(entries)
	config, configErr := json.Marshal(object{
		"architecture": runtime.GOARCH, "os": "linux",
		"rootfs": object{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(layer)))}},
		"config": object{
			"Entrypoint": i.Entrypoint, "Cmd": i.Cmd, "User": i.User, "WorkingDir": i.WorkingDir,
			"Env": append([]string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}, i.Env...),
		},
	})
	manifest, manifestErr := json.Marshal([]object{{"Config": "config.json", "RepoTags": []string{name}, "Layers": []string{"layer.tar"}}})
	if err := errors.Join(configErr, manifestErr); err != nil {
		return err
	}
	return importOnNodes(archive(map[string]entry{
		"/manifest.json": {0o644, string(manifest)}, "/config.json": {0o644, string(config)}, "/layer.tar": {0o644, layer},
	}))
}

func loadPause() error {
	if _, err := run(Root(), []string{"CGO_ENABLED=0"}, "", "go", "build", "-buildvcs=false", "-o", "/run/pause", "./conformance/internal/kube/pause"); err != nil {
		return err
	}
	return Image{Copy: map[string]string{"/pause": "/run/pause"}, Entrypoint: []string{"/pause"}}.load("pause:test")
}

func importImage(file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return importOnNodes(string(content))
}

func importOnNodes(archive string) error {
	var imports errgroup.Group
	for node := range Nodes {
		imports.Go(func() error {
			socket := fmt.Sprintf("/run/node-%d/run/containerd/containerd.sock", node)
			ctr := []string{"ctr", "--address", socket, "--connect-timeout", "5m", "--namespace", "k8s.io", "images", "import", "-"}
			_, err := run("/", nil, archive, ctr...)
			return err
		})
	}
	return imports.Wait()
}
