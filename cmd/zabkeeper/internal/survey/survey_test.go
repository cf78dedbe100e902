package survey

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

const three = "server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\n"

func parse(t *testing.T, text string) *quorum.Membership {
	t.Helper()
	m, err := quorum.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestWhoMayBeStopped(t *testing.T) {
	const five = three + "server.4=d:1:2\nserver.5=e:1:2\n"
	for _, c := range []struct {
		members, roles string
		synced         *int
		want           string // Whether each member may be stopped, and then whether any one may.
	}{
		{three, "leader follower follower", new(2), "yyy y"},
		{three, "leader follower follower", new(1), "--- n"},
		{three, "leader follower not-serving", nil, "nn- n"},
		{three, "leader follower read-only", nil, "nn- n"},
		{three, "leader follower standalone", nil, "nn- n"},
		{three, "leader leader follower", nil, "--- n"},
		{three, "unreachable follower follower", nil, "--- n"},
		{five, "leader follower follower follower unknown", nil, "yyyy- y"},
		{five, "leader follower follower unreachable unknown", nil, "nnn-- n"},
		{three + "server.4=d:1:2:observer", "leader follower unreachable observer", nil, "nn-y n"},
		{three + "server.4=d:1:2:observer", "leader follower follower unreachable", nil, "yyy- y"},
		{three + "group.1=1:2:3\nweight.1=3", "leader follower follower", nil, "nyy n"},
	} {
		var r Report
		for n, role := range strings.Fields(c.roles) {
			r.Members = append(r.Members, &Member{ID: new(quorum.ServerID(n + 1)), Role: role, syncedFollowers: c.synced})
		}
		r.judge(parse(t, c.members), nil)
		letter := func(b *bool) string {
			if b == nil {
				return "-"
			}
			return map[bool]string{true: "y", false: "n"}[*b]
		}
		var got string
		for _, m := range r.Members {
			got += letter(m.MayStop)
		}
		if got += " " + letter(r.MayStopOne); got != c.want {
			t.Errorf("%s: got %s, want %s (%s)", c.roles, got, c.want, r.Summary)
		}
	}
}

func TestLag(t *testing.T) {
	for learner, want := range map[proto.Zxid]int64{0x200000007: 0, 0x200000002: 5, 0x200000009: 0, 0x1000000ff: 7, 0: 7} {
		if got := *lag(0x200000007, learner); got != want {
			t.Errorf("%v: got %d, want %d", learner, got, want)
		}
	}
	if got := lag(0x200000007, 0x300000000); got != nil {
		t.Errorf("a lag of %d behind a deposed leader", *got)
	}
}

func TestClientAddress(t *testing.T) {
	for line, want := range map[string]string{
		"a:1:2": "a:9", "a:1:2;3": "a:3", "a:1:2;b:3": "b:3", "[::1]:1:2;[::]:3": "[0:0:0:0:0:0:0:1]:3", "0.0.0.0:1:2;3": "seed:3",
	} {
		if got := (Asker{}).clientAddress(parse(t, fmt.Sprint("server.1=", line)).Servers()[0], "seed:9"); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
