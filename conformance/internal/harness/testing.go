package harness

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Prepare is New for a test.
func Prepare(t testing.TB, cfg Config) *Server {
	t.Helper()
	s, err := New(t.TempDir(), cfg)
	Check(t, err)
	cleanUp(t, s)
	return s
}

// Serve is New and Start for a test.
func Serve(t testing.TB, kind Kind, cfg Config) *Server {
	t.Helper()
	s := Prepare(t, cfg)
	Check(t, s.Start(kind))
	return s
}

// ServeEnsemble is NewEnsemble and Start for a test, with one member of each kind given.
func ServeEnsemble(t testing.TB, cfg Config, kinds ...Kind) Ensemble {
	t.Helper()
	e, err := NewEnsemble(t.TempDir(), len(kinds), cfg)
	Check(t, err)
	for _, s := range e {
		cleanUp(t, s)
	}
	Check(t, e.Start(kinds...))
	return e
}

// Run starts cmd, and kills it when the test ends. Unless cmd directs its output elsewhere, Process.Log returns it.
func Run(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := spawn(cmd, filepath.Join(t.TempDir(), filepath.Base(cmd.Path)+".log"), nil)
	Check(t, err)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Log(p.tail())
		}
	})
	return p
}

// FreePort is ReservePort for a test.
func FreePort(t testing.TB) *Port {
	t.Helper()
	p, err := ReservePort()
	Check(t, err)
	t.Cleanup(p.Release)
	return p
}

func cleanUp(t testing.TB, s *Server) {
	t.Cleanup(func() {
		s.Close()
		if t.Failed() {
			for _, p := range s.runs {
				t.Log(p.tail())
			}
		}
	})
}
