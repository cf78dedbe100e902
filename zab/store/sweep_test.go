package store

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// damages yields the directory with one file missing, and at every offset of it
// with a flipped bit, cut short, and with a run of zeros.
func damages(intact files, name string) iter.Seq2[string, files] {
	return func(yield func(string, files) bool) {
		content, all := intact[name], maps.Clone(intact)
		try := func(what string, offset int, damaged []byte) bool {
			all[name] = damaged
			return slices.Equal(damaged, content) || yield(fmt.Sprint(name, " ", what, " at ", offset), all)
		}
		for i := range content {
			if !try("flipped", i, flipped(content, i, 1<<(i%8))) || !try("cut", i, content[:i]) ||
				!try("zeroed", i, zeroed(content, i, min(i+32, len(content)))) {
				return
			}
		}
		delete(all, name)
		yield(name+" missing", all)
	}
}

var helpful = regexp.MustCompile(dir + `(log|snapshot)\.\S+( \(missing\))? at offset \d+: .+; restore the directory`)

// served returns the history that a server starts with. If it refuses, it must
// say where and what to do, change nothing, and be able to heal as a member.
func served(t *testing.T, all files, o Options, what string) (history zxids, refused bool) {
	t.Helper()
	d := diskWith(t, all)
	_, st, err := start(d, o)
	if err == nil {
		return st.history, false
	}
	if !errors.Is(err, ErrCorrupt) || !helpful.MatchString(err.Error()) || errors.As(err, &intact{}) {
		t.Fatalf("%s: %v", what, err)
	}
	wantUnchanged(t, d, all)
	return nil, true
}

// wantAllOrNothing damages some files in every way. The server must start with its whole
// history, or refuse. It may refuse only if the damaged file is vital.
func wantAllOrNothing(t *testing.T, intact files, history zxids, o Options, spare, vital []string) {
	t.Helper()
	for _, name := range slices.Concat(spare, vital) {
		if len(intact[name]) == 0 {
			t.Fatalf("there is no %s", name)
		}
		for what, all := range damages(intact, name) {
			got, refused := served(t, all, o, what)
			if refused && !slices.Contains(vital, name) || !refused && !slices.Equal(got, history) {
				t.Fatalf("%s: serves %v", what, got)
			}
		}
	}
}

func TestDamageAnywhereIsHarmlessOrRefused(t *testing.T) {
	o := options()
	o.PreAllocBytes = 128
	t.Run("after kill -9", func(t *testing.T) {
		intact, history := killedServer(t, o)
		wantAllOrNothing(t, intact, history, o, []string{checkpointName, "snapshot.0", "snapshot.100000002", "log.100000001"},
			[]string{"log.100000003", "log.100000005", "log.200000001"})
	})
	t.Run("after a leader's snapshot and a clean stop", func(t *testing.T) {
		d := memfs.New()
		l := &life{store: mustStart(t, d, o, nil)}
		must(t, l.install(span(1, 1, 2)), l.commit(span(2, 1, 2)), l.store.Close())
		wantAllOrNothing(t, contents(t, d), l.history, o, nil, []string{"snapshot.100000002", "log.200000001"})
	})
	for _, o.Compression = range []string{gzipSuffix, snappySuffix} {
		t.Run(o.Compression, func(t *testing.T) {
			intact, history := killedServer(t, o)
			wantAllOrNothing(t, intact, history, o, []string{"snapshot.100000002." + o.Compression}, nil)
		})
	}
}

// This is the window that docs/operate/storage.md states.
func TestWithoutACheckpointOnlyTheEndOfAnEpochIsLostUnseen(t *testing.T) {
	o := options()
	o.PreAllocBytes = 128
	intact, history := killedServer(t, o)
	delete(intact, checkpointName)
	ends := map[string]zxids{"log.100000005": span(1, 5, 6), "log.200000001": span(2, 1, 2)}
	for name := range intact {
		for what, all := range damages(intact, name) {
			got, refused := served(t, all, o, what)
			end, matches := ends[name], refused || slices.Equal(got, history)
			if len(end) > 0 && strings.Contains(what, "flipped") {
				end = end[len(end)-1:] // Damage to an earlier record is seen, because records follow it.
			}
			for i := range end {
				from := slices.Index(history, end[i])
				matches = matches || slices.Equal(got, slices.Concat(history[:from], history[from+len(end)-i:]))
			}
			if !matches {
				t.Fatalf("%s: serves %v", what, got)
			}
		}
	}
}

func TestDamageToAnEpochFileIsRefusedUnlessItLeavesAPossibleValue(t *testing.T) {
	d := memfs.New()
	s := mustStart(t, d, options(), nil)
	history := span(12, 1, 2)
	must(t, s.SetAcceptedEpoch(14), s.SetCurrentEpoch(12), commit(s, history))
	intact := contents(t, d)
	try := func(name, what string, all files) {
		d := diskWith(t, all)
		for range 2 { // A refusal must not destroy its own evidence.
			s := mustStart(t, d, options(), history)
			accepted, current, err := s.Epochs(lastOf(history))
			switch stored := string(all[name]); {
			case err != nil:
				if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "Epoch at offset 0") {
					t.Fatalf("%s: %v", what, err)
				}
			case current < 12 || accepted < current || accepted < 14 || accepted > 14 && fmt.Sprint(accepted) != stored:
				t.Fatalf("%s: starts with accepted epoch %d and current epoch %d", what, accepted, current)
			}
			must(t, s.Close())
		}
	}
	for _, name := range []string{acceptedName, currentName} {
		for what, all := range damages(intact, name) {
			try(name, what, all)
		}
		for bit := range 8 * len(intact[name]) {
			all := maps.Clone(intact)
			all[name] = flipped(intact[name], bit/8, 1<<(bit%8))
			try(name, fmt.Sprintf("%s is %q", name, all[name]), all)
		}
	}
}

// A later epoch or snapshot than the checkpoint knows of would be taken for Apache's work.
func TestAPowerCutDoesNotVoidTheCheckpoint(t *testing.T) {
	for name, step := range map[string]func(*Store) error{
		"after a promise":  func(s *Store) error { return s.SetAcceptedEpoch(2) },
		"after a snapshot": func(s *Store) error { return publish(s, span(1, 1, 2)) },
	} {
		for seed := range uint64(10) {
			d := memfs.New()
			s := mustStart(t, d, options(), nil)
			must(t, s.SetAcceptedEpoch(1), commit(s, span(1, 1, 4)), s.Close())
			must(t, step(mustStart(t, d, options(), span(1, 1, 4))))
			d = d.Crash(rand.New(rand.NewPCG(seed, 1)))
			must(t, d.Remove(dir+"log.100000001"))
			if _, st, err := start(d, options()); !errors.Is(err, ErrCorrupt) {
				t.Errorf("%s, without its log: it recovers %+v, %v", name, st, err)
				break
			}
		}
	}
}
