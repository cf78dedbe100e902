package store

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func TestALoweredAcceptedEpochIsRaisedFromTheCheckpoint(t *testing.T) {
	history := span(1, 1, 2)
	for name, c := range map[string]struct {
		written files
		want    string
	}{
		"an intact history":    {nil, "7"},
		"a damaged history":    {files{"log.100000001": []byte("junk instead of a log")}, "7"},
		"a member that heals":  {files{damagedName: nil}, "7"},
		"Apache has run since": {files{"snapshot.100000002": snapshotOf(t, history, lastOf(history))}, "3"},
	} {
		d := memfs.New()
		s := mustStart(t, d, options(), nil)
		must(t, s.SetAcceptedEpoch(7), s.SetCurrentEpoch(1), commit(s, history), s.Close())
		write(t, d, dir+acceptedName, []byte("3"))
		for file, content := range c.written {
			write(t, d, dir+file, content)
		}
		s, err := Open(d, options())
		must(t, err)
		if _, err := s.Load(&state{}); err != nil {
			must(t, s.Quarantine(err))
		}
		_, _, err = s.Epochs(s.last)
		if got := string(read(t, d, dir+acceptedName)); err != nil || got != c.want {
			t.Errorf("%s: the accepted epoch is %s, want %s: %v", name, got, c.want, err)
		}
	}
}
