package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const module = "github.com/zabkeeper/zabkeeper"

// useProfiler makes servers start from a build that includes package profiled, until restore is called.
func (c *cluster) useProfiler() (restore func(), err error) {
	binary, err := filepath.Abs(filepath.Join(cmp.Or(c.profiles, c.home), "zabkeeper"))
	if err != nil {
		return nil, err
	}
	if !c.built {
		if err := buildProfiled(binary, c.home); err != nil {
			return nil, err
		}
		c.built = true
	}
	usual := os.Getenv(harness.BinaryVariable)
	return func() { _ = os.Setenv(harness.BinaryVariable, usual) }, os.Setenv(harness.BinaryVariable, binary)
}

// buildProfiled builds the real command with one import added through an overlay, so that everything else is as
// released.
func buildProfiled(binary, scratch string) error {
	source, err := firstLine("go", "list", "-f", "{{.Dir}}", module+"/cmd/zabkeeper")
	if err != nil {
		return err
	}
	file, overlay := filepath.Join(scratch, "import"), filepath.Join(scratch, "overlay.json")
	replace, err := json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(source, "profiled.go"): file}})
	if err := errors.Join(err, os.WriteFile(overlay, replace, 0o644),
		os.WriteFile(file, fmt.Appendf(nil, "package main\nimport _ %q\n", module+"/conformance/bench/profiled"), 0o644)); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-trimpath", "-overlay", overlay, "-o", binary, source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building with a profiler: %w\n%s", err, out)
	}
	return nil
}

func fetchProfile(s *harness.Server, name string) ([]byte, error) {
	addr, err := os.ReadFile(filepath.Join(s.Dir, "profiler.addr"))
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: harness.Patience}).Get("http://" + string(addr) + "/" + name)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// eachProfiled calls visit for the running servers that -profile covers.
func (c *cluster) eachProfiled(visit func(id int, s *harness.Server) error) (err error) {
	for i, s := range c.servers {
		if c.profiles != "" && c.kind == harness.ZabKeeper && s.Running() {
			err = errors.Join(err, visit(i+1, s))
		}
	}
	return err
}

func (c *cluster) restartProfiles() error {
	return c.eachProfiled(func(_ int, s *harness.Server) error {
		_, err := fetchProfile(s, "cpu")
		return err
	})
}

// saveProfiles writes files such as three-setData-leader2.cpu. The heap and mutex profiles count from the server's
// start.
func (c *cluster) saveProfiles(part string) error {
	return c.eachProfiled(func(id int, s *harness.Server) error {
		name := strings.TrimSuffix(strings.ReplaceAll(c.row, "/", "-")+"-"+part, "-")
		if c.size > 1 {
			name += fmt.Sprintf("-%dx", c.size)
		}
		if len(c.servers) > 1 {
			mode, err := s.Mode()
			if err != nil {
				return err
			}
			name += fmt.Sprintf("-%s%d", mode, id)
		}
		if err := os.MkdirAll(c.profiles, 0o755); err != nil {
			return err
		}
		for _, kind := range []string{"cpu", "heap", "mutex"} {
			profile, err := fetchProfile(s, kind)
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(c.profiles, name+"."+kind), profile, 0o644); err != nil {
				return err
			}
		}
		return nil
	})
}
