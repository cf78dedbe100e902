package survey

import (
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/word"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// reportOf takes each member as its implementation, or "-" if it is down, and then the fields of its own word.
func reportOf(members ...string) *Report {
	r := &Report{}
	for n, text := range members {
		implementation, fields, _ := strings.Cut(text, " ")
		own := word.Fields(strings.ReplaceAll(fields, " ", "\n"), "=")
		r.Members = append(r.Members, &Member{ID: new(quorum.ServerID(n + 1)), Implementation: implementation, own: own})
	}
	return r
}

func TestWhoHoldsContinuityBack(t *testing.T) {
	const on, remembers3 = "ZabKeeper continuity=on", "ZabKeeper continuity=on without_continuity=3"
	for want, r := range map[string]*Report{
		"":                                   reportOf("-", "-", "-"),
		"Elections are hidden from clients.": reportOf(remembers3, "-", on),
		"Elections are not hidden from clients: server 3 " + reasons["reported"] + ".":               reportOf(remembers3, on, "-"),
		"Elections are not hidden from clients: server 2 is Apache; server 3 is an older ZabKeeper.": reportOf(on, "Apache", "ZabKeeper"),
		"Elections are not hidden from clients: server 1 has zabkeeper.heartbeatMs=0.":               reportOf("ZabKeeper continuity=off", on, on),
		"Elections are hidden from clients, except those of some observers: server 4 is Apache.":     reportOf(on, on, on, "Apache"),
	} {
		if r.judgeContinuity(parse(t, three+"server.4=d:1:2:observer")); r.Continuity != want {
			t.Errorf("got %q, want %q", r.Continuity, want)
		}
	}
}

func TestTheLastElectionIsNoStartOrRejoinOfALearner(t *testing.T) {
	const started, rejoined = "Z outage_cause=start outage_rejoined=false", "Z outage_cause=leader_silent outage_rejoined=true"
	const elected = "Z outage_cause=leader_closed outage_rejoined=false"
	for want, r := range map[string]*Report{
		"":              reportOf(started, rejoined, "Apache"),
		"leader_closed": reportOf(elected, started, rejoined),
		"quorum_lost":   reportOf(elected, "Z role=leader outage_cause=quorum_lost", elected),
	} {
		var got string
		if r.findLastElection(); r.LastElection != nil {
			got = string(r.LastElection.Cause)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
