package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// snapshotByHand builds a snapshot from the format's description alone.
func snapshotByHand(history zxids, trailers ...string) []byte {
	b := bytes.NewBufferString("ZKSN\x00\x00\x00\x02\xff\xff\xff\xff\xff\xff\xff\xff")
	_ = body(history)(b)
	for _, section := range append([]string{""}, trailers...) {
		b.WriteString(section)
		b.Write(binary.BigEndian.AppendUint64(nil, uint64(adler32.Checksum(b.Bytes()))))
		b.WriteString("\x00\x00\x00\x01/")
	}
	return b.Bytes()
}

func long(b string) string { return "\x00\x00\x00\x00\x00\x00\x00" + b }

func TestTrailers(t *testing.T) {
	digest := func(zxid, version string) string { return long(zxid) + "\x00\x00\x00" + version + long("\x63") }
	for name, c := range map[string]struct {
		trailers []string
		want     SnapshotInfo
	}{
		"none":                  {nil, SnapshotInfo{Zxid: 3, End: 3}},
		"last":                  {[]string{long("\x05")}, SnapshotInfo{Zxid: 3, End: 5}},
		"digest":                {[]string{digest("\x04", "\x02")}, SnapshotInfo{3, 4, 0x63, 4}},
		"both":                  {[]string{digest("\x04", "\x02"), long("\x05")}, SnapshotInfo{3, 4, 0x63, 5}},
		"digest below the name": {[]string{digest("\x02", "\x02")}, SnapshotInfo{Zxid: 3, End: 3}},
		"digest of version 3":   {[]string{digest("\x04", "\x03")}, SnapshotInfo{Zxid: 3, End: 4}},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := Open(diskWith(t, files{"snapshot.3": snapshotByHand(span(0, 1, 3), c.trailers...)}), options())
			must(t, err)
			for _, restore := range []func(io.Reader) error{nil, new(state).Restore} {
				if got, err := s.readSnapshot(file{dir + "snapshot.3", 3}, restore); err != nil || got != c.want {
					t.Fatalf("got %+v, %v; want %+v", got, err, c.want)
				}
			}
		})
	}
}

func TestBothTrailersAreWrittenWithoutADigest(t *testing.T) {
	d := memfs.New()
	l := &life{store: mustStart(t, d, options(), nil)}
	must(t, l.commit(span(0, 1, 3)), l.snapshot())
	want := snapshotByHand(l.history, long("\x00")+"\x00\x00\x00\x02"+long("\x00"), long("\x03"))
	if got := read(t, d, dir+"snapshot.3"); !bytes.Equal(got, want) {
		t.Fatalf("got  %x\nwant %x", got, want)
	}
}

func TestSnapshotsOfEveryCompressionAndLength(t *testing.T) {
	for compression, name := range map[string]string{"": "snapshot.7", "gz": "snapshot.7.gz", "snappy": "snapshot.7.snappy"} {
		// Around the lengths at which the trailers straddle two buffers.
		for _, n := range []uint32{0, 8175, 8181, 8183, 8186, 8189, 8190, 20000} {
			d, o := memfs.New(), options()
			o.Compression = compression
			s, history, info := mustStart(t, d, o, nil), span(0, 1, n), SnapshotInfo{7, 7, 1 << 63, 7}
			p, err := s.WriteSnapshot(info, body(history))
			must(t, err)
			must(t, s.Install(p))
			wantFiles(t, d, name)
			st := &state{}
			_, err = s.Load(st)
			skipped, skipErr := s.readSnapshot(file{dir + name, 7}, nil)
			must(t, err, skipErr)
			if st.info != info || skipped != info || !slices.Equal(st.history, history) {
				t.Fatalf("%s of %d: got %+v and %+v, with %d", name, n, st.info, skipped, len(st.history))
			}
		}
	}
}

func TestFailedSnapshotLeavesNothing(t *testing.T) {
	d, cause := memfs.New(), errors.New("stopping")
	s := mustStart(t, d, options(), nil)
	if _, err := s.WriteSnapshot(SnapshotInfo{}, func(io.Writer) error { return cause }); !errors.Is(err, cause) {
		t.Fatalf("got %v", err)
	}
	wantFiles(t, d, "snapshot.0")
	must(t, commit(s, zxids{1}))
}

func TestSnapshotsAreWrittenBesideAppends(t *testing.T) {
	d := memfs.New()
	s := mustStart(t, d, options(), nil)
	var group sync.WaitGroup
	var pending [3]*PendingSnapshot
	var errs [3]error
	for i := range pending {
		history := span(0, 1, uint32(i+1))
		group.Go(func() { pending[i], errs[i] = s.WriteSnapshot(SnapshotInfo{Zxid: lastOf(history)}, body(history)) })
	}
	must(t, commit(s, span(0, 1, 4)))
	group.Wait()
	must(t, errs[:]...)
	must(t, s.Publish(pending[0]), s.Publish(pending[1]), s.Publish(pending[2]))
	wantFiles(t, d, "log.1", "snapshot.0", "snapshot.1", "snapshot.2", "snapshot.3")
	mustStart(t, d.Kill(), options(), span(0, 1, 4))
}

// FuzzSnapshot checks that any file loads or gives ErrCorrupt, and that
// skipping a body finds the same trailers as decoding it.
func FuzzSnapshot(f *testing.F) {
	methods := []string{"", gzipSuffix, snappySuffix}
	for i, method := range methods {
		var b bytes.Buffer
		w := compress(method, &b)
		must(f, encodeSnapshot(w, SnapshotInfo{End: 4}, body(span(0, 1, 3))), w.Close())
		for _, seed := range [][]byte{nil, b.Bytes(), b.Bytes()[:40], flipped(b.Bytes(), 16, 0x40)} {
			f.Add(uint8(i), seed)
		}
	}
	f.Fuzz(func(t *testing.T, method uint8, content []byte) {
		name := "snapshot.3." + methods[int(method)%len(methods)]
		s, err := Open(diskWith(t, files{name: content}), options())
		must(t, err)
		decoded, err := s.readSnapshot(file{dir + name, 3}, new(state).Restore)
		skipped, skipErr := s.readSnapshot(file{dir + name, 3}, nil)
		for _, err := range []error{err, skipErr} {
			if err != nil && !errors.Is(err, ErrCorrupt) {
				t.Fatal(err)
			}
		}
		if err == nil && (skipErr != nil || skipped != decoded) {
			t.Fatalf("decoded %+v, but skipped %+v, %v", decoded, skipped, skipErr)
		}
	})
}

// If the log did not reach a snapshot, an older snapshot could not stand in for it after
// damage.
func TestPublishSyncsTheLogFirst(t *testing.T) {
	d, three := smallPages(), span(0, 1, 3)
	s := mustStart(t, d, options(), nil)
	must(t, s.Append(txns(three)), publish(s, three))
	for seed := range uint64(10) {
		after := d.Crash(rand.New(rand.NewPCG(seed, 0)))
		write(t, after, dir+"snapshot.3", nil)
		mustStart(t, after, options(), three)
	}
}

func TestASnapshotInStepsIsSyncedAsItGrows(t *testing.T) {
	d, cause := memfs.New(), errors.New("the disk has failed")
	s := mustStart(t, d, options(), nil)
	large := func(w io.Writer) error {
		for range 6 * readSize / 4096 {
			if _, err := w.Write(make([]byte, 4096)); err != nil {
				return err
			}
		}
		return nil
	}
	step := func() int64 { return 2 * readSize }
	syncs, failAt := 0, 0
	d.SetHook(func(op, _ string) error {
		if op == "sync" {
			if syncs++; syncs == failAt {
				return cause
			}
		}
		return nil
	})
	if _, err := s.WriteSnapshotInSteps(SnapshotInfo{}, large, step); err != nil || syncs != 4 {
		t.Errorf("%d syncs, and %v", syncs, err)
	}
	// A later sync would succeed, though the pages are lost.
	syncs, failAt = 0, 1
	if _, err := s.WriteSnapshotInSteps(SnapshotInfo{}, large, step); !errors.Is(err, cause) {
		t.Errorf("after a failed step: %v", err)
	}
}
