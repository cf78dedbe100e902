package config

import (
	"slices"
	"strings"
	"testing"
)

// conformance/security compares the same rules with a real JVM.

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

func TestEachPlaceOfFlagsOverridesThoseBefore(t *testing.T) {
	places := []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "SERVER_JVMFLAGS", "JVMFLAGS", commandLine, "_JAVA_OPTIONS"}
	files{"zoo.cfg": minimal}.enter(t)
	env := environment{}
	for _, place := range places {
		env[place] = "-Dzookeeper.letAnySaslUserDoX=" + place[:4]
		c, findings := Review("zoo.cfg", strings.Fields(env[commandLine]), env.get)
		if c == nil || c.Auth.AnySASLUser != place[:4] {
			t.Fatalf("%s does not count: %v", place, findings)
		}
		if f := findings[len(env)-1]; f.Place != place || f.Verdict != "honoured" {
			t.Errorf("%s: got %v", place, findings)
		}
	}
}

func TestFlagsAreQuotedAsInAJVM(t *testing.T) {
	files{
		"options": "-Da='1\n2' -Db=\\t\r\n",
		"args":    "\ufeff# -Da=0\r\n-Da=\"1\\t\\\n   2\" # one\n-Db=\\t -Dc='open\n-Dd=lost#x\n-XX:VMOptionsFile=options",
	}.enter(t)
	for text, want := range map[string][]string{
		`-Da="1 2"3 '-Db="' -Dc=\ -Dd -De=" "`: {"-Da=1 23", `-Db="`, `-Dc=\`, "-Dd=", "-De= "},
		"-XX:VMOptionsFile=options -Dc":        {"-Da=1\n2", `-Db=\t`, "-Dc="},
		"--add-opens a/b=c @args":              {"-Da=1\t2", `-Db=\t`, "-Dc=open", "-Da=1\n2", `-Db=\t`},
	} {
		flags, _, err := readProperties(serverVariable, nil, environment{"JDK_JAVA_OPTIONS": text}.get)
		var got []string
		for _, e := range flags {
			got = append(got, e.key+"="+e.value)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}

func TestFlagsThatAJVMRefuses(t *testing.T) {
	files{"args": "@args", "options": "-XX:VMOptionsFile=options", "stray": "-Dpassword=my hunter2", "wide": "-\x00D\x00"}.enter(t)
	for _, c := range []struct{ variable, text, want string }{
		{"JAVA_TOOL_OPTIONS", `-Dpassword="hunter2`, "JAVA_TOOL_OPTIONS: a quotation mark is not closed"},
		{"_JAVA_OPTIONS", "-Dpassword=my hunter2", "_JAVA_OPTIONS: a word does not begin with -"},
		{"JAVA_TOOL_OPTIONS", "@args", "JAVA_TOOL_OPTIONS: as in Java, @file is read only"},
		{"JDK_JAVA_OPTIONS", "@args", "args: as in Java, @file is read only"},
		{"JVMFLAGS", "-XX:VMOptionsFile=options", "cannot name another"},
		{"JVMFLAGS", "-XX:VMOptionsFile=missing", "JVMFLAGS: a file of flags: open missing"},
		{"JVMFLAGS", "@stray", "stray: a word does not begin with -"},
		{"JVMFLAGS", "@wide", "UTF-16"},
	} {
		_, err := Load(nil, environment{c.variable: c.text}.get)
		if wantError(t, err, c.want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret is in %q", err)
		}
	}
}

func TestCallersReadTheJVMsVariablesToo(t *testing.T) {
	got, err := reader.CallerTLS(environment{
		"JAVA_TOOL_OPTIONS": `-Dzookeeper.ssl.trustStore.location="my ca.pem" -Dzookeeper.ssl.trustStore.password=" a "`,
		"SERVER_JVMFLAGS":   "-Dzookeeper.ssl.trustStore.location=other",
	}.get)
	if want := (Store{Location: "my ca.pem", Password: " a "}); got.TrustStore != want {
		t.Errorf("got %+v, %v", got, err)
	}
}
