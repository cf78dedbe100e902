//go:build conformance

package security

import (
	"crypto/tls"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/server/config"
)

var makeRareStores = sync.OnceValue(func() error {
	script, err := filepath.Abs("rare_stores.sh")
	if err == nil {
		err = makePKI()
	}
	if err == nil {
		_, err = run(pkiDir, []string{"PASSWORD=" + password}, "bash", script)
	}
	return err
})

func TestRareFormsOfStores(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		harness.Check(t, makeRareStores())
		for _, c := range []struct{ keyStore, trustStore, client, stranger string }{
			{"no-mac.p12", "no-mac-trust.p12", "alice", "rogue"},
			{"sha384.p12", "sha384-trust.p12", "alice", "rogue"},
			{"md5-des.pem", "trusted.pem", "alice", "rogue"},
			{"server.p12", "pss-ca.pem", "under-pss", "alice"},
			{"two-keys.p12", "two-keys.p12", "alice", "rogue"},
		} {
			s, addr := serveTLS(t, kind, c.keyStore, c.trustStore)
			client := as(t, c.client)
			client.InsecureSkipVerify = c.keyStore == "two-keys.p12" // Either key may be chosen.
			if _, _, err := overTLS(addr, client, whoAmI); err != nil {
				t.Errorf("%v: %v", c, err)
			}
			stranger := as(t, c.stranger)
			stranger.InsecureSkipVerify = true
			wantTurnedAway(t, addr, stranger, "a certificate that "+c.trustStore+" does not trust")
			s.Kill()
		}
	})
}

// refusal starts a server with a key store that it must refuse, and returns its message.
func refusal(t *testing.T, keyStore, password string) string {
	t.Helper()
	_, err := config.Load([]string{"-Dzookeeper.client.portUnification=true", "-Dzookeeper.ssl.clientAuth=none",
		"-Dzookeeper.ssl.keyStore.location=" + pki(t, keyStore), "-Dzookeeper.ssl.keyStore.password=" + password}, func(string) string { return "" })
	if err == nil {
		t.Fatalf("%s loads", keyStore)
	}
	harness.WantNotIn(t, err.Error(), password)
	return err.Error()
}

func TestRareStoresWithAWrongPassword(t *testing.T) {
	t.Parallel()
	harness.Check(t, makeRareStores())
	for _, keyStore := range []string{"no-mac.p12", "sha384.p12", "md5-des.pem", "two-keys.p12"} {
		harness.WantIn(t, refusal(t, keyStore, password+"-not"), "the password is wrong")
	}
}

func TestThePrintedCommandMakesAStoreThatServes(t *testing.T) {
	t.Parallel()
	harness.Check(t, makeRareStores())
	const sign = `; openssl x509 -req -in "$0.csr" -CA ca.crt -CAkey ca.key -copy_extensions copy >>"$0.pem"`
	for keyStore, cause := range map[string]string{
		"it's rc4.p12": "is not supported", "rc2.pem": "is encrypted with the algorithm", "traditional.pem": "OpenSSL's old way",
		"pss.plain.pem": "RSASSA-PSS", "pss.p12": "RSASSA-PSS", "pss.jks": "RSASSA-PSS",
	} {
		said := refusal(t, keyStore, password)
		harness.WantIn(t, said, cause)
		command, subject := regexp.MustCompile(`openssl .*`).FindString(said), "CN=server"
		if strings.Contains(said, "have the CA sign") {
			command, subject = command+sign, "CN=server,O=a/b's"
		}
		_, err := run(pkiDir, []string{"PASSWORD=" + password}, "sh", "-ec", command, keyStore)
		harness.Check(t, err)
		_, addr := serveTLS(t, harness.ZabKeeper, keyStore+".pem", "ca.pem", "ssl.keyStore.password="+password)
		var state tls.ConnectionState
		_, state, err = overTLS(addr, as(t, "alice"), whoAmI)
		harness.Check(t, err)
		harness.Equal(t, "the subject", state.PeerCertificates[0].Subject.String(), subject)
	}
}
