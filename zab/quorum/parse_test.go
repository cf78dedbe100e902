package quorum

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

// The properties library parses on a goroutine, which bad text must not strand.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func mustParse(t testing.TB, text string) *Membership {
	t.Helper()
	m, err := Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return m
}

var serverLines = map[string]string{
	"a:1:2":                      "a:1:2:participant",
	"a:1:2:OBSERVER":             "a:1:2:observer",
	"a:1:2:participant ;3":       "a:1:2:participant;0.0.0.0:3",
	"a:1:2;b:3":                  "a:1:2:participant;b:3",
	"a:1:2;0":                    "a:1:2:participant;0.0.0.0:0",
	"a:1:2:;":                    "a:1:2:participant",
	":1:2;:3":                    "localhost:1:2:participant;localhost:3",
	"[::1]:1:2;[2001:DB8::a]:3":  "[0:0:0:0:0:0:0:1]:1:2:participant;[2001:db8:0:0:0:0:0:a]:3",
	"[::ffff:10.0.0.1]:1:2":      "10.0.0.1:1:2:participant",
	"[fe80::1%eth0]:1:2":         "[fe80:0:0:0:0:0:0:1%eth0]:1:2:participant",
	"b:3:4:observer|a:1:2|a:1:2": "a:1:2|b:3:4:observer",
}

func TestServerLinesArePrintedInFull(t *testing.T) {
	for line, want := range serverLines {
		s, err := parseServer(1, line)
		if err != nil || s.line() != want {
			t.Errorf("%q gives %q, %v; want %q", line, s.line(), err, want)
		}
	}
}

func TestServerAddresses(t *testing.T) {
	m := mustParse(t, "server.7=b:3:4|[::1]:1:2;5\nserver.8=c:1:2")
	s, _ := m.Server(7)
	got := slices.Concat(s.QuorumAddresses(), s.ElectionAddresses(), []string{s.ClientAddress()})
	want := []string{"[0:0:0:0:0:0:0:1]:1", "b:3", "[0:0:0:0:0:0:0:1]:2", "b:4", "0.0.0.0:5"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !m.MultiAddress() || mustParse(t, "server.8=c:1:2").MultiAddress() {
		t.Error("MultiAddress is wrong")
	}
}

func TestText(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"properties syntax": {
			"# note\r\nserver.2 : b\\:1:\\\r\n  2 \rserver.1 a:1:2\nversion=10000000A",
			"server.1=a:1:2:participant\nserver.2=b:1:2:participant\nversion=10000000a",
		},
		"Java's hash order": {
			"server.11=a:1:2\nserver.21=b:1:2\nserver.31=c:1:2",
			"server.21=b:1:2:participant\nserver.11=a:1:2:participant\nserver.31=c:1:2:participant\nversion=0",
		},
		"groups": {
			"server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2:observer\ngroup.5=2:1\nweight.2=4",
			"server.1=a:1:2:participant\nserver.2=b:1:2:participant\nserver.3=c:1:2:observer\ngroup.5=1:2\nweight.1=1\nweight.2=4\nversion=0",
		},
	} {
		if got := mustParse(t, c.text).String(); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}

func TestBadText(t *testing.T) {
	const one = "server.1=a:1:2\n"
	for text, want := range map[string]string{
		"":                        "no participant",
		"server.1=a:1:2:observer": "no participant",
		"server.1=":               "does not fit",
		"server.1=a:1":            "does not fit",
		"server.1=|;3":            "does not fit",
		"server.1=a:1:2;3;4":      "does not fit",
		"server.1=a:1:2;b:3:4":    "does not fit",
		"server.1=[::1:1:2":       "does not fit",
		"server.1=fe80::1:1:2":    "in brackets",
		"server.1=[a:b]:1:2":      "not an IPv6 address",
		"server.1=a b:1:2":        "not a host",
		`server.1=a\nb:1:2`:       "not a host",
		"server.1=a:x:2":          `"x" is not a port`,
		"server.1=a:1:65536":      "not a port",
		"server.1=a:1:2;-1":       "not a port",
		"server.1=a:1:1":          "must differ",
		"server.1=a:1:2:voter":    "neither participant nor observer",
		"server.1=a:1:2:observer|b:1:2:participant": "disagree",
		"server.x=a:1:2":                                  "not a number",
		one + "server.01=b:1:2":                           "same id",
		one + "version=xyz":                               "not a number",
		one + "tickTime=1":                                "only server.N",
		one + " = 1":                                      "no key",
		one + `version=\u12`:                              "unicode",
		one + "weight.1=1":                                "in no group",
		one + "groups=1":                                  "not a number",
		one + "group.1=":                                  "not a number",
		one + "group.1=1:2":                               "2 is not a participant",
		one + "group.1=1\ngroup.2=1":                      "in a group already",
		one + "group.1=1\nweight.1=-1":                    "negative",
		one + "group.1=1\nweight.1=1.5":                   "not a number",
		one + "group.1=1:2\nweight.2=9223372036854775807": "too large",
	} {
		_, err := Parse(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
		if errors.Is(err, ErrNotNumber) != (want == "not a number") {
			t.Errorf("%q: %v is marked wrongly", text, err)
		}
	}
}

// checkRoundTrip checks that a peer that parses m's text gets m.
func checkRoundTrip(t *testing.T, m *Membership) {
	t.Helper()
	if back := mustParse(t, m.String()); !reflect.DeepEqual(back, m) {
		t.Fatalf("%q comes back as %q", m, back)
	}
}

func FuzzServerLine(f *testing.F) {
	for line := range serverLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if m, err := FromProperties(map[string]string{"server.1": line, "server.2": "a:1:2"}); err == nil {
			checkRoundTrip(t, m)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("server.1=a:1:2;3\nserver.2=b:1:2:observer\nversion=100000000")
	f.Add("server.1=a:1:2\nserver.2=b:1:2\ngroup.1=1\ngroup.2=2:3\nweight.3=2")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := Parse(text); err == nil {
			checkRoundTrip(t, m)
		}
	})
}
