package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestWithoutAFile(t *testing.T) {
	want := apacheDefaults()
	want.File, want.Storage.DataDir, want.Storage.DataLogDir = "", "./data", "./data"
	want.TickTime, want.Session = 2*time.Second, Session{MinTimeout: 4 * time.Second, MaxTimeout: 40 * time.Second, SecretPasswords: true}
	want.Client.Addr, want.Metrics = "127.0.0.1:2181", Metrics{Addr: "127.0.0.1:7000", Optional: true}
	want.Admin.Addr, want.Admin.Optional, want.Admin.TreeBrowser = "127.0.0.1:8080", true, true
	want.Whitelist = Whitelist{"ruok", "srvr", "mntr", "envi", "isro"}
	want.Properties = map[string]string{}
	if got, _ := Load(nil, noEnv); !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}

	want.Whitelist = Whitelist{"*"}
	want.Properties["zookeeper.4lw.commands.whitelist"] = "*"
	got, err := Load([]string{"-Dzookeeper.4lw.commands.whitelist=*"}, noEnv)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%v\n got %+v\nwant %+v", err, got, want)
	}
}

func TestPrecedence(t *testing.T) {
	files{"zoo.cfg": minimal + "maxCnxns=4"}.enter(t)
	env := map[string]string{
		"SERVER_JVMFLAGS": "-Dzookeeper.maxCnxns=wrong -Dzookeeper.snapCount=11 -Djute.maxbuffer=1 -Dzookeeper.globalOutstandingLimit=1",
		"JVMFLAGS":        " --add-opens a/b=c -Dzookeeper.snapCount=12\n\t-Djute.maxbuffer=2 ",
	}
	args := []string{"-cp", "a.jar", "-Dzookeeper.maxCnxns=3", "zoo.cfg", "-Dzookeeper.snapCount=13"}
	c, err := Load(args, func(name string) string { return env[name] })
	must(t, err)
	if c.Client.OutstandingLimit != 1 || c.Client.MaxBuffer != 2 || c.Storage.SnapCount != 13 || c.Client.MaxCnxns != 4 {
		t.Errorf("got %+v", c)
	}
}

func TestBadCommandLines(t *testing.T) {
	files{"huge.cfg": strings.Repeat("#", maxFileSize+1)}.enter(t)
	for _, c := range []struct{ args, jvmflags, want string }{
		{"missing.cfg", "", "missing.cfg: no such file"},
		{".", "", "is a directory"},
		{"huge.cfg", "", "huge.cfg: larger than 1 MiB"},
		{"a.cfg b.cfg", "", "expected one configuration file"},
		{"@flags", "", "command line: a file of flags: open flags: no such file"},
		{"", "-Dzookeeper.cnxTimeout=x", "JVMFLAGS: -Dzookeeper.cnxTimeout: "},
		{"", `"-Dzookeeper.ssl.keyStore.password=hunter2"`, "remove the quotes"},
		{"", "-Dzookeeper.ssl.keyStore.password=my hunter2", "a value cannot have any"},
	} {
		env := map[string]string{"JVMFLAGS": c.jvmflags}
		_, err := Load(strings.Fields(c.args), func(name string) string { return env[name] })
		wantError(t, err, c.want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the secret is in %q", err)
		}
	}
}
