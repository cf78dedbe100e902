package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func TestOnTheRealDisk(t *testing.T) {
	o := options()
	o.DataDir, o.LogDir, o.PreAllocBytes = filepath.Join(t.TempDir(), "new", "data"), t.TempDir(), 64<<20
	l := &life{}
	must(t, l.run(vfs.OS(), o))
	s := mustStart(t, vfs.OS(), o, l.history)
	sameData, sameLogs := o, o
	sameData.LogDir, sameLogs.DataDir = t.TempDir(), t.TempDir()
	for _, second := range []Options{sameData, sameLogs} {
		if _, err := Open(vfs.OS(), second); !errors.Is(err, ErrUnusable) || !errors.Is(err, vfs.ErrLocked) {
			t.Fatalf("a second server got %v", err)
		}
	}
	must(t, s.Close())
	s, err := Open(vfs.OS(), sameLogs) // Its failed attempt kept no lock.
	must(t, err)
	must(t, s.Close())
}

func TestUnusableDirectories(t *testing.T) {
	for mention, o := range map[string]Options{
		"datadir.autocreate":      {DataDir: "/absent"},
		"not a directory":         {DataDir: dir + "log.1", AutoCreateDirs: true},
		"log.1 is misplaced":      {DataDir: "/data", LogDir: "/logs", AutoCreateDirs: true},
		"snapshot.0 is misplaced": {DataDir: "/other", LogDir: "/data", AutoCreateDirs: true},
	} {
		_, err := Open(diskWith(t, files{"log.1": nil, "snapshot.0": nil}), o)
		if !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want ErrUnusable with %q", err, mention)
		}
	}
}

func TestLogLayout(t *testing.T) {
	d := memfs.New()
	s := mustStart(t, d, options(), nil)
	must(t, s.Append([]Txn{{1, []byte(strings.Repeat("\x00", 19) + "\x01")}}))
	want := "ZKLG\x00\x00\x00\x02" + long("\x00") +
		"\x00\x00\x00\x00\x00\x15\x00\x02" + "\x00\x00\x00\x14" + strings.Repeat("\x00", 19) + "\x01" + "B"
	if got := string(read(t, d, dir+"log.1")); got != want+strings.Repeat("\x00", 256-len(want)) {
		t.Fatalf("got %x", got)
	}
}

func TestLogRollsPastItsSizeLimit(t *testing.T) {
	d, o := memfs.New(), options()
	o.LogSizeLimitBytes = 100
	s := mustStart(t, d, o, nil)
	for _, zxid := range span(0, 1, 5) {
		must(t, commit(s, zxids{zxid}))
	}
	wantFiles(t, d, "log.1", "log.3", "log.5", "snapshot.0")
}

func TestAppendRefusesWhatRecoveryWould(t *testing.T) {
	d, o := memfs.New(), options()
	o.MaxRecordBytes = 40
	s := mustStart(t, d, o, nil)
	for name, bad := range map[string]Txn{
		"gap": txn(3), "repeat": txn(1), "short": {2, []byte{1}}, "other zxid": {2, txn(3).Bytes}, "long": {2, padded(txn(2).Bytes)},
	} {
		if err := s.Append([]Txn{txn(1), bad}); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	wantFiles(t, d, "snapshot.0")
}

func TestFailureIsFinal(t *testing.T) {
	for _, failing := range []string{"write", "sync"} {
		d, injected := memfs.New(), errors.New("injected")
		s := mustStart(t, d, options(), nil)
		must(t, commit(s, zxids{1}))
		d.SetHook(func(op, _ string) error { return map[string]error{failing: injected}[op] })
		first := commit(s, zxids{2})
		d.SetHook(nil)
		_, load := s.Load(&state{})
		for i, err := range []error{
			first, load, s.Sync(), s.Append(txns(zxids{3})), s.Roll(), publish(s, zxids{1}), s.Truncate(1), s.Purge(3), s.SetCurrentEpoch(1),
		} {
			if !errors.Is(err, injected) {
				t.Errorf("call %d after a failed %s: %v", i, failing, err)
			}
		}
	}
}

// discard is a file that costs nothing to write to.
type discard struct{ vfs.File }

func (discard) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }
func (discard) Sync() error                            { return nil }

func TestCostOfABatch(t *testing.T) {
	d, o := memfs.New(), options()
	o.PreAllocBytes = 64 << 20
	s, batches := mustStart(t, d, o, nil), txns(span(0, 1, 2000))
	next := func() {
		if s.Append(batches[:200]) != nil || s.Sync() != nil {
			t.Fatal("commit failed")
		}
		batches = batches[200:]
	}
	next()
	var calls []string
	d.SetHook(func(op, path string) error {
		calls = append(calls, op+" "+filepath.Base(path))
		return nil
	})
	next()
	if want := []string{"write log.1", "sync log.1", "write " + checkpointName}; !slices.Equal(calls, want) {
		t.Errorf("calls are %q, want %q", calls, want)
	}
	s.log.file, s.checkpoint.file = discard{}, discard{}
	if n := testing.AllocsPerRun(5, next); n != 0 {
		t.Errorf("%v allocations, want 0", n)
	}
}

func TestEpochs(t *testing.T) {
	for name, c := range map[string]struct {
		accepted, current string
		last              proto.Zxid
		want              string // The two files afterwards, or the damaged one.
	}{
		"missing":               {"", "", proto.NewZxid(3, 7), "3 3"},
		"missing, no history":   {"", "", -1, "0 0"},
		"ahead of the log":      {"12", "11", proto.NewZxid(3, 7), "12 11"},
		"current behind":        {"4", "2", proto.NewZxid(3, 7), "4 3"},
		"accepted behind log":   {"2", "2", proto.NewZxid(3, 7), acceptedName},
		"accepted behind":       {"2", "3", 0, acceptedName},
		"accepted lost":         {"", "3", 0, acceptedName},
		"current is not number": {"3", "\x00", 0, currentName},
		"saved by an editor":    {"\ufeff4\r\n", "2", proto.NewZxid(3, 7), "\ufeff4\r\n 3"},
	} {
		t.Run(name, func(t *testing.T) {
			all := files{}
			for name, text := range map[string]string{acceptedName: c.accepted, currentName: c.current} {
				if text != "" {
					all[name] = []byte(text)
				}
			}
			d := diskWith(t, all)
			s, err := Open(d, options())
			must(t, err)
			accepted, current, err := s.Epochs(c.last)
			if strings.HasSuffix(c.want, "Epoch") {
				if !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), dir+c.want) {
					t.Fatalf("got %v, want ErrCorrupt in %s", err, c.want)
				}
				wantUnchanged(t, d, all)
				return
			}
			must(t, err)
			got := string(read(t, d, dir+acceptedName)) + " " + string(read(t, d, dir+currentName))
			if got != c.want || strings.NewReplacer("\ufeff", "", "\r\n", "").Replace(got) != fmt.Sprint(accepted, current) {
				t.Fatalf("got %d, %d and files %q; want %q", accepted, current, got, c.want)
			}
		})
	}
}

func TestCurrentEpochIsStoredAfterItsHistory(t *testing.T) {
	d := smallPages()
	s := mustStart(t, d, options(), nil)
	must(t, s.Append(txns(span(1, 1, 5))))
	d.SetHook(func(op, _ string) error {
		for seed := uint64(0); op == "rename" && seed < 10; seed++ {
			mustStart(t, d.Crash(rand.New(rand.NewPCG(seed, 0))), options(), span(1, 1, 5))
		}
		return nil
	})
	must(t, s.SetCurrentEpoch(2))
}
