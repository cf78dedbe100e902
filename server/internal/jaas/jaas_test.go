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

var properties = map[string]string{"home": "/h", "/": "/"}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := File{
		"Server": {{2, "org.apache.zookeeper.server.auth.DigestLoginModule",
			map[string]string{"user_alice": "s3cret", "user_bob": "a \"b\" \\ \tA//", "debug": "true"}}},
		"Empty":          nil,
		"Quorum Learner": {{9, "a.B", map[string]string{"keyTab": "/h/k"}}, {10, "a.C", map[string]string{}}},
	}
	for name, text := range map[string]string{
		"clean":            sample,
		"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(sample, "\n", "\r"),
		"byte order mark":  "\ufeff" + sample,
		"no final newline": strings.TrimSpace(sample),
		"no-break spaces":  strings.ReplaceAll(sample, "  ", "\u00a0\u00a0"),
	} {
		if got, err := Parse(text, properties); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if got, err := Parse("// nothing\n", nil); err != nil || len(got) != 0 {
		t.Errorf("an empty file gives %v, %v", got, err)
	}
}

func TestAFaultIsNamedWithItsLineAndWithoutThePassword(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"s3cret"`, `"s3cret`, "line 3: a quotation mark is not closed"},
		{`"s3cret"`, `“s3cret”`, "line 3: a typographic quotation mark"},
		{`"s3cret"`, `pass!s3cret`, "line 3: expected an option"},
		{`"s3cret"`, `pass s3cret`, "line 4: expected = after"},
		{`"s3cret"`, `"s3cret";`, "line 4: expected required"},
		{`"s3cret"`, `"${s3cret}"`, "line 3: a value has a ${property}"},
		{`"s3cret"`, `#s3cret`, "line 3: a comment begins with //"},
		{"true;", "true", "line 6: expected an option, or ;"},
		{"true;\n};", "true;\n}", "line 7: expected ; after the }"},
		{"sufficient;\n};", "sufficient;", "line 10: expected a login module, or the }"},
		{"*/", "", "line 3: a comment is not closed"},
		{"Empty", "Server", "line 7: a second section"},
		{"Server {", "\xff\xfeServer {", "line 1: the file is not UTF-8"},
	} {
		_, err := Parse(strings.Replace(sample, c.old, c.new, 1), properties)
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("with %s: got %v, want %s", c.new, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(`a{b required c="\";};`)
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Parse(text, properties); (file == nil) == (err == nil) {
			t.Errorf("got %v and %v", file, err)
		}
	})
}
