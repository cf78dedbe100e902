//go:build conformance

package harness

import (
	"strings"
	"testing"
)

func TestEachApacheVersionStartsOnTheSameDirectory(t *testing.T) {
	t.Parallel()
	s := Prepare(t, Config{})
	for kind, version := range map[Kind]string{Apache38: "version: 3.8.", Apache39: "version: 3.9.5-"} {
		Check(t, s.Start(kind))
		answer, err := s.Word("srvr")
		Check(t, err)
		if !strings.Contains(answer, version) {
			t.Errorf("%s answers %q, want %q in it", kind, answer, version)
		}
		status, err := s.Stop()
		Check(t, err)
		if status != 143 {
			t.Errorf("%s stops with status %d, want 143", kind, status)
		}
	}
}

func TestMixedEnsembleForms(t *testing.T) {
	t.Parallel()
	for _, s := range ServeEnsemble(t, Config{}, Apache39, Apache38) {
		voters, err := s.Monitor("quorum_size")
		Check(t, err)
		if voters != 2 {
			t.Errorf("%s has %v voters, want 2", s.Addr, voters)
		}
	}
}
