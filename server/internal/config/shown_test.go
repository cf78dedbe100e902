package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestSecretsAreNotShown(t *testing.T) {
	const digest = "super:D/InIHSb7yEEbrWz8b9l71RjZJU="
	files{"zoo.cfg": "# the data\r\ndataDir=/data\r\nclientPort = 2182\nsnapCount=7\n" +
		"DigestAuthenticationProvider.super\\\n  Digest : " + digest + "\n#ssl.keyStore.password = old one\nmy.Secret hush"}.enter(t)
	c, err := Load([]string{"-Djavax.net.ssl.trustStorePassword=hush", "-Djute.maxbuffer=4096", "zoo.cfg"}, noEnv)
	must(t, err)
	if want := "# the data\r\ndataDir=/data\r\nclientPort = 2182\nsnapCount=7\n" +
		"DigestAuthenticationProvider.superDigest=********\n#ssl.keyStore.password = ********\nmy.Secret=********\n"; c.Text != want {
		t.Errorf("got %q, want %q", c.Text, want)
	}
	if got, want := fmt.Sprint(c.Properties), "map[javax.net.ssl.trustStorePassword:******** jute.maxbuffer:4096 "+
		"zookeeper.DigestAuthenticationProvider.superDigest:******** zookeeper.my.Secret:******** zookeeper.snapCount:7]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheValuesOfOtherProgramsAreNotShown(t *testing.T) {
	env := map[string]string{"JAVA_TOOL_OPTIONS": `-Ddd.api.key=hush -Ddb.url=postgres://u:hush@db "-Dotel.headers=Authorization=Bearer hush" ` +
		"-Dzookeeper.plugin.key=hush -DsnapCount=hush -Dzookeeper.maxCnxns=7"}
	c, findings, values := reader.Review(nil, func(name string) string { return env[name] })
	if c == nil || c.Properties["dd.api.key"] != masked || c.Properties["zookeeper.maxCnxns"] != "7" {
		t.Fatalf("got %+v, %v", c, findings)
	}
	if shown := fmt.Sprint(c.Properties, c.Warnings, findings, values); strings.Contains(shown, "hush") {
		t.Errorf("got %s", shown)
	}
}
