package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestCheckSaysWhereEachValueCameFrom(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("zoo.cfg", []byte("dataDir=data\ntickTime=1\nclientPortAddress=127.0.0.1\nclientPort=0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("ZABKEEPER_TICK_TIME", "2")
	t.Setenv("ZABKEEPER_SNAP_CONT", "3")
	t.Setenv("ZABKEEPER_SSL_KEY_STORE_PASSWORD", "hunter2")
	got := zabkeeper(t, "", "check", "--admin-enable-server=false", "--all", "zoo.cfg", "--max-cnxns", "4", "-Dzookeeper.snapCount=5", "-Xmx1g")
	for _, want := range []string{
		`overridden +zoo.cfg:2 +tickTime +by ZABKEEPER_TICK_TIME`, `honoured +--max-cnxns +maxCnxns`,
		`typo +environment +ZABKEEPER_SNAP_CONT +ignored; did you mean ZABKEEPER_SNAP_COUNT\?`,
		`ZABKEEPER_TICK_TIME +tickTime=2`, `command line +snapCount=5`, `default +maxClientCnxns=60`, `ZABKEEPER_\w+ +ssl.keyStore.password=\*+`,
	} {
		if !regexp.MustCompile(`(?m)^`+want+`$`).MatchString(got.stdout) || got.status != 0 || strings.Contains(got.stdout, "hunter2") {
			t.Fatalf("want a line %s, and no secret, in %+v", want, got)
		}
	}
	got = zabkeeper(t, "", "check", "--admin-enable-server=false", "--heartbeat-ms", "5", "zoo.cfg")
	if !regexp.MustCompile(`refused +--heartbeat-ms +zabkeeper.heartbeatMs +5 is too small`).MatchString(got.stdout) || got.status != statusFailure {
		t.Errorf("want the heartbeat refused in %+v", got)
	}
	for _, flag := range []string{"--tick-tim=1", "--tick-time", "--json=maybe"} {
		if got := zabkeeper(t, "", "check", "zoo.cfg", flag); got.status != statusUsage {
			t.Errorf("%s: %+v", flag, got)
		}
	}
}
