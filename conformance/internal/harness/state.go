package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// AwaitMode waits until srvr reports the given mode. If want is empty, it waits until the server says that it does
// not serve.
func AwaitMode(t testing.TB, s *Server, want string) {
	t.Helper()
	Check(t, Poll(func() error {
		mode, err := s.Mode()
		if mode == want && (err == nil || errors.Is(err, errNotServing)) {
			return nil
		}
		return errors.Join(fmt.Errorf("the mode of %s is %q, want %q", s.Addr, mode, want), err)
	}))
}

// WantNoDigestMismatch ends the test if the server's running process has found its tree to differ from the digest in
// a txn or a snapshot.
func WantNoDigestMismatch(t testing.TB, s *Server) {
	t.Helper()
	count, err := s.Monitor("digest_mismatches_count")
	Check(t, err)
	Equal(t, "digest_mismatches_count of "+s.Addr, count, 0)
}

// Wipe kills the servers and deletes their logs and snapshots. Their settings, ports and myid stay.
func Wipe(t testing.TB, servers ...*Server) {
	t.Helper()
	for _, s := range servers {
		s.Kill()
		Check(t, os.RemoveAll(filepath.Join(s.DataDir, "version-2")))
	}
}

// Glob returns the files that match the pattern whose elements are given.
func Glob(t testing.TB, elem ...string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(elem...))
	Check(t, err)
	return names
}
