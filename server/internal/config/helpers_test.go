package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/zabkeeper/zabkeeper/server/internal/gss"
	"github.com/zabkeeper/zabkeeper/server/internal/precedence"
)

// The properties library parses on a goroutine, which bad text must not strand.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	minimal = "dataDir=data\nclientPort=2181\n"
	limits  = "initLimit=10\nsyncLimit=5\n"
	three   = "server.1=a:2888:3888\nserver.2=b:2888:3888\nserver.3=c:2888:3888\n"
)

// files maps paths to contents.
type files map[string]string

// enter makes a new working directory that holds f.
func (f files) enter(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	f.write(t)
	return dir
}

func (f files) write(t *testing.T) {
	t.Helper()
	for name, text := range f {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noEnv(string) string { return "" }

func load(t *testing.T) *Config {
	t.Helper()
	c, err := Load([]string{"zoo.cfg"}, noEnv)
	must(t, err)
	return c
}

func parse(t *testing.T, text string, flags ...string) *Config {
	t.Helper()
	c, err := parseText("zoo.cfg", []byte(text), flags)
	if err != nil {
		t.Fatalf("%q %q: %v", text, flags, err)
	}
	return c
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

// reader has the libraries that package server/config gives it, but a fixed amount of memory.
var reader = NewReader(precedence.Resolve, func() uint64 { return 1 << 30 }, gss.Library{})

func Load(args []string, getenv func(string) string) (*Config, error) {
	return reader.Load(args, getenv)
}

func Locate(file string) (Location, error) { return reader.Locate(file, noEnv) }

func Review(file string, flags []string, getenv func(string) string) (*Config, []Finding) {
	c, findings, _ := reader.Review(append(slices.Clip(flags), file), getenv)
	return c, findings
}

// parseText is Load for a zoo.cfg whose text is in memory. It leaves out of the Config what is
// only for showing, so that two ways to write the same settings give equal results.
func parseText(name string, text []byte, flags []string) (*Config, error) {
	l := reader.newLoader()
	if err := cmp.Or(l.read(flags, noEnv), l.takeZooCfg(name, text)); err != nil {
		return nil, err
	}
	c, err := l.finish()
	if err == nil {
		c.Text, c.Properties = "", nil
	}
	return c, err
}
