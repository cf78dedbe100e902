package store

import (
	"errors"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func TestTruncate(t *testing.T) {
	history := slices.Concat(span(0, 1, 8), span(1, 1, 2))
	before := files{
		"snapshot.2": snapshotOf(t, history[:2], 2), "snapshot.4": snapshotOf(t, history[:4], 6),
		"log.3": logOf(history[2:7]), "log.5": logOf(history[4:5]), "log.6": logOf(history[5:]),
	}
	for after, want := range map[proto.Zxid][]string{
		1:           nil, // No snapshot would remain.
		2:           {"snapshot.2"},
		3:           {"log.3", "snapshot.2"},
		5:           {"log.3", "log.5", "snapshot.2"},
		6:           {"log.3", "log.5", "log.6", "snapshot.2", "snapshot.4"},
		9:           nil, // Not in the log.
		0x100000000: nil,
		0x100000002: {"log.3", "log.5", "log.6", "snapshot.2", "snapshot.4"},
		0x100000003: nil,
	} {
		t.Run(after.String(), func(t *testing.T) {
			d, kept := diskWith(t, before), history
			s := mustStart(t, d, options(), history)
			loaded := contents(t, d)
			if err := s.Truncate(after); want != nil {
				must(t, err)
				wantFiles(t, d, want...)
				kept = history[:slices.Index(history, after)+1]
			} else if !errors.Is(err, ErrNoSnapshot) {
				t.Fatalf("got %v, want ErrNoSnapshot", err)
			} else {
				wantUnchanged(t, d, loaded)
			}
			must(t, commit(s, span(2, 1, 1)))
			mustStart(t, d.Kill(), options(), slices.Concat(kept, span(2, 1, 1)))
		})
	}
}

func TestTruncateDoesNotRelyOnADamagedSnapshot(t *testing.T) {
	five := span(0, 1, 5)
	d := diskWith(t, files{
		"snapshot.1": flipped(snapshotOf(t, five[:1], 1), 20, 1), "snapshot.5": snapshotOf(t, five, 5), "log.1": logOf(five),
	})
	if err := mustStart(t, d, options(), five).Truncate(3); !errors.Is(err, ErrNoSnapshot) {
		t.Fatalf("got %v, want ErrNoSnapshot", err)
	}
}

func TestPublishDiscardsWhatIsOutdated(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*life) error
		want      []string
	}{
		"truncated to it":    {func(l *life) error { return l.truncate(3) }, []string{"log.1", "snapshot.0", "snapshot.3"}},
		"truncated below it": {func(l *life) error { return l.truncate(2) }, []string{"log.1", "snapshot.0"}},
		"and a new epoch": {
			func(l *life) error { return errors.Join(l.truncate(2), l.commit(span(1, 1, 1))) },
			[]string{"log.1", "log.100000001", "snapshot.0"},
		},
		"installed below it": {func(l *life) error { return l.install(span(0, 1, 2)) }, []string{"snapshot.2"}},
		"installed above it": {func(l *life) error { return l.install(span(0, 1, 9)) }, []string{"snapshot.9"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := memfs.New()
			l := &life{store: mustStart(t, d, options(), nil)}
			must(t, l.commit(span(0, 1, 5)))
			early, err := l.store.WriteSnapshot(SnapshotInfo{Zxid: 3}, body(span(0, 1, 3)))
			must(t, err, c.meanwhile(l))
			// The second snapshot was frozen as early as the first, but its writing began later.
			must(t, l.store.Publish(early), publish(l.store, span(0, 1, 3)))
			wantFiles(t, d, c.want...)
		})
	}
}

func TestPurge(t *testing.T) {
	history := span(0, 1, 9)
	all := files{"log.1": logOf(history[:1]), "log.2": logOf(history[1:4]), "log.5": logOf(history[4:]), "snapshot.8": nil}
	for _, n := range (zxids{0, 2, 4, 6, 7}) {
		all[fileAt("", snapshotPrefix, n).path] = snapshotOf(t, history[:n], n)
	}
	d := diskWith(t, all)
	s := mustStart(t, d, options(), history)
	must(t, s.Purge(4))
	wantFiles(t, d, "log.2", "log.5", "snapshot.2", "snapshot.4", "snapshot.6", "snapshot.7", "snapshot.8")
	must(t, s.Purge(1))
	wantFiles(t, d, "log.2", "log.5", "snapshot.4", "snapshot.6", "snapshot.7", "snapshot.8")
	mustStart(t, d.Kill(), options(), history)
}

func TestAFailedPurgeDeletesTheRestAndLeavesTheStoreUsable(t *testing.T) {
	history := span(0, 1, 9)
	all := files{"log.1": logOf(history[:1]), "log.2": logOf(history[1:])}
	for _, n := range (zxids{0, 2, 4, 6, 7}) {
		all[fileAt("", snapshotPrefix, n).path] = snapshotOf(t, history[:n], n)
	}
	d := diskWith(t, all)
	s := mustStart(t, d, options(), history)
	denied := errors.New("permission denied")
	d.SetHook(func(op, path string) error {
		if op == "remove" && path == dir+"snapshot.0" {
			return denied
		}
		return nil
	})
	if err := s.Purge(3); !errors.Is(err, denied) {
		t.Fatalf("got %v, want %v", err, denied)
	}
	wantFiles(t, d, "log.2", "snapshot.0", "snapshot.4", "snapshot.6", "snapshot.7")
	must(t, s.Append(txns(zxids{10})))
	must(t, s.Sync())
	mustStart(t, d.Kill(), options(), span(0, 1, 10))
}
