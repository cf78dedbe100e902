package main

import "testing"

func TestOnlyWholeSnapshotsCount(t *testing.T) {
	w := newSnapshotWatch()
	for i, step := range []struct {
		event fileEvent
		name  string
		began int
		ended int
	}{
		{written, "snapshot.1", 0, 0}, // It began before the watch did.
		{created, "log.2", 0, 0},
		{created, "snapshot.2", 1, 0},
		{written, "log.1", 1, 0},
		{written, "snapshot.2", 1, 1},

		{created, "zabkeeper.tmp.1", 2, 1},
		{created, "zabkeeper.tmp.2", 2, 1},
		{renamedFrom, "zabkeeper.tmp.2", 2, 1},
		{renamedTo, "log.3", 2, 1},
		{written, "zabkeeper.tmp.1", 2, 1},
		{renamedFrom, "zabkeeper.tmp.1", 2, 1},
		{renamedTo, "snapshot.3", 2, 2},
	} {
		if w.record(step.event, step.name); len(w.began) != step.began || len(w.ended) != step.ended {
			t.Fatalf("step %d: %d have begun, and %d have ended", i, len(w.began), len(w.ended))
		}
	}
	if first, second := <-w.began, <-w.began; first != "" || second != "snapshot.2" {
		t.Errorf("the snapshots began after %q and %q", first, second)
	}
}
