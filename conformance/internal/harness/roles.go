package harness

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

var errNotServing = errors.New("srvr answers that the server is not currently serving requests")

// PrepareEnsemble is NewEnsemble for a test.
func PrepareEnsemble(t testing.TB, n int, cfg Config) Ensemble {
	t.Helper()
	e, err := NewEnsemble(t.TempDir(), n, cfg)
	Check(t, err)
	for _, s := range e {
		cleanUp(t, s)
	}
	return e
}

// Running reports whether the server has a process now.
func (s *Server) Running() bool { return s.Process != nil && !s.Exited() }

// Mode returns the mode that srvr reports: leader, follower, observer, standalone or read-only. It returns an error if
// the server does not serve.
func (s *Server) Mode() (string, error) {
	// Apache may never answer a four-letter word that arrives while it changes its role, so the timeout is short.
	answer, err := word(s.Addr, "srvr", 2*time.Second)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(answer) {
		if mode, ok := strings.CutPrefix(line, "Mode: "); ok {
			return strings.TrimSpace(mode), nil
		}
	}
	if strings.Contains(answer, "not currently serving") {
		return "", errNotServing
	}
	return "", fmt.Errorf("srvr answers %q", answer)
}

// Leader waits until every running member serves and exactly one of them leads, and returns the leader.
func (e Ensemble) Leader() (leader *Server, err error) {
	err = Poll(func() error {
		leader = nil
		for i, s := range e {
			if !s.Running() {
				continue
			}
			switch mode, err := s.Mode(); {
			case err != nil:
				return fmt.Errorf("server %d: %w", i+1, err)
			case mode == "leader" && leader != nil:
				return errors.New("two servers lead")
			case mode == "leader":
				leader = s
			}
		}
		if leader == nil {
			return errors.New("no server leads")
		}
		return nil
	})
	return leader, err
}

// CrashLeader kills the leader, waits until the others serve under a new one, and starts it again as the given kind.
// It returns when every member serves.
func (e Ensemble) CrashLeader(kind Kind) error {
	old, err := e.Leader()
	if err != nil {
		return err
	}
	old.Kill()
	if _, err := e.Leader(); err != nil {
		return err
	}
	return old.Start(kind)
}
