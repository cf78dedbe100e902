//go:build conformance

package security

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestSIGHUPReloadsTheCertificates(t *testing.T) {
	t.Parallel()
	keyStore := write(t, "key.pem", harness.ReadFile(t, pki(t, "server.plain.pem")))
	s, addr := serveTLS(t, harness.ZabKeeper, "server.plain.pem", "ca.pem", "ssl.keyStore.location="+keyStore)
	for _, step := range [][2]string{{"renewed.plain.pem", "reloaded the certificates"}, {"server.key", "the old ones stay in use"}} {
		harness.Check(t, os.WriteFile(keyStore, []byte(harness.ReadFile(t, pki(t, step[0]))), 0o600))
		harness.Check(t, syscall.Kill(s.Pid(), syscall.SIGHUP))
		harness.Await(t, step[1], func() bool { return strings.Contains(s.Log(), step[1]) })
		_, state, err := overTLS(addr, as(t, "alice"))
		harness.Check(t, err)
		harness.Equal(t, "the server's name", state.PeerCertificates[0].Subject.CommonName, "renewed")
	}
}

func TestAReloadFollowsAKeyStoreToItsNewPlace(t *testing.T) {
	t.Parallel()
	s, addr := serveTLS(t, harness.ZabKeeper, "server.plain.pem", "ca.pem")
	moved := harness.ReadFile(t, s.ConfigFile) + "\nssl.keyStore.location=" + pki(t, "renewed.plain.pem") + "\n"
	harness.Check(t, os.WriteFile(s.ConfigFile, []byte(moved), 0o600))
	for reloads := 1; reloads <= 2; reloads++ { // The second finds no setting changed, and must not go back.
		harness.Check(t, syscall.Kill(s.Pid(), syscall.SIGHUP))
		harness.Await(t, "the reload", func() bool { return strings.Count(s.Log(), "reloaded the certificates") == reloads })
		_, state, err := overTLS(addr, as(t, "alice"))
		harness.Check(t, err)
		harness.Equal(t, "the server's name", state.PeerCertificates[0].Subject.CommonName, "renewed")
	}
	harness.WantNotIn(t, s.Log(), "only after a restart")
}
