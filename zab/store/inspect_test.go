package store

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

func TestAnInspectorLoadsWithoutRepairing(t *testing.T) {
	torn := append(logOf(span(1, 1, 3)), "torn"...)
	d := diskWith(t, files{"snapshot.0": snapshotOf(t, nil, 0), "log.100000001": torn, "log.100000004": nil})
	before, err := d.List(dir)
	must(t, err)
	i, st := Inspect(d, dir, dir, 0), &state{}
	loaded, err := i.Load(st)
	must(t, err, i.CheckEpochs(loaded.Last))
	unlock, err := i.Lock()
	must(t, err, unlock())
	after, err := d.List(dir)
	must(t, err)
	if !slices.Equal(st.history, span(1, 1, 3)) || !slices.Equal(before, after) || !slices.Equal(read(t, d, dir+"log.100000001"), torn) {
		t.Fatalf("loaded %v, and the directory went from %q to %q", st.history, before, after)
	}
}

// Whichever byte of a log is wrong, only the record with that byte is lost, and a replay
// stops only if it needs that record.
func TestAnInspectorGoesOnPastDamage(t *testing.T) {
	all := span(1, 1, 5)
	for offset := len(logHeader); offset < len(logOf(all[:4])); offset++ {
		hit := 0
		for len(logOf(all[:hit+1])) <= offset {
			hit++
		}
		log := logOf(all)
		log[offset] ^= 0x20
		i := Inspect(diskWith(t, files{"log.100000001": log}), dir, dir, 0)

		var seen zxids
		var faults []int64
		must(t, i.ReadLog(File{Path: dir + "log.100000001"}, func(e Entry) error {
			if e.Fault == "" {
				seen = append(seen, e.Zxid)
			} else if !e.Torn {
				faults = append(faults, e.Offset)
			}
			return nil
		}))
		want := fmt.Sprint(slices.Concat(all[:hit], all[hit+1:]), []int{len(logOf(all[:hit]))})
		if got := fmt.Sprint(seen, faults); got != want {
			t.Fatalf("offset %d: got %s, want %s", offset, got, want)
		}

		seen = nil
		err := i.Replay(all[1], func(t Txn) error {
			seen = append(seen, t.Zxid)
			return nil
		})
		if hit < 2 && (err != nil || !slices.Equal(seen, all[2:])) || hit >= 2 && (!errors.Is(err, ErrCorrupt) || !slices.Equal(seen, all[2:hit])) {
			t.Fatalf("offset %d: replayed %v: %v", offset, seen, err)
		}
	}
}

// An epoch may end at any zxid, so damage before the first txn of the next epoch may hide
// a txn.
func TestAnInspectorDoesNotReplayIntoAnEpochAcrossDamage(t *testing.T) {
	log := logOf(slices.Concat(span(1, 1, 2), span(2, 1, 2)))
	log[len(logOf(span(1, 1, 2)))-2]++
	var seen zxids
	err := Inspect(diskWith(t, files{"log.100000001": log}), dir, dir, 0).Replay(0, func(t Txn) error {
		seen = append(seen, t.Zxid)
		return nil
	})
	if !errors.Is(err, ErrCorrupt) || !slices.Equal(seen, span(1, 1, 1)) {
		t.Fatalf("replayed %v: %v", seen, err)
	}
}

// A growingFS lets a server write more of its log after each read of that log.
type growingFS struct {
	vfs.FS
	grow func()
}

type growingFile struct {
	vfs.File
	grow func()
}

func (g growingFS) Open(path string) (vfs.File, error) {
	f, err := g.FS.Open(path)
	if err != nil || path != dir+"log.100000001" {
		return f, err
	}
	return growingFile{f, g.grow}, nil
}

func (g growingFile) ReadAt(b []byte, offset int64) (int, error) {
	defer g.grow()
	return g.File.ReadAt(b, offset)
}

func TestAnInspectorTakesNoGrowingLogForDamaged(t *testing.T) {
	whole, snapshot := logOf(span(1, 1, 6)), snapshotOf(t, nil, 0)
	for name, reader := range map[string]func(*Inspector) error{
		"Load": func(i *Inspector) error {
			_, err := i.Load(&state{})
			return err
		},
		"Replay": func(i *Inspector) error { return i.Replay(0, func(Txn) error { return nil }) },
		"ReadLog": func(i *Inspector) error {
			return i.ReadLog(File{Path: dir + "log.100000001"}, func(e Entry) error {
				if e.Fault != "" && !e.Torn {
					return errors.New(e.Fault)
				}
				return nil
			})
		},
	} {
		for step := 1; step < len(whole); step += 3 {
			d, written := diskWith(t, files{"snapshot.0": snapshot}), len(logOf(span(1, 1, 2)))
			grow := func() {
				content := whole // The server has closed the log, and cut off its padding.
				if written < len(whole) {
					content = slices.Concat(whole[:written], make([]byte, 2*len(whole)-written))
				}
				written += step
				write(t, d, dir+"log.100000001", content)
			}
			grow()
			if err := reader(Inspect(growingFS{d, grow}, dir, dir, 0)); err != nil {
				t.Errorf("%s, with %d more bytes after each read: %v", name, step, err)
				break
			}
		}
	}
}
