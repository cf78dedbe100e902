//go:build apps

package image

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/imagetest"
)

const repository = "../.."

// built is the image, for both architectures, that all tests share. None of them changes it.
var built struct {
	archive string
	root    string // the file system for this machine's architecture
	imagetest.Config
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "image")
	if err != nil {
		log.Fatal(err)
	}
	status := 1
	if err := prepare(dir); err != nil {
		log.Print(err)
	} else {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

func prepare(dir string) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("these tests need root, to run the image as several users")
	}
	for program, pkg := range map[string]string{
		"bwrap": "bubblewrap", "ip": "iproute2", "skopeo": "skopeo", "docker-registry": "docker-registry",
		"qemu-aarch64-static": "qemu-user-static",
	} {
		if _, err := harness.Debian(program, pkg); err != nil {
			return err
		}
	}
	built.archive, built.root = filepath.Join(dir, "image.tar"), filepath.Join(dir, "root")
	if out, err := exec.Command("make", "-C", repository, "image", "IMAGE_ARCHS=amd64 arm64", "IMAGE_ARCHIVE="+built.archive).CombinedOutput(); err != nil {
		return fmt.Errorf("make image: %w\n%s", err, out)
	}
	if err := errors.Join(os.Mkdir(built.root, 0o755), os.Chmod(built.root, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	built.Config, err = imagetest.Unpack(built.archive, runtime.GOARCH, built.root)
	return err
}

// openDir returns a new directory that every user can reach.
func openDir(t *testing.T) string {
	dir := t.TempDir()
	harness.Check(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755)))
	return dir
}

type outcome struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, argv ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := harness.RunTied(cmd); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// differs returns an error unless the status is the one given, and the pattern matches the whole standard output.
func (o outcome) differs(status int, pattern string) error {
	if o.status != status || !regexp.MustCompile(`(?s)\A(?:`+pattern+`)\z`).MatchString(o.stdout) {
		return fmt.Errorf("want status %d and %q, got %d and\n%s\n%s", status, pattern, o.status, o.stdout, o.stderr)
	}
	return nil
}

func (o outcome) expect(t *testing.T, status int, pattern string) outcome {
	t.Helper()
	if err := o.differs(status, pattern); err != nil {
		t.Fatal(err)
	}
	return o
}
