package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

func TestMyidAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{"2", "2\n", "2\r\n", "2\r", "2 \n", " \t2", "\n2\n\n", "\ufeff2\r\n", "02", "2\nsecond rack"} {
		files{"zoo.cfg": minimal + limits + three, "data/myid": text}.enter(t)
		if c := load(t); c.ID != 2 || c.Standalone || !slices.Equal(c.Membership.Voters(), []quorum.ServerID{1, 2, 3}) {
			t.Errorf("%q gives %+v", text, c)
		}
	}
}

func TestWhatKindOfServer(t *testing.T) {
	const lone, grow = "server.7=a:1:2;3\n", limits + "standaloneEnabled=false\n"
	for name, c := range map[string]struct {
		text, myid string
		id         quorum.ServerID
		addr       string
		warning    string
	}{
		"no lines":                {"clientPort=3", "7", 1, "0.0.0.0:3", ""},
		"no port":                 {"", "", 1, "", "no client can connect"},
		"one line":                {lone, "7", 1, "0.0.0.0:3", ""},
		"one line, no myid":       {lone, "", 1, "0.0.0.0:3", ""},
		"one line, not its own":   {lone + "clientPort=4", "", 1, "0.0.0.0:4", ""},
		"ensemble of one":         {grow + lone, "7", 7, "0.0.0.0:3", ""},
		"port in the file only":   {grow + "server.7=a:1:2\nclientPort=4", "7", 7, "0.0.0.0:4", ""},
		"wildcard and an address": {grow + "server.7=a:1:2;h:3\nclientPort=3", "7", 7, "h:3", ""},
		"one address, two ways":   {grow + "server.7=a:1:2;[::1]:3\nclientPort=3\nclientPortAddress=0::1", "7", 7, "[0:0:0:0:0:0:0:1]:3", ""},
		"a name and an address":   {grow + "server.7=a:1:2;127.0.0.1:3\nclientPort=3\nclientPortAddress=h", "7", 7, "127.0.0.1:3", "should be the same"},
		"observer":                {grow + lone + "server.8=b:1:2:observer;4\npeerType=Observer", "8", 8, "0.0.0.0:4", ""},
		"peerType disagrees":      {grow + lone + "peerType=observer", "7", 7, "0.0.0.0:3", "disagrees with the role"},
		"several addresses":       {grow + "server.7=a:1:2|b:1:2;3\nmultiAddress.enabled=true", "7", 7, "0.0.0.0:3", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := files{"zoo.cfg": "dataDir=data\n" + c.text}
			if c.myid != "" {
				f["data/myid"] = c.myid
			}
			f.enter(t)
			got := load(t)
			if _, listed := got.Membership.Server(c.id); !listed || got.ID != c.id || got.Standalone != (c.id == 1) || got.Client.Addr != c.addr {
				t.Errorf("got %+v", got)
			}
			if w := strings.Join(got.Warnings, "\n"); !strings.Contains(w, c.warning) || c.warning == "" && w != "" {
				t.Errorf("got the warnings %q, want %q", w, c.warning)
			}
		})
	}
}

func TestBadMemberships(t *testing.T) {
	const ensemble, dynamic = minimal + limits + three, minimal + limits + "dynamicConfigFile=dyn\n"
	for want, f := range map[string]files{
		"zoo.cfg: initLimit: an ensemble needs it":      {"zoo.cfg": minimal + three + "syncLimit=5"},
		"zoo.cfg: syncLimit: an ensemble needs it":      {"zoo.cfg": minimal + three + "initLimit=5"},
		"stat other/myid: no such file":                 {"zoo.cfg": ensemble + "dataDir=other"},
		"(a comment needs a line of its own)":           {"zoo.cfg": ensemble + "dataDir=data # here"},
		"other/myid is a directory":                     {"zoo.cfg": ensemble + "dataDir=other", "other/myid/x": ""},
		`data/myid: "" is not a number`:                 {"zoo.cfg": ensemble, "data/myid": "\n"},
		`data/myid: "server.1" is not a number`:         {"zoo.cfg": ensemble, "data/myid": "server.1"},
		`data/myid: "one" is not a number`:              {"zoo.cfg": minimal + "server.1=a:1:2", "data/myid": "one"},
		"data/myid: the file has NUL bytes":             {"zoo.cfg": ensemble, "data/myid": "\xff\xfe1\x00\r\x00\n\x00"},
		"the id is 4, but zoo.cfg has no server.4 line": {"zoo.cfg": ensemble, "data/myid": "4"},
		"needs a server id of at most 254":              {"zoo.cfg": ensemble + "server.255=d:1:2\nextendedTypesEnabled=true", "data/myid": "255"},
		`zoo.cfg:8: server.4: "d:1" does not fit`:       {"zoo.cfg": ensemble + "server.4=d:1"},
		"zoo.cfg:8: groupId: ":                          {"zoo.cfg": ensemble + "groupId=1"},
		"zoo.cfg:7: server.3: it is in no group":        {"zoo.cfg": ensemble + "group.1=1:2"},
		"zoo.cfg:9: weight.1: with these weights":       {"zoo.cfg": ensemble + "group.1=1:2:3\nweight.1=0\nweight.2=0\nweight.3=0"},
		"zoo.cfg:8: server.4: several addresses need":   {"zoo.cfg": ensemble + "server.4=d:1:2|e:1:2"},
		"zoo.cfg:4: server.2: an observer needs":        {"zoo.cfg": minimal + "server.1=a:1:2\nserver.2=b:1:2:observer"},
		"zoo.cfg:3: standaloneEnabled: false needs":     {"zoo.cfg": minimal + "standaloneEnabled=false"},
		"zoo.cfg:2: clientPort: 0.0.0.0:2181 disagrees": {"zoo.cfg": ensemble + "server.1=a:1:2;2182"},
		"clientPortAddress: localhost:2181 disagrees":   {"zoo.cfg": ensemble + "server.1=a:1:2;2181\nclientPortAddress=localhost"},
		"with 127.0.0.2:2181 in server.1 (zoo.cfg:8)":   {"zoo.cfg": ensemble + "server.1=a:1:2;127.0.0.2:2181\nclientPortAddress=127.0.0.1"},
		"zoo.cfg:5: dynamicConfigFile: open dyn":        {"zoo.cfg": dynamic},
		"zoo.cfg:6: weight.1: belongs in the file":      {"zoo.cfg": dynamic + "weight.1=1", "dyn": three},
		"dyn:4: tickTime: a membership has only":        {"zoo.cfg": dynamic, "dyn": three + "tickTime=1"},
		"dyn:4: version: not allowed here":              {"zoo.cfg": dynamic, "dyn": three + "version=1"},
		"zoo.cfg.dynamic.next:1: server.1: ":            {"zoo.cfg": dynamic, "dyn": three, "zoo.cfg.dynamic.next": "server.1=a"},
		"zoo.cfg.dynamic.next: names no participant":    {"zoo.cfg": dynamic, "dyn": three, "zoo.cfg.dynamic.next": "version=1"},
	} {
		files{"data/myid": "1"}.enter(t)
		f.write(t)
		_, err := Load([]string{"zoo.cfg"}, noEnv)
		wantError(t, err, want)
	}
}

func TestVersionComesFromTheFileName(t *testing.T) {
	for name, want := range map[string]string{"zoo.cfg.dynamic.10000000a": "0x10000000a", "zoo.cfg.dynamic": "0x0", "a.1/abc": "0x0"} {
		files{"zoo.cfg": minimal + limits + "dynamicConfigFile=" + name, name: three, "data/myid": "1"}.enter(t)
		if got := load(t).Membership.Version().String(); got != want {
			t.Errorf("%s has the version %s, want %s", name, got, want)
		}
	}
}
