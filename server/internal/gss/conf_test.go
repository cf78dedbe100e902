package gss

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/config"
)

// readFiles reads krb5.conf from among files, in which DIR stands for their directory.
func readFiles(t *testing.T, files map[string]string) (*config.Config, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "d"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "DIR", dir)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return readConf(filepath.Join(dir, "krb5.conf"))
}

func TestAConfAsDistributionsAndPeopleWriteIt(t *testing.T) {
	conf, err := readFiles(t, map[string]string{
		"krb5.conf": `# A comment.
includedir DIR/d/
includedir DIR/missing
[libdefaults]
    dns_canonicalize_hostname = fallback
    preferred_preauth_types = 17, 16
    qualify_shortname = ""
    default_realm = LATER
    OTHER = {
        udp_preference_limit = 7
    }
include DIR/krb5.conf
    udp_preference_limit = 1 ; TCP
[realms]
    R = {
        kdc = a.test b.test:750
        auth_to_local_names = {
            kdc = nobody
        }
        kdc = [::1]
    }
    S =
    {
        kdc = "s.test"
    }
[domain_realm]
    .Test = R
`,
		"d/site.conf":   "\ufeff[libdefaults]\r\ndefault_realm = R\r\n[realms]\r\nR = {\r\nkdc = first.test\r\n}\r\n",
		"d/old.rpmsave": "[libdefaults]\ndefault_realm = OLD\n",
	})
	if err != nil {
		t.Fatal(err)
	}
	realms := []config.Realm{{Realm: "R", KDC: []string{"first.test:88", "a.test:88", "b.test:750", "[::1]:88"}}, {Realm: "S", KDC: []string{"s.test:88"}}}
	if d := conf.LibDefaults; d.DefaultRealm != "R" || d.UDPPreferenceLimit != 1 || !d.DNSLookupKDC ||
		conf.ResolveRealm("zk.test") != "R" || !reflect.DeepEqual(conf.Realms, realms) {
		t.Errorf("got %+v", conf)
	}
	if conf, err := readFiles(t, map[string]string{"krb5.conf": "[libdefaults]\ndns_lookup_kdc = No"}); err != nil || conf.LibDefaults.DNSLookupKDC {
		t.Errorf("without DNS: %+v, %v", conf, err)
	}
}

func TestAFaultInAConfNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[realms]\n}":         "krb5.conf:2: expected",
		"[realms]\n{":         "krb5.conf:2: expected",
		"[realms]\n\nkdc a":   "krb5.conf:3: expected",
		"include DIR/missing": "missing: no such file",
	} {
		if _, err := readFiles(t, map[string]string{"krb5.conf": text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
