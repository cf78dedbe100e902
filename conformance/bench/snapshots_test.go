package main

import "testing"

func TestOnlyWholeSnapshotsCount(t *testing.T) {
	w := newSnapshotWatch()
	for i, step := range []struct {
		event fileEvent
		name  string
		busy  bool
		ended int
	}{
		{written, "snapshot.1", false, 0}, // It began before the watch did.
		{created, "log.2", false, 0},
		{created, "snapshot.2", true, 0},
		{written, "log.1", true, 0},
		{written, "snapshot.2", false, 1},

		{created, "zabkeeper.tmp.1", true, 1},
		{created, "zabkeeper.tmp.2", true, 1},
		{renamedFrom, "zabkeeper.tmp.2", true, 1},
		{renamedTo, "log.3", true, 1},
		{written, "zabkeeper.tmp.1", true, 1},
		{renamedFrom, "zabkeeper.tmp.1", true, 1},
		{renamedTo, "snapshot.3", false, 2},
	} {
		if w.record(step.event, step.name); w.busy.Load() != step.busy || len(w.ended) != step.ended {
			t.Fatalf("step %d: busy is %v, and %d have ended", i, w.busy.Load(), len(w.ended))
		}
	}
}
