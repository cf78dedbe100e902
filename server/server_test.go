package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/config"
)

func TestWithoutAClientPortNothingIsOpened(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "zoo.cfg")
	if err := os.WriteFile(file, []byte("admin.enableServer=false\ndataDir="+dir), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load([]string{file}, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	s, err := Start(c, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	if s.Addr() != "" {
		t.Errorf("it listens on %s", s.Addr())
	}
	if err := s.Stop(); err != nil {
		t.Error(err)
	}
}
