package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Kind is an implementation of the server.
type Kind string

// The kinds of server.
const (
	ZabKeeper Kind = "ZabKeeper" // the binary that `make build` leaves in bin/
	Release   Kind = "Release"   // the last release of ZabKeeper, which `make tools` builds
	Apache39  Kind = "Apache39"  // from Maven
	Apache38  Kind = "Apache38"  // from Debian
)

// BinaryVariable is the environment variable that gives the absolute path of another ZabKeeper to test.
const BinaryVariable = "CONFORMANCE_BINARY"

// Binary returns the path of the ZabKeeper under test.
func Binary() (string, error) {
	if binary := os.Getenv(BinaryVariable); binary != "" {
		return binary, nil
	}
	return projectFile("bin/zabkeeper", "make build")
}

// quickJVM trades peak speed for a short start, which is most of a test's time.
func quickJVM() []string {
	return []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx512m"}
}

// serverCommand returns the part of a server's command line that comes before its -D flags.
func serverCommand(kind Kind, jvm []string) ([]string, error) {
	switch kind {
	case ZabKeeper:
		binary, err := Binary()
		return []string{binary, "serve"}, err
	case Release:
		binary, err := projectFile(".cache/release/zabkeeper", "make tools")
		return []string{binary, "serve"}, err
	case Apache39:
		return javaWithJars("", jvm)
	case Apache38:
		jar, err := Debian("/usr/share/java/zookeeper.jar", "zookeeper")
		if err != nil {
			return nil, err
		}
		logger, err := Debian("/usr/share/java/slf4j-simple.jar", "libslf4j-java")
		if err != nil {
			return nil, err
		}
		const codec = "/usr/share/java/netty-codec.jar" // TLS needs it, and the jar's manifest leaves it out.
		return java(jar+":"+logger+":"+codec, jvm)
	}
	return nil, fmt.Errorf("unknown kind of server %q", kind)
}

// Java returns the command line of a JVM that has Apache ZooKeeper 3.9 and Curator on its class path. If classes is not
// empty, that directory comes first on the class path.
func Java(classes string, args ...string) ([]string, error) {
	argv, err := javaWithJars(classes, nil)
	return append(argv, args...), err
}

// Python is the command line of an interpreter that has kazoo.
func Python(args ...string) ([]string, error) {
	python, err := projectFile(".cache/venv/bin/python", "make tools")
	return append([]string{python}, args...), err
}

// Debian finds a program by name, or a file by absolute path, or says which package to install.
func Debian(name, pkg string) (path string, err error) {
	if filepath.IsAbs(name) {
		path = name
		_, err = os.Stat(name)
	} else {
		path, err = exec.LookPath(name)
	}
	if err != nil {
		return "", fmt.Errorf("%w: install it (on Debian, apt-get install %s)", err, pkg)
	}
	return path, nil
}

func javaWithJars(classes string, jvm []string) ([]string, error) {
	stamp, err := projectFile(".cache/jars/fetched", "make tools")
	if err != nil {
		return nil, err
	}
	return java(strings.TrimPrefix(classes+":"+filepath.Join(filepath.Dir(stamp), "*"), ":"), jvm)
}

func java(classPath string, jvm []string) ([]string, error) {
	path, err := Debian("java", "default-jdk-headless")
	if jvm == nil {
		jvm = quickJVM()
	}
	return slices.Concat([]string{path, "-cp", classPath}, jvm), err
}

// projectFile finds a file that a make target leaves in the repository around the working directory.
func projectFile(name, madeBy string) (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("no go.mod here or above: run this inside the repository")
		}
		dir = filepath.Dir(dir)
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%w: run `%s`", err, madeBy)
	}
	return path, nil
}
