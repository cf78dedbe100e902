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

// at returns where a record begins in logOf(span(0, 1, n)).
func at(record uint32) int { return len(logOf(span(0, 1, record-1))) }

func flipped(b []byte, offset int, mask byte) []byte {
	b = slices.Clone(b)
	b[offset] ^= mask
	return b
}

func zeroed(b []byte, from, to int) []byte {
	b = slices.Clone(b)
	clear(b[from:to])
	return b
}

func padded(b []byte) []byte { return slices.Concat(b, make([]byte, 100)) }

func contents(t testing.TB, fs vfs.FS) files {
	t.Helper()
	names, err := fs.List(dir)
	must(t, err)
	all := files{}
	for _, name := range names {
		if name != lockName {
			all[name] = read(t, fs, dir+name)
		}
	}
	return all
}

func wantUnchanged(t testing.TB, fs vfs.FS, before files) {
	t.Helper()
	if !maps.EqualFunc(contents(t, fs), before, slices.Equal) {
		t.Fatal("the directory was changed")
	}
}

func wantRefusal(t testing.TB, d *memfs.Disk, o Options, mention string) {
	t.Helper()
	before := contents(t, d)
	if _, _, err := start(d, o); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got %v, want ErrCorrupt with %q", err, mention)
	}
	wantUnchanged(t, d, before)
}

// A finding is a directory without a checkpoint, and the history or the refusal that it leads to.
type finding struct {
	files   files
	want    zxids
	refusal string
}

func (f finding) disk(t *testing.T) *memfs.Disk {
	all := files{"snapshot.0": snapshotOf(t, nil, 0)}
	maps.Copy(all, f.files)
	return diskWith(t, all)
}

func findings(t *testing.T) map[string]finding {
	five, four := span(0, 1, 5), span(0, 1, 4)
	log, next, newEpoch := logOf(five), logOf(span(0, 5, 6)), logOf(span(1, 1, 2))
	snap := snapshotOf(t, span(0, 1, 3), 3)
	place := func(record uint32) string { return fmt.Sprintf("log.1 at offset %d", at(record)) }
	return map[string]finding{
		"padding":                      {files: files{"log.1": padded(log)}, want: five},
		"end of file in a record":      {files: files{"log.1": log[:at(5)+20]}, want: four},
		"end of file in a length":      {files: files{"log.1": log[:at(5)+9]}, want: four},
		"length 0":                     {files: files{"log.1": zeroed(log, at(5)+8, at(5)+12)}, want: four},
		"no end marker":                {files: files{"log.1": zeroed(log, len(log)-1, len(log))}, want: four},
		"torn older log":               {files: files{"log.1": log[:at(5)+20], "log.5": next}, want: span(0, 1, 6)},
		"torn older log, new epoch":    {files: files{"log.1": log[:at(5)+20], "log.100000001": newEpoch}, want: slices.Concat(four, span(1, 1, 2))},
		"wrong checksum, then zeros":   {files: files{"log.1": padded(flipped(log, at(5)+30, 1))}, want: four},
		"wrong checksum, then more":    {files: files{"log.1": flipped(log, at(3)+30, 1)}, refusal: place(3)},
		"wrong checksum in older log":  {files: files{"log.1": flipped(log, at(5)+30, 1), "log.5": next}, refusal: place(5)},
		"absurd length, then zeros":    {files: files{"log.1": padded(flipped(log, at(5)+8, 0x80)[:at(5)+12])}, want: four},
		"absurd length, then more":     {files: files{"log.1": flipped(log, at(5)+8, 0x40)}, refusal: "jute.maxbuffer"},
		"flipped length":               {files: files{"log.1": flipped(log, at(2)+10, 1)}, refusal: place(2)},
		"zeroed sector":                {files: files{"log.1": zeroed(log, at(2), at(4))}, refusal: place(2)},
		"zeroed header":                {files: files{"log.1": zeroed(log, 0, at(2))}, refusal: "log.1 at offset 0"},
		"hole before a new epoch":      {files: files{"log.1": zeroed(log, at(2), at(4)), "log.100000001": newEpoch}, refusal: place(2)},
		"hole that was logged again":   {files: files{"log.1": zeroed(log, at(4), at(5)), "log.4": logOf(span(0, 4, 6))}, want: span(0, 1, 6)},
		"not a log":                    {files: files{"log.1": flipped(log, 0, 1)}, refusal: "log.1 at offset 0"},
		"newest log of 0 bytes":        {files: files{"log.1": log, "log.6": nil}, want: five},
		"newest log within its header": {files: files{"log.1": log, "log.6": log[:7]}, want: five},
		"newest log all zeros":         {files: files{"log.1": log, "log.6": padded(nil)}, want: five},
		"header and no record":         {files: files{"log.1": log, "log.6": logOf(nil)}, want: five},
		"empty log after a lost one":   {files: files{"log.6": logOf(nil)}, refusal: "log.6"},
		"older log of 0 bytes":         {files: files{"log.1": nil, "log.100000001": newEpoch}, refusal: "log.1 at"},
		"empty log named inside one":   {files: files{"snapshot.3": snap, "log.1": log, "log.2": logOf(nil)}, want: five},
		"gap in a log":                 {files: files{"log.1": logOf(zxids{1, 2, 4})}, refusal: place(3)},
		"gap between logs":             {files: files{"log.1": log[:at(4)], "log.5": next}, refusal: "between 0x3 and 0x5"},
		"gap after the snapshot":       {files: files{"log.5": next}, refusal: "between 0x0 and 0x5"},
		"epoch without its first":      {files: files{"log.1": log, "log.100000002": logOf(span(1, 2, 2))}, refusal: "missing"},
		"a run logged twice":           {files: files{"log.1": log, "log.3": logOf(span(0, 3, 6))}, want: span(0, 1, 6)},
		"a stale copy of a log":        {files: files{"snapshot.3": snap, "log.1": log, "log.1.bak": log[:at(3)]}, want: five},
		"other names":                  {files: files{"log.1": log, "log.txt": snap, "snapshot.": snap, "checkpoints": nil}, want: five},
		"damage before the snapshot":   {files: files{"snapshot.3": snap, "log.1": snap, "log.4": logOf(span(0, 4, 5))}, want: five},
		"damaged snapshot, reached":    {files: files{"snapshot.3": flipped(snap, 20, 1), "log.1": log}, want: five},
		"partial snapshot, reached":    {files: files{"snapshot.3": snap[:30], "log.1": log}, want: five},
		"damaged snapshot, unreached":  {files: files{"snapshot.3": flipped(snap, 20, 1), "log.1": log[:at(3)]}, refusal: "snapshot.3"},
		"damaged snapshot over a hole": {files: files{"snapshot.3": snap[:30], "log.1": log[:at(3)], "log.100000001": newEpoch}, refusal: "snapshot.3"},
		"no snapshot loads":            {files: files{"snapshot.0": flipped(snap, 20, 1)}, refusal: "snapshot.0"},
		"first snapshot unfinished":    {files: files{"snapshot.0": nil}},
		"fuzzy snapshot, covered":      {files: files{"snapshot.3": snapshotOf(t, five[:3], 5), "log.1": log}, want: five},
		"fuzzy snapshot, uncovered":    {files: files{"snapshot.3": snapshotOf(t, five[:3], 6), "log.1": log}, refusal: "up to 0x6"},
	}
}

func TestRecoveryWithoutACheckpoint(t *testing.T) {
	for name, c := range findings(t) {
		t.Run(name, func(t *testing.T) {
			d := c.disk(t)
			if c.refusal != "" {
				wantRefusal(t, d, options(), c.refusal)
				return
			}
			s := mustStart(t, d, options(), c.want)
			// Nothing was synced before the start, and the next name may be taken.
			more := zxids{lastOf(c.want) + 1}
			must(t, commit(s, more))
			mustStart(t, d.Crash(rand.New(rand.NewPCG(1, 1))), options(), slices.Concat(c.want, more))
		})
	}
}

func TestRecoveryLeavesLogsThatApacheReads(t *testing.T) {
	log := logOf(span(0, 1, 5))
	d := diskWith(t, files{"snapshot.0": snapshotOf(t, nil, 0), "log.1": flipped(log, at(5)+30, 1), tempPrefix + "7": log})
	must(t, mustStart(t, d, options(), span(0, 1, 4)).Close())
	write(t, d, dir+"log.5", nil)
	mustStart(t, d, options(), span(0, 1, 4))
	wantFiles(t, d, "log.1", "snapshot.0")
	if got := read(t, d, dir+"log.1"); !slices.Equal(got, log[:at(5)]) {
		t.Fatalf("log has %d bytes, want %d", len(got), at(5))
	}
}

func TestLogWithoutSnapshot(t *testing.T) {
	d, o := diskWith(t, files{"log.1": logOf(span(0, 1, 3))}), options()
	wantRefusal(t, d, o, "snapshot.trust.empty")
	o.TrustEmptySnapshot = true
	mustStart(t, d, o, span(0, 1, 3))
	wantFiles(t, d, "log.1", "snapshot.3")
}

func TestEmptyDirectoryNeedsPermission(t *testing.T) {
	o := options()
	o.AutoCreateDB, o.LogDir = false, "/logs"
	for _, marker := range []string{"/data/initialize", "/logs/initialize"} {
		d := memfs.New()
		s, err := Open(d, o)
		must(t, err)
		for _, want := range (zxids{-1, -1, 0, 0}) {
			if want == 0 {
				write(t, d, marker, nil)
			}
			if got, err := s.Load(&state{}); err != nil || got != (Loaded{Last: want, NeedsSnapshot: true}) {
				t.Fatalf("got %+v, %v; want Last %v", got, err, want)
			}
		}
		must(t, publish(s, nil))
		if _, err := d.Open(marker); err == nil {
			t.Fatalf("%s outlived the first snapshot", marker)
		}
	}
}
