package harness

import (
	"regexp"
	"testing"
)

// ExitStatus is p.Wait for a test.
func ExitStatus(t testing.TB, p *Process) int {
	t.Helper()
	status, err := p.Wait()
	Check(t, err)
	return status
}

// WantExit waits for the server to end by itself. The test fails unless ok accepts the exit status and every pattern
// matches the server's log.
func WantExit(t testing.TB, s *Server, ok func(status int) bool, patterns ...string) {
	t.Helper()
	if status := ExitStatus(t, s.Process); !ok(status) {
		t.Errorf("wrong status %d", status)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(s.Log()) {
			t.Errorf("the log has no match for %s", pattern)
		}
	}
}

// Status is the argument of WantExit that accepts exactly the given exit status.
func Status(want int) func(int) bool { return func(status int) bool { return status == want } }
