package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

var errSurvived = errors.New("not caught")

// A runner runs tests on a module, with and without a mutant.
type runner struct {
	root, scratch string
	passing       map[test]bool // the tests that are known to pass without a mutant
}

// catch runs a test against the mutant, and returns the test's failure message.
func (r *runner) catch(m mutant, t test) (string, error) {
	if !r.passing[t] {
		complaint, err := r.run(t, "")
		if err != nil {
			return "", err
		}
		if complaint != "" {
			return "", fmt.Errorf("it fails without the mutant: %s", complaint)
		}
		r.passing[t] = true
	}
	overlay, err := m.writeOverlay(r.root, r.scratch)
	if err != nil {
		return "", err
	}
	complaint, err := r.run(t, overlay)
	if err == nil && complaint == "" {
		err = errSurvived
	}
	return complaint, err
}

// run runs a test. It returns the first failure message, or "" if the test passes.
func (r *runner) run(t test, overlay string) (string, error) {
	binary, tags := filepath.Join(r.scratch, "zabkeeper"), ""
	if t.process {
		tags = "conformance"
		if out, err := r.goCommand("build", "-overlay="+overlay, "-o", binary, "./cmd/zabkeeper").CombinedOutput(); err != nil {
			return "", fmt.Errorf("it does not compile: %w\n%s", err, out)
		}
	}
	cmd := r.goCommand("test", "-overlay="+overlay, "-tags="+tags, "-json", "-vet=off", "-count=1", "-timeout=5m",
		"-run=^"+t.name+"$", "./"+t.dir)
	if t.flag != "" {
		cmd.Args = append(cmd.Args, "-args", t.flag)
	}
	cmd.Env, cmd.Stderr = append(os.Environ(), harness.BinaryVariable+"="+binary), os.Stderr
	events, err := cmd.Output()
	if len(events) == 0 {
		return "", fmt.Errorf("go test reported nothing: %w", err)
	}
	return verdict(events, t)
}

func (r *runner) goCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir = r.root
	return cmd
}

// verdict decides from what the test itself reported. The exit status of go test would not do: it
// is also 1 for a broken build or a timeout, and it is 0 for a test that does not exist.
func verdict(events []byte, t test) (complaint string, err error) {
	var output strings.Builder
	said := map[string]string{} // the first line of each test and subtest
	for d := json.NewDecoder(bytes.NewReader(events)); d.More(); {
		var e struct{ Action, Test, Output string }
		if err := d.Decode(&e); err != nil {
			return "", err
		}
		output.WriteString(e.Output)
		switch {
		case e.Action == "build-fail":
			return "", fmt.Errorf("it does not compile:\n%s", &output)
		case strings.HasPrefix(e.Output, "panic: test timed out"):
			return "", errors.New("it timed out")
		case strings.HasPrefix(e.Output, " "), strings.HasPrefix(e.Output, "panic: "):
			if strings.Contains(e.Output, t.says) {
				said[e.Test] = cmp.Or(said[e.Test], strings.TrimSpace(e.Output))
			}
		case e.Action == "pass" && e.Test == t.name:
			return "", nil
		case e.Action == "fail" && e.Test != "" && t.says != "" && said[e.Test] == "":
			return "", fmt.Errorf("it fails without saying %q:\n%s", t.says, &output)
		case e.Action == "fail" && e.Test != "":
			return cmp.Or(said[e.Test], "it fails"), nil
		}
	}
	return "", fmt.Errorf("it neither passed nor failed:\n%s", &output)
}
