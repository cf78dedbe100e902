package jaas

import (
	"reflect"
	"strings"
	"testing"
)

const sample = `Server { // who may come in
  org.apache.zookeeper.server.auth.DigestLoginModule required
    user_alice="s3cret" /* on
    two lines */ user_bob='a "b" \\ \t\101//'
    debug=true;
};
Empty {};
"Quorum Learner" {
  a.B OPTIONAL keyTab="${home}${/}k";
  a.C sufficient;
};
`

func TestExpand(t *testing.T) {
	properties := map[string]string{"home": "/h", "/": "/"}
	for value, want := range map[string]string{"${home}${/}k": "/h/k", "${{home}}${home}": "${{home}}/h", "$home${home": "$home${home"} {
		if got, known := Expand(value, properties); got != want || !known {
			t.Errorf("%s gives %q, %t", value, got, known)
		}
	}
	if _, known := Expand("${other}${home}", properties); known {
		t.Error("a property that is not set is known")
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := File{
		"Server": {{2, "org.apache.zookeeper.server.auth.DigestLoginModule",
			map[string]string{"user_alice": "s3cret", "user_bob": "a \"b\" \\ \tA//", "debug": "true"}}},
		"Empty":          nil,
		"Quorum Learner": {{9, "a.B", map[string]string{"keyTab": "${home}${/}k"}}, {10, "a.C", map[string]string{}}},
	}
	for name, text := range map[string]string{
		"clean":            sample,
		"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(sample, "\n", "\r"),
		"byte order mark":  "\ufeff" + sample,
		"no final newline": strings.TrimSpace(sample),
		"single slashes":   strings.NewReplacer("// who", "/ who", "true;", "true; /").Replace(sample) + "/",
		"an open comment":  sample + "/* Old {};",
		"an open quote":    strings.Replace(sample, "//'", "//", 1),
		"no-break spaces":  strings.ReplaceAll(sample, "  ", "\u00a0\u00a0"),
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if got, err := Parse("// nothing\n"); err != nil || len(got) != 0 {
		t.Errorf("an empty file gives %v, %v", got, err)
	}
}

func TestAFaultIsNamedWithItsLineAndWithoutThePassword(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"true;", `"s3cret;`, "line 5: a quotation mark is not closed"},
		{`"s3cret"`, `“s3cret”`, "line 3: a typographic quotation mark"},
		{`"s3cret"`, `pass!s3cret`, "line 3: expected an option"},
		{`"s3cret"`, `pass s3cret`, "line 4: expected = after"},
		{`"s3cret"`, `"s3cret";`, "line 4: expected required"},
		{`"${home}${/}k"`, "/s3cret", "line 9: a slash begins a comment"},
		{`"s3cret"`, `#s3cret`, "line 3: a comment begins with //"},
		{"true;", "true", "line 6: expected an option, or ;"},
		{"true;\n};", "true;\n}", "line 7: expected ; after the }"},
		{"sufficient;\n};", "sufficient;", "line 10: expected a login module, or the }"},
		{"*/", "", "line 3: a comment is not closed"},
		{"Empty", "Server", "line 7: a second section"},
		{"Server {", "\xff\xfeServer {", "line 1: the file is not UTF-8"},
	} {
		_, err := Parse(strings.Replace(sample, c.old, c.new, 1))
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("with %s: got %v, want %s", c.new, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(`a{b required c="\";};`)
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Parse(text); (file == nil) == (err == nil) {
			t.Errorf("got %v and %v", file, err)
		}
	})
}
