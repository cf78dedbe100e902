package precedence

import (
	"maps"
	"testing"
)

func TestTheStrongestSourceWins(t *testing.T) {
	for present := 1; present < 1<<5; present++ { // Each bit stands for one source.
		var sources [5]map[string]int
		var want int
		for i := range sources {
			if present&(1<<i) != 0 {
				sources[i], want = map[string]int{"a.b": i}, i
			}
		}
		if got := Resolve(sources[0], sources[1], sources[2], sources[3], sources[4]); !maps.Equal(got, map[string]int{"a.b": want}) {
			t.Errorf("sources %05b: got %v, want the value of source %d", present, got, want)
		}
	}
}

func TestNamesAreNeitherFoldedNorNested(t *testing.T) {
	want := map[string]string{"superUser": "1", "superUser.a": "2", "superUser.A": "3", "superUser.a.b": "", "superUser.": "5"}
	for i := range 5 {
		var sources [5]map[string]string
		sources[i] = want
		if got := Resolve(sources[0], sources[1], sources[2], sources[3], sources[4]); !maps.Equal(got, want) {
			t.Errorf("source %d: got %v", i, got)
		}
	}
}
