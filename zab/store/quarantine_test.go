package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// startMember returns a nil state if the history has been quarantined.
func startMember(fs vfs.FS, o Options) (*Store, *state, error) {
	s, err := Open(fs, o)
	if err != nil {
		return nil, nil, err
	}
	st := &state{}
	if _, err = s.Load(st); err != nil {
		st, err = nil, s.Quarantine(err)
	}
	return s, st, err
}

// damagedMember has accepted epoch 3, and has a bad record in its last log.
func damagedMember(t *testing.T, o Options) *memfs.Disk {
	t.Helper()
	d := smallPages()
	s := mustStart(t, d, o, nil)
	must(t, s.SetAcceptedEpoch(3), s.SetCurrentEpoch(1), commit(s, span(1, 1, 2)), s.Roll(), publish(s, span(1, 1, 2)),
		commit(s, span(1, 3, 4)), s.Close())
	_, logs, err := s.history()
	must(t, err)
	must(t, using(d.Edit, logs[len(logs)-1].path, func(f vfs.File) error {
		_, err := f.WriteAt([]byte{'!'}, int64(len(logHeader))+20)
		return errors.Join(err, f.Sync())
	}))
	return d.Crash(rand.New(rand.NewPCG(1, 1))) // So that no later power cut changes the old files.
}

// historyFiles returns the logs and snapshots wherever they are, as name and content.
func historyFiles(t *testing.T, d *memfs.Disk, path string) map[string]bool {
	t.Helper()
	found := map[string]bool{}
	names, _ := d.List(path) // A file has none.
	for _, name := range names {
		if strings.HasPrefix(name, logPrefix) || strings.HasPrefix(name, snapshotPrefix) {
			found[name+string(read(t, d, path+name))] = true
		}
		maps.Copy(found, historyFiles(t, d, path+name+"/"))
	}
	return found
}

func wantQuarantined(t *testing.T, d *memfs.Disk, o Options, originals map[string]bool, when string) *Store {
	t.Helper()
	s, st, err := startMember(d, o)
	if err != nil || st != nil {
		t.Fatalf("%s: recovers %v, %v", when, st, err)
	}
	if accepted, _, err := s.Epochs(-1); err != nil || accepted != 3 {
		t.Fatalf("%s: accepted epoch %d, %v", when, accepted, err)
	}
	now := historyFiles(t, d, "/")
	for file := range originals {
		if !now[file] {
			t.Fatalf("%s: %.20q is gone", when, file)
		}
	}
	return s
}

func heal(s *Store, history zxids) error {
	l := &life{store: s}
	if err := l.install(history[:3]); err != nil {
		return err
	}
	if err := l.append(history[3:]); err != nil {
		return err
	}
	return s.Healed()
}

func TestADamagedMemberHasNoHistoryUntilItHasAllOfIt(t *testing.T) {
	for name, o := range layouts() {
		if !o.ForceSync {
			continue
		}
		t.Run(name, func(t *testing.T) {
			rng, d, history := rand.New(rand.NewPCG(9, 10)), damagedMember(t, o), span(1, 1, 6)
			originals := historyFiles(t, d, "/")
			if len(originals) != 4 {
				t.Fatalf("it begins with %d files", len(originals))
			}
			d.SetHook(func(op, path string) error {
				if changesDisk(op) {
					for _, after := range []*memfs.Disk{d.Kill(), d.Crash(rng), d.Crash(rng)} {
						if _, st, _ := startMember(after.Kill(), o); st == nil || !slices.Equal(st.history, history) {
							wantQuarantined(t, after, o, originals, fmt.Sprint("before ", op, " ", path))
						}
					}
				}
				return nil
			})
			s, _, err := startMember(d, o)
			must(t, err, heal(s, history))
			mustStart(t, d.Crash(rng), o, history)
		})
	}
}

func TestAnErrorAtEveryOperationOfAQuarantine(t *testing.T) {
	o, rng, injected := layouts()["two directories"], rand.New(rand.NewPCG(11, 12)), errors.New("injected")
	damaged := damagedMember(t, o)
	originals := historyFiles(t, damaged, "/")
	for target, hit := 1, true; hit; target++ {
		d, n := damaged.Kill(), 0
		d.SetHook(func(string, string) error {
			if n++; n == target {
				return injected
			}
			return nil
		})
		_, _, err := startMember(d, o)
		if hit = n >= target; hit != errors.Is(err, injected) {
			t.Fatalf("operation %d: reported as %v", target, err)
		}
		wantQuarantined(t, d.Crash(rng), o, originals, fmt.Sprint("operation ", target))
	}
}

func TestTheMarkerKeepsTheFirstCauseAndStopsAStandaloneServer(t *testing.T) {
	d := damagedMember(t, options())
	for range 2 {
		d = d.Kill()
		wantQuarantined(t, d, options(), nil, "at a start")
	}
	if cause := string(read(t, d, dir+damagedName)); !strings.Contains(cause, "log.100000003 at offset 16") {
		t.Errorf("the marker says %q", cause)
	}
	if _, _, err := start(d.Kill(), options()); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), damagedName) {
		t.Errorf("a standalone server gets %v", err)
	}
}

func TestAMemberThatBeganEmptyIsMarkedUntilItHasHealed(t *testing.T) {
	d, o := memfs.New(), options()
	o.AutoCreateDB = false
	s, _, err := startMember(d, o)
	must(t, err, s.SetAcceptedEpoch(3), (&life{store: s}).install(span(1, 1, 3)))
	wantQuarantined(t, d.Kill(), o, nil, "with a snapshot alone")
	must(t, s.Healed())
	mustStart(t, d.Kill(), o, span(1, 1, 3))
}

func TestWhatALeaderCannotMendIsNotQuarantined(t *testing.T) {
	intact, _ := killedServer(t, options())
	intact[acceptedName], intact[currentName] = []byte("3"), []byte("2")
	breakLog := func(all files) { all["log.200000001"] = flipped(all["log.200000001"], 40, 1) }
	for name, c := range map[string]struct {
		change  func(files, *Options)
		mention string
	}{
		"a lowered jute.maxbuffer": {func(_ files, o *Options) { o.MaxRecordBytes = 33 }, "jute.maxbuffer"},
		"a bad acceptedEpoch":      {func(all files, _ *Options) { breakLog(all); all[acceptedName] = []byte("\x00") }, acceptedName},
		"a low acceptedEpoch":      {func(all files, _ *Options) { breakLog(all); all[acceptedName] = []byte("1") }, acceptedName},
		"no acceptedEpoch":         {func(all files, _ *Options) { breakLog(all); delete(all, acceptedName) }, acceptedName},
		"a bad currentEpoch":       {func(all files, _ *Options) { breakLog(all); all[currentName] = []byte("x") }, currentName},
		"a txn that does not apply": {func(all files, _ *Options) {
			all["log.200000003"] = appendRecord([]byte(logHeader), append(txn(0x200000003).Bytes, 'x'))
		}, "unexpected bytes"},
		"a directory of ZooKeeper 3.4": {func(all files, _ *Options) {
			maps.DeleteFunc(all, func(name string, _ []byte) bool {
				return name == checkpointName || strings.HasPrefix(name, snapshotPrefix)
			})
		}, "snapshot.trust.empty"},
	} {
		t.Run(name, func(t *testing.T) {
			all, o := maps.Clone(intact), options()
			c.change(all, &o)
			d := diskWith(t, all)
			if _, _, err := startMember(d, o); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), c.mention) {
				t.Fatalf("got %v, want ErrCorrupt with %q", err, c.mention)
			}
			wantUnchanged(t, d, all)
		})
	}
}
