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
	o := options{
		time: 2 * time.Minute, pause: 1500 * time.Millisecond, pauseEvery: 200 * time.Millisecond, reportEvery: 200 * time.Millisecond,
		znodes: 2000, ephemerals: 100, enough: func(t *trial) bool { return t.elections > 0 && t.closes.Load() > 0 },
	}
	var out strings.Builder
	err := run(o, t.TempDir(), &out)
	if err == nil || !strings.HasPrefix(err.Error(), "FAIL: the epoch changed") ||
		!regexp.MustCompile(`elections [1-9].* [1-9]\d* large sessions closed`).MatchString(out.String()) {
		t.Fatalf("got %v after\n%s", err, &out)
	}
}
