//go:build conformance

package pod

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestPasswordsAreTakenUpWithoutARestart(t *testing.T) {
	s := newSet(t, 2)
	s.mount("users", map[string]string{"alice": `old "${word}`})
	s.mount("peer", map[string]string{"password": "old between servers"})
	s.flags = []string{"--sasl-users-dir=" + s.path("users"), "--peer-password-file=" + s.path("peer/password")}
	s.settings = []string{
		"sessionRequireClientSASLAuth=true", "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"quorum.auth.enableSasl=true", "quorum.auth.learnerRequireSasl=true", "quorum.auth.serverRequireSasl=true",
	}
	s.up(1, 2)
	admitted := func(auth string, command ...string) bool {
		_, err := s.run(auth, append(command, "--server="+s.addr(1))...)
		return err == nil
	}
	harness.Equal(t, "alice is let in", admitted(`sasl:alice:old "${word}`, "ls", "/"), true)
	harness.Equal(t, "a stranger is let in", admitted("", "ls", "/"), false)

	s.mount("users", map[string]string{"alice": "new word"})
	s.mount("admin", map[string]string{"password": "second secret"})
	s.mount("peer", map[string]string{"password": "new between servers"})
	s.awaitLog(1, "the JAAS section for other servers")
	harness.Await(t, "the new passwords", func() bool { return admitted("sasl:alice:new word\ndigest:super:second secret", "reload") })
	harness.Equal(t, "the old password is taken", admitted(`sasl:alice:old "${word}`, "ls", "/"), false)
	harness.Equal(t, "the old administrator is obeyed", admitted("sasl:alice:new word\ndigest:super:first ${secret}", "reload"), false)
	harness.Equal(t, "a password's file is read", admitted("sasl-file:alice:"+s.path("users/alice"), "ls", "/"), true)
	s.size(3, 0)
	s.up(3)

	written := s.pods[1].Log()
	harness.WantNotIn(t, written, "only after a restart")
	harness.Check(t, filepath.WalkDir(s.volume(1), func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() && !strings.HasSuffix(name, ".tmp") {
			written += harness.ReadFile(t, name)
		}
		return err
	}))
	harness.WantNotIn(t, written, "${word}", "new word", "${secret}", "second secret", "between servers\"")
}

func TestOnlyTLSFromASecretThatIsRenewed(t *testing.T) {
	s := newSet(t, 2)
	ca, secure := certtest.SelfSigned(t, "ca"), harness.FreePort(t).Number
	issue := func(name string) *certtest.Cert {
		cert := ca.Issue(t, name, "127.0.0.1", s.host(1), s.host(2), s.host(3))
		files := map[string]string{"ca.crt": harness.ReadFile(t, ca.TrustStore)}
		for block, rest := pem.Decode([]byte(harness.ReadFile(t, cert.KeyStore))); block != nil; block, rest = pem.Decode(rest) {
			files[map[bool]string{true: "tls.crt", false: "tls.key"}[block.Type == "CERTIFICATE"]] += string(pem.EncodeToMemory(block))
		}
		s.mount("tls", files)
		return cert
	}
	first := issue("first")
	s.flags = []string{"--tls-only"}
	s.settings = []string{fmt.Sprint("secureClientPort=", secure), "secureClientPortAddress=HOST", "client.certReload=true", "sslQuorum=true", "sslQuorumReloadCertFiles=true"}
	for _, prefix := range []string{"ssl.", "ssl.quorum."} {
		s.settings = append(s.settings, prefix+"keyStore.location="+s.path("tls/tls.crt"), prefix+"trustStore.location="+s.path("tls/ca.crt"))
	}
	s.up(1, 2)
	issue("second")
	s.size(3, 0)
	s.up(3)
	for id := range s.pods {
		conn, err := tls.Dial("tcp", fmt.Sprintf("%s:%d", s.host(id), secure), ca.Client(first))
		harness.Check(t, err)
		harness.Equal(t, "the certificate", conn.ConnectionState().PeerCertificates[0].Subject.CommonName, "second")
		conn.Close()
		if plain, err := net.Dial("tcp", s.addr(id)); err == nil {
			plain.Close()
			t.Errorf("pod %d has opened its plain port", id)
		}
	}
}
