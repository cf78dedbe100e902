package store

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func adoptBackup(s *Store, history zxids) error {
	p, err := s.WriteSnapshot(SnapshotInfo{Zxid: lastOf(history)}, body(history))
	if err != nil {
		return err
	}
	return s.Adopt(p)
}

func TestAdoptIsAllOrNothing(t *testing.T) {
	old, backup := span(0, 1, 9), slices.Concat(span(0, 1, 3), span(1, 1, 1))
	d, rng := smallPages(), rand.New(rand.NewPCG(1, 2))
	s := mustStart(t, d, options(), nil)
	must(t, commit(s, old))
	var cuts []*memfs.Disk
	d.SetHook(func(string, string) error {
		for range 8 {
			cuts = append(cuts, d.Crash(rng))
		}
		return nil
	})
	must(t, adoptBackup(s, backup))
	d.SetHook(nil)
	for _, cut := range cuts {
		_, st, err := start(cut, options())
		if must(t, err); !slices.Equal(st.history, old) && !slices.Equal(st.history, backup) {
			t.Fatalf("after a power cut the history is %v", st.history)
		}
	}
	mustStart(t, d.Crash(rng), options(), backup)
	must(t, commit(s, span(1, 2, 4)))
	mustStart(t, d.Crash(rng), options(), slices.Concat(backup, span(1, 2, 4)))

	// The later txns must never be replayed over the history that was replaced.
	must(t, s.Close(), d.Remove(dir+"/snapshot.100000001"))
	if _, _, err := start(d, options()); !errors.Is(err, ErrCorrupt) {
		t.Errorf("without the adopted snapshot: got %v, want damage", err)
	}
}
