package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		"":                          {},
		"  # a comment":             {},
		"get\t/a#b  # it's a note":  {"get", "/a#b"},
		`set a\ b '' ""`:            {"set", "a b", "", ""},
		`'{"a": "\n"}' "it's"x'|'`:  {`{"a": "\n"}`, "it'sx|"},
		`"\n\xff\u202e\"\\" "\d+"`:  {"\n\xff\u202e\"\\", `\d+`},
		`\# \> a>b '>' $HOME ~ * ü`: {"#", ">", "a>b", ">", "$HOME", "~", "*", "ü"},
	} {
		if got, err := Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %q and %v, want %q", line, got, err, want)
		}
	}
	for _, line := range []string{`get 'a`, `get "a\"`, `get a\`, "create /a >file", "ls | wc", "ls ; ls"} {
		if got, err := Split(line); err == nil {
			t.Errorf("%s gives %q", line, got)
		}
	}
}

func TestAnyWordsAreJoinedAsPrintableTextAndSplitAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := []string{rapid.String().Draw(t, "text"), string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))}
		line := Join(words)
		got, err := Split(line)
		if err != nil || !slices.Equal(got, words) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("%q gives %q and %v", line, got, err)
		}
	})
}

func TestCompletionQuotesWhatItAdds(t *testing.T) {
	completer := Completer(func(_ []string, partial string) []string {
		return slices.DeleteFunc([]string{"/a b/", "/e\x1b[2J", "/xä", "/xö"}, func(s string) bool { return !strings.HasPrefix(s, partial) })
	})
	for head, want := range map[string]string{
		"ls ": "ls /", "ls /a": `ls "/a b/"`, `ls '/a `: `ls "/a b/"`, "ls /e": `ls "/e\x1b[2J" `, "ls /x": "ls /x", "ls /z": "ls /z",
	} {
		if got, _ := completer.complete(head); got != want {
			t.Errorf("%q becomes %q, want %q", head, got, want)
		}
	}
	_, choices := completer.complete("ls /")
	if got, want := columns(choices, 30), "\"a b/\"      \"e\\x1b[2J\"\nxä          xö\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheHistoryFileIsPrivateAndBounded(t *testing.T) {
	name, old := filepath.Join(t.TempDir(), "history"), ""
	for i := range 3 * mostRemembered {
		old += fmt.Sprintln("get", i)
	}
	if err := os.WriteFile(name, []byte(old+"\x1b[2J\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	h, err := OpenHistory(name)
	if err != nil {
		t.Fatal(err)
	}
	h.Save("pwd")
	h.Close()
	content, _ := os.ReadFile(name)
	info, _ := os.Stat(name)
	if h.At(0) != "get 2999" || string(content) != old[strings.Index(old, "get 2000"):]+"pwd\n" || info.Mode() != 0o600 {
		t.Errorf("the newest line is %q, and the file has %d bytes and the mode %v", h.At(0), len(content), info.Mode())
	}
}
