package main

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestANameSetAcceptsOnlyItsOwnListing(t *testing.T) {
	var set nameSet
	for _, name := range []string{"a", "gone", "b"} {
		set.add(name)
	}
	set.remove("gone")
	for name, c := range map[string]struct {
		names    []string
		statSize int
		want     bool
	}{
		"in order":     {[]string{"a", "b"}, statSize, true},
		"reversed":     {[]string{"b", "a"}, statSize, true},
		"another name": {[]string{"a", "gone"}, statSize, false},
		"one twice":    {[]string{"a", "a"}, statSize, false},
		"one missing":  {[]string{"a"}, statSize, false},
		"a short Stat": {[]string{"a", "b"}, statSize - 1, false},
	} {
		frame := wire.Frame(1, int64(1), 0, c.names, make(wire.Raw, c.statSize))
		if got := set.listedIn(frame); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
