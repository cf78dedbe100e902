//go:build conformance

package security

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

const realm = "EXAMPLE.TEST"

// A kdc is MIT's Kerberos KDC, running on loopback.
type kdc struct {
	t    *testing.T
	dir  string
	conf string
}

// startKDC starts a KDC, and writes a keytab for each principal.
func startKDC(t *testing.T, principals ...string) *kdc {
	t.Helper()
	server, err := harness.Debian("/usr/sbin/krb5kdc", "krb5-kdc")
	harness.Check(t, err)
	port, k := harness.FreePort(t), &kdc{t: t, dir: t.TempDir()}
	k.conf = write(t, "krb5.conf", fmt.Sprintf(`[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
[realms]
  %[1]s = {
    kdc = %[2]s
    kdc_listen = 127.0.0.1:0
    kdc_tcp_listen = %[2]s
    database_name = %[3]s/principals
    key_stash_file = %[3]s/stash
  }
[logging]
  kdc = STDERR
`, realm, port.Addr(), k.dir))
	k.run("/usr/sbin/kdb5_util", "create", "-s", "-P", password)
	for _, principal := range principals {
		k.admin("addprinc", "-randkey", "+requires_preauth", principal)
		k.admin("ktadd", "-k", k.keyTab(principal), principal)
	}
	cmd := exec.Command(server, "-n")
	cmd.Env = append(os.Environ(), k.env()...)
	harness.Run(t, cmd)
	harness.Check(t, harness.Poll(func() error {
		conn, err := net.Dial("tcp", port.Addr())
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	return k
}

func (k *kdc) env() []string {
	return []string{"KRB5_CONFIG=" + k.conf, "KRB5_KDC_PROFILE=" + k.conf, "KRB5CCNAME=MEMORY:", "KRB5RCACHETYPE=none"}
}

func (k *kdc) run(argv ...string) {
	k.t.Helper()
	_, err := run(k.dir, k.env(), argv...)
	harness.Check(k.t, err)
}

func (k *kdc) admin(args ...string) {
	k.t.Helper()
	program, err := harness.Debian("/usr/sbin/kadmin.local", "krb5-admin-server")
	harness.Check(k.t, err)
	k.run(append([]string{program}, args...)...)
}

func (k *kdc) keyTab(principal string) string {
	return filepath.Join(k.dir, strings.ReplaceAll(principal, "/", "_")+".keytab")
}

// section is a section of a JAAS file.
func (k *kdc) section(name, principal string) string {
	return fmt.Sprintf(`%s {
  com.sun.security.auth.module.Krb5LoginModule required
    useKeyTab=true storeKey=true useTicketCache=false keyTab=%q principal="%s@%s";
};
`, name, k.keyTab(principal), principal, realm)
}

func (k *kdc) flags(sections ...string) []string {
	return append(jaasFlags(k.t, sections...), "-Djava.security.krb5.conf="+k.conf)
}
