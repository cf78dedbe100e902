package config

import (
	"reflect"
	"strings"
	"testing"
)

// conformance/security shows that Apache does the same.

func TestWrongValuesWithWhichApacheStarts(t *testing.T) {
	for words, like := range map[string]string{
		"skipACL=true": "", "skipACL=YES": "", "forceSync=false": "", "leaderServes=maybe": "",
		"snapCount=1_000": "", "-Djute.maxbuffer=4M": "", "jute.maxbuffer.extrasize=": "", "preAllocSize=64M": "", "electionPortBindRetry=-1": "",
		"snapshot.compression.method=zstd": "", "admin.serverPort=http": "", "metricsProvider.className=a.B": "",
		"DigestAuthenticationProvider.superDigest=hunter2": "", "=hunter2": "",
		"extendedTypesEnabled=yes": "", "-Dreadonlymode.enabled": "", "audit.enable=off": "", "admin.enableServer=yes": "",
		"digest.enabled=1":         "digest.enabled=false",
		"globalOutstandingLimit=0": "globalOutstandingLimit=1",
		"clientPortAddress=":       "clientPortAddress=127.0.0.1",

		"ssl.keyStore.type=BCFKS": "", "ssl.quorum.protocol=TLSv1.1": "", "metricsProvider.httpPort=": "",
		"-Djava.security.krb5.realm=R": "", "-Dcom.sun.net.ssl.checkRevocation=true": "",
		"admin.serverPort=-1 admin.enableServer=false": "admin.enableServer=false",
	} {
		got, err := parseWords(words)
		if err != nil {
			t.Errorf("%s: %v", words, err)
			continue
		}
		if len(got.Warnings) != 1 || strings.Contains(got.Warnings[0], "hunter2") {
			t.Errorf("%s: the warnings are %q", words, got.Warnings)
		}
		want, err := parseWords(like)
		must(t, err)
		if got.Warnings = nil; !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", words, got, want)
		}
	}
}

func TestAWrongValueLeavesNoProtectionOff(t *testing.T) {
	for _, words := range []string{
		"sessionRequireClientSASLAuth=yes", "enforce.auth.enabled=1", `audit.enable="true"`, "admin.forceHttps=on", "admin.enableServer=no",
		"admin.serverPort=-1", "-Djava.net.preferIPv4Stack=yes", "ssl.quorum.hostnameVerification= admin.forceHttps=true",
	} {
		_, err := parseWords(words)
		name, _, _ := strings.Cut(words, "=")
		wantError(t, err, name+": ")
	}
}

func TestTheListsNameSettings(t *testing.T) {
	for name := range strings.FieldsSeq(haveDefaults + " " + protections) {
		if reader.newLoader().find(name) == nil {
			t.Errorf("there is no setting %s", name)
		}
	}
}
