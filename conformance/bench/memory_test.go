package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A plain directory stands in for the cgroup, which takes privileges to make.
func TestCgroupGetsTheLimitAndTheProcess(t *testing.T) {
	for _, limitFile := range []string{"memory.max", "memory.limit_in_bytes"} {
		dir := t.TempDir()
		if limitCgroup(dir, 4096) == nil {
			t.Error("a directory without the memory controller passes")
		}
		harness.Check(t, os.WriteFile(filepath.Join(dir, limitFile), nil, 0o644))
		harness.Check(t, limitCgroup(dir, 4096))
		argv := append(joining(dir), "sh", "-c", "echo $$")
		pid, err := exec.Command(argv[0], argv[1:]...).Output()
		harness.Check(t, err)
		for file, want := range map[string]string{limitFile: "4096", "cgroup.procs": string(pid)} {
			if got, err := os.ReadFile(filepath.Join(dir, file)); err != nil || string(got) != want {
				t.Errorf("%s holds %q, not %q; error %v", file, got, want, err)
			}
		}
	}
}
