package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

// A life runs every operation of a store in turn, and records at each moment which
// histories a restart may find.
type life struct {
	store *Store

	history  zxids
	promised int   // How much of the history must survive.
	incoming zxids // The leader's history, while it is being installed.
	accepted int64
}

func (l *life) append(list zxids) error {
	l.history = slices.Concat(l.history, list)
	return l.store.Append(txns(list))
}

func (l *life) commit(list zxids) error {
	err := l.append(list)
	if err == nil {
		err = l.store.Sync()
	}
	if err == nil && l.store.opts.ForceSync {
		l.promised = len(l.history)
	}
	return err
}

func (l *life) snapshot() error {
	if err := publish(l.store, l.history); err != nil {
		return err
	}
	l.promised = len(l.history)
	return l.store.Roll()
}

func (l *life) truncate(after proto.Zxid) error {
	keep := slices.Index(l.history, after) + 1
	l.promised = min(l.promised, keep)
	err := l.store.Truncate(after)
	if err == nil {
		l.history, l.promised = l.history[:keep], keep
	}
	return err
}

func (l *life) install(history zxids) error {
	p, err := l.store.WriteSnapshot(SnapshotInfo{Zxid: lastOf(history)}, body(history))
	if err != nil {
		return err
	}
	for l.promised > 0 && l.history[l.promised-1] > lastOf(history) {
		l.promised--
	}
	l.incoming = history
	if err = l.store.Install(p); err == nil {
		l.history, l.promised, l.incoming = history, len(history), nil
	}
	return err
}

func (l *life) purge() error {
	if err := l.store.Purge(3); err != nil {
		return err
	}
	snapshots, logs, err := l.store.history()
	if err == nil && (len(snapshots) != 3 || logs[0].zxid == l.history[0]) {
		return fmt.Errorf("the purge was to delete snapshots and a log, but left %v and %v", snapshots, logs)
	}
	return err
}

func (l *life) accept(epoch int64) error {
	err := l.store.SetAcceptedEpoch(epoch)
	if err == nil {
		l.accepted = epoch
	}
	return err
}

func (l *life) run(fs vfs.FS, o Options) error {
	boot := func() (err error) {
		if l.store, _, err = start(fs, o); err == nil {
			_, _, err = l.store.Epochs(lastOf(l.history))
		}
		return err
	}
	for _, step := range []func() error{
		boot,
		func() error { return l.accept(1) },
		func() error { return l.commit(span(1, 1, 4)) },
		l.snapshot,
		func() error { return l.append(span(1, 5, 7)) },
		func() error { return l.commit(span(1, 8, 10)) },
		l.snapshot,
		func() error { return l.append(span(1, 11, 14)) },
		func() error { return l.accept(2) },
		func() error { return l.truncate(proto.NewZxid(1, 6)) },
		func() error { return l.store.SetCurrentEpoch(2) },
		l.snapshot,
		func() error { return l.commit(span(2, 1, 3)) },
		l.snapshot,
		func() error { return l.append(span(2, 4, 6)) },
		func() error { _, err := l.store.Load(&state{}); return err },
		l.snapshot,
		l.purge,
		func() error { return l.commit(span(2, 7, 9)) },
		func() error { return l.store.Close() },
		boot,
		func() error { return l.truncate(proto.NewZxid(2, 7)) }, // This is below the durable high-water mark.
		func() error { return l.accept(4) },
		func() error { return l.install(span(1, 1, 12)) }, // This snapshot is older than the log and than two snapshots.
		func() error { return l.commit(span(1, 13, 15)) },
		func() error { return l.install(slices.Concat(span(1, 1, 13), span(3, 1, 2))) },
		func() error { return l.append(span(4, 1, 4)) },
		l.snapshot,
		func() error { return l.accept(7) },
		func() error { return l.append(slices.Concat(span(4, 5, 5), span(5, 1, 2), span(6, 1, 1))) }, // A DIFF across epochs.
		func() error { return l.store.Close() },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// restart checks what a server finds on a disk, and returns it.
func (l *life) restart(t *testing.T, d *memfs.Disk, o Options, when string) (*Store, zxids) {
	t.Helper()
	s, st, err := start(d, o)
	if err != nil {
		t.Fatalf("%s: %v", when, err)
	}
	got := st.history
	must(t, checkEpochAsApache(s, lastOf(got), when))
	isPrefix := len(got) >= l.promised && len(got) <= len(l.history) && slices.Equal(got, l.history[:len(got)])
	if !isPrefix && (l.incoming == nil || !slices.Equal(got, l.incoming)) {
		t.Fatalf("%s: recovered %v, want at least %d of %v", when, got, l.promised, l.history)
	}
	if accepted, _, err := s.Epochs(lastOf(got)); err != nil || accepted < l.accepted {
		t.Fatalf("%s: accepted epoch %d, %v; want at least %d", when, accepted, err, l.accepted)
	}
	return s, got
}

// checkEpochAsApache follows QuorumPeer.loadDataBase, which refuses a history of a later epoch than currentEpoch
// unless it can adopt currentEpoch.tmp.
func checkEpochAsApache(s *Store, last proto.Zxid, when string) error {
	current, err := s.readEpoch(currentName)
	if err != nil || current < 0 || current >= last.Epoch() {
		return err
	}
	if staged, err := s.readEpoch(currentName + ".tmp"); staged != last.Epoch() {
		return errors.Join(fmt.Errorf("%s: the history ends at %v, currentEpoch is %d and currentEpoch.tmp is %d", when, last, current, staged), err)
	}
	return nil
}

// goOn checks that a recovered directory suits Apache, and takes more writes.
func goOn(t *testing.T, s *Store, d *memfs.Disk, history zxids, rng *rand.Rand) {
	t.Helper()
	_, logs, err := s.history()
	must(t, err)
	for _, log := range logs {
		must(t, s.readLog(log.path, func(r *logReader) error {
			first := r.next() && zxidOf(r.txn) == log.zxid
			for r.next() {
			}
			if !first || !r.onlyZerosFrom(r.end) {
				return fmt.Errorf("%s is not its first record, more records and zeros", log.path)
			}
			return nil
		}))
	}
	more := span(9, 1, 1)
	must(t, commit(s, more), s.Roll())
	mustStart(t, d.Crash(rng), s.opts, slices.Concat(history, more))
}

func smallPages() *memfs.Disk {
	d := memfs.New()
	d.SetPageSize(32)
	return d
}

func changesDisk(op string) bool {
	return !slices.Contains([]string{"open", "edit", "read", "size", "list", "close", "unlock"}, op)
}

func layouts() map[string]Options {
	apart, lazy := options(), options()
	apart.LogDir, apart.Compression, apart.PreAllocBytes, apart.LogSizeLimitBytes = "/fast/logs", snappySuffix, 0, 100
	lazy.ForceSync = false
	return map[string]Options{"one directory": options(), "two directories": apart, "no forceSync": lazy}
}

func TestPowerCutAtEveryOperation(t *testing.T) {
	for name, o := range layouts() {
		t.Run(name, func(t *testing.T) {
			rng, d, l, n := rand.New(rand.NewPCG(1, 2)), smallPages(), &life{}, 0
			d.SetHook(func(op, path string) error {
				if n++; !changesDisk(op) {
					return nil
				}
				cuts := 1
				if op == "sync" || op == "syncdir" { // A power cut loses the most just before a sync.
					cuts = 3
				}
				for range cuts {
					after := d.Crash(rng)
					s, got := l.restart(t, after, o, fmt.Sprintf("power cut before operation %d, %s %s", n, op, path))
					if cuts > 1 && rng.IntN(3) == 0 {
						goOn(t, s, after, got, rng)
					}
				}
				return nil
			})
			must(t, l.run(d, o))
			l.restart(t, d.Crash(rng), o, "at the end")
		})
	}
}

// A server may serve what it finds after kill -9, so a later power cut must not take that
// back.
func TestKillAtEveryOperationThenPowerCut(t *testing.T) {
	o := layouts()["two directories"]
	rng, d, l := rand.New(rand.NewPCG(3, 4)), smallPages(), &life{}
	d.SetHook(func(op, path string) error {
		if changesDisk(op) {
			after := d.Kill()
			_, got := l.restart(t, after, o, "kill before "+op+" "+path)
			mustStart(t, after.Crash(rng), o, got)
		}
		return nil
	})
	must(t, l.run(d, o))
}
