package control

import (
	"fmt"
	"slices"
	"testing"
)

func TestLargestKeepsTheSameRowsInAnyOrder(t *testing.T) {
	for _, step := range []int{1, 7, 999} {
		l := Largest{Order: ByZnodes, Limit: 3}
		for i := range 1000 {
			n := i * step % 1000
			l.Offer(fmt.Appendf(nil, "/%03d", n), SubtreeUsage{Znodes: int64(n / 500), Bytes: int64(n % 2)})
		}
		if want := []SubtreeUsage{{"/501", 1, 1, 0, 0}, {"/503", 1, 1, 0, 0}, {"/505", 1, 1, 0, 0}}; !slices.Equal(l.Rows(), want) {
			t.Errorf("in steps of %d: got %v, want %v", step, l.Rows(), want)
		}
	}
}

func TestWatchesDoNotCrowdOutEphemerals(t *testing.T) {
	holdings := map[int]Holding{1: {Watches: 900}, 2: {Watches: 800}, 3: {Watches: 700}, 4: {Ephemerals: 2}, 5: {}}
	if got, want := LargestHolders(holdings, 3), []int{1, 2, 4}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
