package harness

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Fetched returns the directory into which make has fetched the dependencies of conformance/<name>, for a name such as
// "apps/kafka".
func Fetched(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(".cache", name)
	stamp, err := projectFile(filepath.Join(dir, "fetched"), "make "+filepath.Join(dir, "fetched"))
	Check(t, err)
	return filepath.Dir(stamp)
}

// JavaWith compiles the given sources. It returns the command line of a JVM whose class path has their classes and the
// jars that were fetched for name.
func JavaWith(t testing.TB, name string, sources ...string) []string {
	t.Helper()
	classes := t.TempDir()
	argv, err := java(classes+":"+filepath.Join(Fetched(t, name), "*"), nil)
	Check(t, err)
	javac := exec.Command(argv[0], argv[1:]...)
	javac.Args = append(javac.Args, "com.sun.tools.javac.Main", "-proc:none", "-Xlint:all,-classfile,-path", "-Werror", "-d", classes)
	javac.Args = append(javac.Args, sources...)
	if output, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("javac (on Debian it comes with default-jdk-headless): %v\n%s", err, output)
	}
	return argv
}
