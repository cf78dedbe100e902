package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A source is the work tree that an image is built from.
type source struct {
	root, version string
	revision      string    // ends in -dirty if the work tree differs from the commit
	time          time.Time // the commit's, or SOURCE_DATE_EPOCH; every file gets it
}

func readSource(root string) (source, error) {
	// The version is read from the code, because this machine may not be able to run any of the image's programs.
	code, err := os.ReadFile(filepath.Join(root, "server/internal/admin/process.go"))
	if err != nil {
		return source{}, err
	}
	version := regexp.MustCompile(`const Version = ".*-zabkeeper-(.+)"`).FindSubmatch(code)
	if version == nil {
		return source{}, errors.New("server/internal/admin/process.go no longer has the constant Version")
	}
	commit, err := output(root, nil, "git", "log", "-1", "--no-show-signature", "--format=%H %ct")
	if err != nil {
		return source{}, err
	}
	revision, committed, _ := strings.Cut(commit, " ")
	changes, err := output(root, nil, "git", "status", "--porcelain", "--untracked-files=no")
	if err != nil {
		return source{}, err
	}
	if changes != "" {
		revision += "-dirty"
	}
	seconds, err := strconv.ParseInt(cmp.Or(os.Getenv("SOURCE_DATE_EPOCH"), committed), 10, 64)
	if err != nil {
		return source{}, fmt.Errorf("SOURCE_DATE_EPOCH: %w", err)
	}
	return source{root, string(version[1]), revision, time.Unix(seconds, 0).UTC()}, nil
}

func output(dir string, env []string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}

// compile returns a program for Linux, and the licences of all that is in it.
func compile(module, pkg, arch string) (program, licenses []byte, err error) {
	work, err := os.MkdirTemp("", "zabkeeper-image")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(work)
	// The user's own settings of these would change the bytes, or the processors that can run them.
	env := []string{
		"GOOS=linux", "GOARCH=" + arch, "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0", "GOWORK=off",
		"GOFLAGS=-trimpath -buildvcs=false -mod=readonly",
	}
	path := filepath.Join(work, "program")
	if _, err := output(module, env, "go", "build", "-ldflags=-s -w -buildid=", "-o", path, pkg); err != nil {
		return nil, nil, err
	}
	if program, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	licenses, err = licensesOf(module, pkg, env)
	return program, licenses, err
}

var licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// licensesOf joins the licences of Go and of each module that a package needs, and fails if one has none.
func licensesOf(module, pkg string, env []string) ([]byte, error) {
	listed, err := output(module, env, "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}} {{.Dir}}{{else}}Go {{.Root}}{{end}}", pkg)
	if err != nil {
		return nil, err
	}
	var all bytes.Buffer
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n"))) {
		name, dir, _ := strings.Cut(line, " ")
		fmt.Fprintf(&all, "\n======== %s\n\n", name)
		before := all.Len()
		// Homebrew keeps Go's licence above GOROOT, and this module's is in the repository's root.
		for _, up := range []string{".", "..", "../.."} {
			entries, err := os.ReadDir(filepath.Join(dir, up))
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				if !entry.IsDir() && licenseFile.MatchString(entry.Name()) {
					text, err := os.ReadFile(filepath.Join(dir, up, entry.Name()))
					if err != nil {
						return nil, err
					}
					all.Write(text)
				}
			}
			if all.Len() > before {
				break
			}
		}
		if all.Len() == before {
			return nil, fmt.Errorf("%s has no licence in %s", name, dir)
		}
	}
	return all.Bytes(), nil
}
