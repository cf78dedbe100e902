package config

import (
	"reflect"
	"strings"
	"testing"
)

var savedForms = map[string]string{
	"CRLF":                    "dataDir=/a/b\r\ntickTime=2000\r\nclientPort=2181\r\n",
	"CR":                      "dataDir=/a/b\rtickTime=2000\rclientPort=2181\r",
	"no final newline":        "dataDir=/a/b\ntickTime=2000\nclientPort=2181",
	"mark before a key":       "\ufeffdataDir=/a/b\ntickTime=2000\nclientPort=2181",
	"mark before a comment":   "\ufeff# x\ndataDir=/a/b\ntickTime=2000\nclientPort=2181",
	"two files joined":        "\ufeffdataDir=/a/b\n\ufefftickTime=2000\nclientPort=2181",
	"separators":              "dataDir: /a/b\ntickTime 2000\nclientPort\t=\t2181",
	"blanks":                  "\n \t\n  dataDir=/a/b \t\n\f tickTime = 2000 \n\nclientPort=2181 \n \n",
	"escapes":                 "data\\Dir=\\/a\\u002Fb\\t\ntick\\u0054ime=2000\\n\nclientPort=\\ 2181",
	"continued":               "dataDir=/a\\\n   /b\ntick\\\n\tTime=\\\n2000\nclientPort=2181",
	"continued with CRLF":     "dataDir=/a\\\r\n   /b\r\ntickTime=20\\\r00\r\nclientPort=2181",
	"continued into nothing":  "dataDir=/a/b\\\n\ntickTime=2000\nclientPort=2181\\",
	"comments":                "! a\n  # b=c\ndataDir=/a/b\n#tickTime=1\ntickTime=2000\nclientPort=2181\n#",
	"comment with backslash":  "# C:\\users\\\ndataDir=/a/b\ntickTime=2000\nclientPort=2181",
	"comments in any bytes":   "# caf\xe9 \x85 x\n# café 日本語\u2028x\n#\x00\ndataDir=/a/b\ntickTime=2000\nclientPort=2181",
	"the last repeat wins":    "tickTime=wrong\ndataDir=/a/b\ntickTime=2000\nclientPort=2181",
	"port in the server line": "dataDir=/a/b\ntickTime=2000\nserver.1=localhost\\:2888\\:3888;2181",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := parse(t, "dataDir=/a/b\ntickTime=2000\nclientPort=2181\n")
	for name, text := range savedForms {
		if got := parse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestPathsAreTakenAsApacheTakesThem(t *testing.T) {
	for _, c := range []struct{ written, want, warning string }{
		{`a/../b`, "a/../b", ""},
		{`/a#b=c:d e`, "/a#b=c:d e", ""},
		{`C\:\\zk\\`, `C:\zk\`, ""},
		{"/a\\\n#b", "/a#b", ""},
		{`/a # data`, "/a # data", "a line of its own"},
		{`"/a"`, `"/a"`, "quotes are kept"},
		{`${HOME}/${`, "${HOME}/${", "nothing is expanded"},
		{"/caf\xe9", "/café", "ISO-8859-1"},
		{"/café", "/cafÃ©", "ISO-8859-1"},
		{`/\u65e5`, "/日", ""},
	} {
		got := parse(t, "dataDir="+c.written+"\nclientPort=1")
		warnings := strings.Join(got.Warnings, "\n")
		if got.Storage.DataDir != c.want || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%q gives %q and the warnings %q; want %q and %q", c.written, got.Storage.DataDir, warnings, c.want, c.warning)
		}
	}
}

func TestBadSyntax(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfed\x00=\x00x\x00":        "zoo.cfg:1: the file has NUL bytes, so it is UTF-16",
		"\xfe\xff\x00#\x00\n\x00d":       "UTF-16",
		"#\x00\n\x00d\x00=\x00":          "UTF-16",
		"#\r\ra=\\\r b\rdataDir=C:\\usr": `zoo.cfg:5: dataDir: \u must be followed by four hex digits`,
		`dataDir=/\ud83d\ude00`:          "not supported",
	} {
		_, err := parseText("zoo.cfg", []byte(text), nil)
		wantError(t, err, want)
	}
}

// FuzzZooCfg holds the rewriting of zoo.cfg against its reading. It stays off
// the disk, since the text names paths.
func FuzzZooCfg(f *testing.F) {
	for _, text := range savedForms {
		f.Add([]byte(text))
	}
	f.Add([]byte(minimal + limits + three + "group.1=1:2:3\nskipACL=yes\nsnapCount=0x10\npeerType=observer"))
	f.Fuzz(func(t *testing.T, text []byte) {
		before, err := parseEntries("zoo.cfg", text)
		if err != nil {
			return
		}
		l := reader.newLoader()
		must(t, l.takeZooCfg("zoo.cfg", text))
		l.apply()
		l.resolveSettings()
		if _, err := parseMembership(l.members); err != nil {
			l.errs = append(l.errs, err)
		}
		for _, err := range l.errs {
			if !strings.HasPrefix(err.Error(), "zoo.cfg:") || strings.ContainsAny(err.Error(), "\r\n") {
				t.Errorf("%q is not one line that names the file", err)
			}
		}

		rewritten, _, err := rewrite("zoo.cfg", text, "/dynamic", false)
		must(t, err)
		after, err := parseEntries("zoo.cfg", rewritten)
		must(t, err)
		got, want := map[string]string{}, map[string]string{}
		for _, e := range before {
			if !isMemberKey(e.key) && e.key != "peerType" {
				want[e.key] = e.value
			}
		}
		want["dynamicConfigFile"] = "/dynamic"
		for _, e := range after {
			got[e.key] = e.value
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("rewritten as %q: got %q, want %q", rewritten, got, want)
		}
	})
}
