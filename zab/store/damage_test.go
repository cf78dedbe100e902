package store

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// killedServer returns the files and the history of a server that was killed. It has two
// snapshots and four logs, and the epoch changes between two of the logs.
func killedServer(t *testing.T, o Options) (files, zxids) {
	d := memfs.New()
	s := mustStart(t, d, o, nil)
	must(t, commit(s, span(1, 1, 2)), s.Roll(), publish(s, span(1, 1, 2)),
		commit(s, span(1, 3, 4)), s.Roll(), commit(s, span(1, 5, 6)), s.Roll(), commit(s, span(2, 1, 2)))
	return contents(t, d), slices.Concat(span(1, 1, 6), span(2, 1, 2))
}

func TestCheckpointTellsATornBatchFromDamage(t *testing.T) {
	d := memfs.New()
	s := mustStart(t, d, options(), nil)
	must(t, commit(s, span(0, 1, 2)), s.Append(txns(span(0, 3, 5))))
	holeAt := func(record uint32) *memfs.Disk {
		after := d.Kill()
		write(t, after, dir+"log.1", zeroed(read(t, d, dir+"log.1"), at(record)+25, at(record)+35))
		return after
	}
	mustStart(t, holeAt(3), options(), span(0, 1, 2))
	wantRefusal(t, holeAt(2), options(), fmt.Sprintf("log.1 at offset %d", at(2)))

	withoutCheckpoint := holeAt(3)
	must(t, withoutCheckpoint.Remove(dir+checkpointName))
	wantRefusal(t, withoutCheckpoint, options(), fmt.Sprintf("log.1 at offset %d", at(3)))

	must(t, s.Sync())
	wantRefusal(t, holeAt(3), options(), fmt.Sprintf("log.1 at offset %d", at(3)))
}

func TestCheckpointIsVoidOnceApacheHasWritten(t *testing.T) {
	for name, trace := range map[string]struct {
		content []byte
		want    zxids
	}{
		"snapshot.3": {snapshotOf(t, span(0, 1, 3), 3), span(0, 1, 3)},
		"log.4":      {logOf(zxids{4}), span(0, 1, 4)},
		acceptedName: {[]byte("2"), span(0, 1, 3)},
	} {
		t.Run(name, func(t *testing.T) {
			d := memfs.New()
			s := mustStart(t, d, options(), nil)
			must(t, s.SetAcceptedEpoch(1), commit(s, span(0, 1, 5)))
			d = d.Kill()
			write(t, d, dir+"log.1", logOf(span(0, 1, 3))) // As after a TRUNC.
			wantRefusal(t, d, options(), "synced up to 0x5")
			write(t, d, dir+name, trace.content)
			mustStart(t, d, options(), trace.want)
		})
	}
}

func TestCheckpointExcusesNothingInApachesLog(t *testing.T) {
	d := memfs.New()
	must(t, commit(mustStart(t, d, options(), nil), span(0, 1, 2)))
	d = d.Kill()
	write(t, d, dir+"log.3", zeroed(logOf(span(0, 3, 6)), 20, 60))
	wantRefusal(t, d, options(), "log.3 at offset 16")
}

func TestLoweredLimitDoesNotCutALongRecord(t *testing.T) {
	d, o := memfs.New(), options()
	must(t, mustStart(t, d, o, nil).Append(txns(span(0, 1, 2))))
	o.MaxRecordBytes = len(txn(1).Bytes)
	wantRefusal(t, d.Kill(), o, "jute.maxbuffer")
}

func TestLostSnapshotOfALeaderIsNoticed(t *testing.T) {
	d := memfs.New()
	l := &life{store: mustStart(t, d, options(), nil)}
	must(t, l.install(span(0, 1, 3)), l.store.Close(), d.Remove(dir+"snapshot.3"))
	wantRefusal(t, d, options(), "synced up to 0x3")
}

func TestCheckpointKeepsTheLatestChangesOfEpoch(t *testing.T) {
	d := memfs.New()
	l := &life{store: mustStart(t, d, options(), nil)}
	for epoch := range int64(2 * maxEpochChanges) {
		must(t, l.commit(span(epoch+1, 1, 1)), l.store.Roll())
	}
	must(t, l.store.Close())
	must(t, mustStart(t, d, options(), l.history).Close())
	must(t, d.Remove(fileAt(dir, logPrefix, proto.NewZxid(maxEpochChanges, 1)).path))
	wantRefusal(t, d, options(), "are missing")
}

// FuzzLog checks that any log gives a gapless history, the same at the next start, or ErrCorrupt.
func FuzzLog(f *testing.F) {
	log := logOf(slices.Concat(span(0, 1, 3), span(1, 1, 2)))
	for _, seed := range [][]byte{nil, log, padded(log), log[:70], zeroed(log, 60, 90), flipped(log, 24, 0x7f)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, log []byte) {
		d := diskWith(t, files{"snapshot.0": snapshotOf(t, nil, 0), "log.1": log})
		s, st, err := start(d, options())
		if errors.Is(err, ErrCorrupt) {
			return
		}
		must(t, err)
		for i, zxid := range st.history {
			if !zxid.Follows(lastOf(st.history[:i])) {
				t.Fatalf("gap in %v", st.history)
			}
		}
		must(t, s.Close())
		mustStart(t, d, options(), st.history)
	})
}
