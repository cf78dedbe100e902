package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

// A writer makes a data directory txn by txn, as an old server does: its closes
// list nothing, and it records no digests.
type writer struct {
	t     *testing.T
	dir   string
	store *store.Store
	state *State
}

func newWriter(t *testing.T) *writer {
	w := &writer{t: t, dir: t.TempDir(), state: newState(Options{})}
	var err error
	w.store, err = store.Open(vfs.OS(), store.Options{DataDir: w.dir, AutoCreateDirs: true, AutoCreateDB: true})
	w.must(err)
	t.Cleanup(func() { w.must(w.store.Close()) })
	_, err = w.store.Load(w.state)
	w.must(err)
	return w.snapshot()
}

func (w *writer) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *writer) pending(zxid proto.Zxid) *store.PendingSnapshot {
	p, err := w.store.WriteSnapshot(store.SnapshotInfo{Zxid: zxid}, w.state.tree().Snapshot().Encode)
	w.must(err)
	return p
}

func (w *writer) snapshot() *writer {
	w.must(w.store.Publish(w.pending(w.state.Zxid())))
	return w.roll()
}

func (w *writer) roll() *writer {
	w.must(w.store.Roll())
	return w
}

// log writes txns, from a zxid on.
func (w *writer) log(zxid proto.Zxid, session proto.SessionID, ops ...txn.Op) *writer {
	for i, op := range ops {
		x := txn.Txn{Header: txn.Header{Session: session, Zxid: zxid + proto.Zxid(i)}, Op: op}
		t := store.Txn{Zxid: x.Zxid, Bytes: x.Append(nil)}
		w.must(w.store.Append([]store.Txn{t}))
		w.must(w.state.Replay(t))
	}
	return w
}

func (w *writer) without(names ...string) *writer {
	for _, name := range names {
		w.must(os.Remove(filepath.Join(w.dir, versionDir, name)))
	}
	return w
}

var opening, closing = txn.Op{Type: txn.CreateSession, Timeout: 1000}, txn.Op{Type: txn.CloseSession}

func create(path string, ephemeral bool) txn.Op {
	return txn.Op{Type: txn.Create, Path: path, Ephemeral: ephemeral, ACL: jute.AppendInt(nil, int32(0)), Version: -1}
}

// wantDump compares the closeSession txns that a dump shows, and the beginnings of its
// notes and of its error.
func (w *writer) wantDump(path, from, wantCloses, wantNotes, wantErr string) {
	w.t.Helper()
	d, err := Open(w.dir, Options{})
	w.must(err)
	f := Filter{Path: path}
	if from != "" {
		w.must(f.From.Set(from))
	}
	var closes []string
	notes, err := d.Txns(f, func(x Txn) error {
		if x.Type == "closeSession" {
			closes = append(closes, fmt.Sprint(x.Zxid, x.Deletes))
		}
		return nil
	})
	var gotErr string
	if err != nil {
		gotErr = err.Error()
	}
	has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
	if got := strings.Join(closes, ", "); got != wantCloses || !has(strings.Join(notes, "\n"), wantNotes) || !has(gotErr, wantErr) {
		w.t.Errorf("got %q, notes %q and %v; want %q, %q and %q", got, notes, err, wantCloses, wantNotes, wantErr)
	}
}

func TestADumpShowsWhatACloseDoesNotList(t *testing.T) {
	t.Parallel()
	w := newWriter(t).log(1, 7, opening, create("/a", true), create("/gone", true), txn.Op{Type: txn.Delete, Path: "/gone"})
	w.log(5, 8, opening, txn.Op{Type: txn.Multi, Parts: []txn.Op{create("/b", true), create("/c", true)}}).roll()
	w.log(7, 7, closing).snapshot()
	w.log(8, 8, txn.Op{Type: txn.CloseSession, Paths: []string{"/c"}})
	w.wantDump("/", "", "0x7 [/a], 0x8 [/c /b]", "", "")
	w.wantDump("/a", "", "0x7 [/a]", "", "")
	w.wantDump("/gone", "", "", "", "")

	w.without("snapshot.0", "log.1")
	w.wantDump("/b", "0x8", "0x8 [/c /b]", "", "")
	w.wantDump("/a", "", "", "1 sessions that began before the logs were closed from 0x7", "")
	w.wantDump("/a", "0x7", "", "", "may have had more ephemerals")
}

func TestADumpSaysWhatNoLogHas(t *testing.T) {
	t.Parallel()
	const one, two, three = 1 << 32, 2 << 32, 3 << 32
	threeEpochs := func() *writer {
		w := newWriter(t).log(one+1, 7, create("/a", false)).roll().log(one+2, 7, create("/b", false)).roll()
		return w.log(two+1, 7, create("/c", false)).roll().log(two+2, 7, create("/d", false)).roll()
	}
	w := threeEpochs()
	w.wantDump("/", "0x1", "", "", "")
	w.without("log.100000002").wantDump("/", "", "", "", "between 0x100000001")
	w.wantDump("/", "0x200000001", "", "", "")
	w.without("log.200000002").wantDump("/", "0x200000001", "", "", "after 0x200000001")

	// A leader's snapshot replaces the logs. Apache names it by the start of its epoch.
	for _, name := range []proto.Zxid{two + 2, three} {
		w = threeEpochs()
		w.must(w.store.Install(w.pending(name)))
		w.wantDump("/", "", "", "", "no log has any txn")
		w.log(three+1, 7, create("/e", false))
		w.wantDump("/", "", "", "before 0x300000001", "")
		w.wantDump("/", "0x200000001", "", "", "before 0x300000001")
		w.wantDump("/", "0x300000001", "", "", "")
	}
}

func TestOnlyADigestJoinsABackupToTheLogsOfALaterEpoch(t *testing.T) {
	t.Parallel()
	w := newWriter(t).log(1, 7, create("/a", false)).snapshot().log(2, 7, create("/b", false)).roll().log(1<<32+1, 7, create("/c", false))
	backup := filepath.Join(w.dir, versionDir, "snapshot.1")
	s, _, err := Load(backup, Point{}, Options{LogDir: w.dir})
	if w.must(err); s.Znodes() != w.state.Znodes() {
		t.Errorf("got %d znodes, want %d", s.Znodes(), w.state.Znodes())
	}
	w.without("log.1", "log.2", "zabkeeper.synced")
	if _, _, err := Load(backup, Point{}, Options{LogDir: w.dir}); err == nil || !strings.Contains(err.Error(), "no digest") {
		t.Errorf("got %v", err)
	}
}
