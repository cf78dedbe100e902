//go:build conformance

package main

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

// A pause that is far too long must cost an election, or a run without one would show nothing.
func TestAnElectionFailsTheRun(t *testing.T) {
	const pause = 1500 * time.Millisecond
	o := options{time: 3 * pause, pause: pause, pauseEvery: time.Millisecond, znodes: 2000, ephemerals: 100}
	var out strings.Builder
	// The time is enough for a pause of each member, and so of the leader.
	err := run(o, t.TempDir(), &out)
	if err == nil || !regexp.MustCompile(`elections [1-9].* [1-9]\d* large sessions closed`).MatchString(out.String()) {
		t.Fatalf("got %v after\n%s", err, &out)
	}
}
