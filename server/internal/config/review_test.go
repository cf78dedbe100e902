package config

import (
	"fmt"
	"strings"
	"testing"
)

func reviewed(t *testing.T, f files, jvmFlags string, flags ...string) (c *Config, lines string) {
	t.Helper()
	f.enter(t)
	c, findings := Review("zoo.cfg", flags, func(name string) string { return map[string]string{"JVMFLAGS": jvmFlags}[name] })
	for _, f := range findings {
		lines += strings.Join([]string{string(f.Verdict), f.Place, f.Setting, f.Note}, "|") + "\n"
	}
	return c, lines
}

func wantLines(t *testing.T, got string, beginnings ...string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(got), "\n")
	for i, want := range beginnings {
		if len(lines) != len(beginnings) || !strings.HasPrefix(lines[i], want) {
			t.Fatalf("want %d lines, and %q at %d, in\n%s", len(beginnings), want, i+1, got)
		}
	}
}

func TestReviewJudgesEveryLineAndFlag(t *testing.T) {
	const text = minimal + "tickTime=1\ntickTime=2\nsnapCount=1\nflushDelay=5\njute.maxbuffer=9\nsyncLimt=5\ncolour=red\n" +
		"requireClientAuthScheme=sasl\nmetricsProvider.httpPort=1\nserver.1=a:1:2\n4lw.commands.whitelist=ruok,mnrt\n"
	c, got := reviewed(t, files{"zoo.cfg": text}, "-Xmx1g -Dzookeeper.snapCount=9 -Dzookeeper.skipAcl=yes -Dzookeeper.tickTime=7 -Dlog4j.x=y",
		"-Djute.maxbuffer=4096", "-Djute.maxbuffer=8192", "-DforceSync=no", "-Dzookeeper.forceSync=yes")
	wantLines(t, got,
		"overridden|JVMFLAGS|-Dzookeeper.snapCount|by zoo.cfg:5",
		"typo|JVMFLAGS|-Dzookeeper.skipAcl|ignored; did you mean skipACL?",
		"no effect|JVMFLAGS|-Dzookeeper.tickTime|has no effect as a flag",
		"no effect|JVMFLAGS|-Dlog4j.x|",
		"overridden|command line|-Djute.maxbuffer|", "honoured|command line|-Djute.maxbuffer|",
		"no effect|command line|-DforceSync|has no effect; the flag is", "honoured|command line|-Dzookeeper.forceSync|",
		"honoured|zoo.cfg:1|dataDir|", "honoured|zoo.cfg:2|clientPort|",
		"overridden|zoo.cfg:3|tickTime|by zoo.cfg:4", "honoured|zoo.cfg:4|tickTime|",
		"honoured|zoo.cfg:5|snapCount|raised to its minimum",
		"no effect|zoo.cfg:6|flushDelay|",
		"no effect|zoo.cfg:7|jute.maxbuffer|has no effect in zoo.cfg",
		"typo|zoo.cfg:8|syncLimt|ignored; did you mean syncLimit?",
		"unknown|zoo.cfg:9|colour|ignored",
		"no effect|zoo.cfg:10|requireClientAuthScheme|has no effect, in Apache ZooKeeper either",
		"no effect|zoo.cfg:11|metricsProvider.httpPort|has no effect without",
		"honoured|zoo.cfg:12|server.1|",
		`honoured|zoo.cfg:13|4lw.commands.whitelist|"mnrt" is not a four-letter word`)
	if c == nil || c.Client.MaxBuffer != 8192 {
		t.Errorf("got %+v", c)
	}
}

func TestReviewOfWhatDoesNotStart(t *testing.T) {
	for text, want := range map[string][]string{
		"dataDir=d\ntickTime=soon\noraclePath=x\ntikTime=1": {
			"honoured|", `refused|zoo.cfg:2|tickTime|"soon" is not`, "refused|zoo.cfg:3|oraclePath|ZabKeeper does not", "typo|"},
		"dataDri=d":  {"typo|zoo.cfg:1", "refused|||zoo.cfg: dataDir: not set"},
		"d\x00a\x00": {"refused|||zoo.cfg:1: the file has NUL bytes"},
		"dataDir=data\n" + limits + three: {
			"honoured|", "honoured|", "honoured|", "honoured|", "honoured|", "honoured|", `refused|||data/myid: "one" is not`},
	} {
		c, got := reviewed(t, files{"zoo.cfg": text, "data/myid": "one"}, "")
		if wantLines(t, got, want...); c != nil {
			t.Errorf("%q starts", text)
		}
	}
}

func TestNeitherReviewNorLoadShowsASecret(t *testing.T) {
	for _, text := range []string{
		"ssl.keyStore.password=hunter2", "ssl.keyStore.pasword=hunter2", "ssl.keyStore.password=\nhunter2", "ssl.keyStore.passwordhunter2",
		"DigestAuthenticationProvider.superDigest=hunter2", "tickTime=1 ssl.keyStore.password=hunter2",
		"dataLogDir=C:\\zk\\\nssl.keyStore.password=hunter2 # old", "4lw.commands.whitelist=ruok,\\\nssl.keyStore.password=hunter2",
		"server.1=a:1:2 ssl.keyStore.password=hunter2",
	} {
		_, got := reviewed(t, files{"zoo.cfg": minimal + text}, "-Dssl.trustStore.password=hunter2 -Ddb.secret=hunter2")
		c, err := Load([]string{"zoo.cfg"}, noEnv)
		if got += fmt.Sprint(err); c != nil {
			got += fmt.Sprint(c.Warnings)
		}
		if strings.Contains(got, "hunter2") {
			t.Errorf("%q:\n%s", text, got)
		}
	}
}
