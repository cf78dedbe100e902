package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

const (
	dir = "/data/version-2/"
)

type zxids = []proto.Zxid

func options() Options {
	return Options{DataDir: "/data", AutoCreateDirs: true, AutoCreateDB: true, ForceSync: true, PreAllocBytes: 256}
}

// span lists the zxids from one counter to another.
func span(epoch int64, from, to uint32) (list zxids) {
	for n := from; n <= to; n++ {
		list = append(list, proto.NewZxid(epoch, n))
	}
	return list
}

// txn makes the one txn that tests use for a zxid.
func txn(zxid proto.Zxid) Txn {
	b := binary.BigEndian.AppendUint64([]byte("session.cxid"), uint64(zxid))
	return Txn{zxid, append(b, bytes.Repeat([]byte{'B'}, 12+int(zxid%3))...)}
}

func txns(list zxids) (batch []Txn) {
	for _, zxid := range list {
		batch = append(batch, txn(zxid))
	}
	return batch
}

// A state is a Loader whose tree is the list of the txns that made it.
type state struct {
	history, restoring zxids
	info               SnapshotInfo
}

func body(history zxids) func(io.Writer) error {
	return func(w io.Writer) error {
		b := binary.BigEndian.AppendUint16(nil, uint16(len(history)))
		for _, zxid := range history {
			b = binary.BigEndian.AppendUint64(b, uint64(zxid))
		}
		_, err := w.Write(append(b, slash...))
		return err
	}
}

func (s *state) Restore(r io.Reader) error {
	var b [8]byte
	_, err := io.ReadFull(r, b[:2])
	s.restoring = nil
	for n := binary.BigEndian.Uint16(b[:]); n > 0 && err == nil; n-- {
		_, err = io.ReadFull(r, b[:])
		s.restoring = append(s.restoring, proto.Zxid(binary.BigEndian.Uint64(b[:])))
	}
	if err == nil {
		_, err = io.ReadFull(r, b[:len(slash)])
	}
	return err
}

func (s *state) Restored(info SnapshotInfo) { s.history, s.info = s.restoring, info }

func (s *state) Replay(t Txn) error {
	if !bytes.Equal(t.Bytes, txn(t.Zxid).Bytes) {
		return fmt.Errorf("unexpected bytes %x", t.Bytes)
	}
	s.history = append(s.history, t.Zxid)
	return nil
}

func lastOf(history zxids) proto.Zxid {
	if len(history) == 0 {
		return 0
	}
	return history[len(history)-1]
}

func publish(s *Store, history zxids) error {
	p, err := s.WriteSnapshot(SnapshotInfo{Zxid: lastOf(history)}, body(history))
	if err != nil {
		return err
	}
	return s.Publish(p)
}

// start does what a server does when it starts.
func start(fs vfs.FS, o Options) (*Store, *state, error) {
	s, err := Open(fs, o)
	if err != nil {
		return nil, nil, err
	}
	st := &state{}
	loaded, err := s.Load(st)
	if err == nil && loaded.NeedsSnapshot {
		err = publish(s, st.history)
	}
	if err == nil && loaded.Last != lastOf(st.history) {
		err = fmt.Errorf("Last is %v after %v", loaded.Last, st.history)
	}
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	return s, st, nil
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func mustStart(t testing.TB, fs vfs.FS, o Options, want zxids) *Store {
	t.Helper()
	s, st, err := start(fs, o)
	must(t, err)
	if !slices.Equal(st.history, want) {
		t.Fatalf("recovered %v, want %v", st.history, want)
	}
	return s
}

func commit(s *Store, list zxids) error { return errors.Join(s.Append(txns(list)), s.Sync()) }

func read(t testing.TB, fs vfs.FS, path string) (b []byte) {
	t.Helper()
	must(t, using(fs.Open, path, func(f vfs.File) (err error) {
		b, err = io.ReadAll(io.NewSectionReader(f, 0, math.MaxInt64))
		return err
	}))
	return b
}

func write(t testing.TB, fs vfs.FS, path string, b []byte) {
	t.Helper()
	must(t, using(fs.Create, path, func(f vfs.File) error {
		_, err := f.WriteAt(b, 0)
		return err
	}))
}

// files maps names to contents.
type files map[string][]byte

// diskWith returns a directory as Apache would leave it: without a checkpoint.
func diskWith(t testing.TB, content files) *memfs.Disk {
	t.Helper()
	d := memfs.New()
	must(t, d.Mkdir("/data"), d.Mkdir(dir))
	for name, b := range content {
		write(t, d, dir+name, b)
	}
	return d
}

func logOf(list zxids) []byte {
	b := []byte(logHeader)
	for _, zxid := range list {
		b = appendRecord(b, txn(zxid).Bytes)
	}
	return b
}

// snapshotOf returns an uncompressed snapshot whose trailer says that it holds changes up
// to end.
func snapshotOf(t testing.TB, history zxids, end proto.Zxid) []byte {
	t.Helper()
	var b bytes.Buffer
	must(t, encodeSnapshot(&b, SnapshotInfo{End: end}, body(history)))
	return b.Bytes()
}

// wantFiles compares the names in the directory, less the lock and the checkpoint.
func wantFiles(t testing.TB, fs vfs.FS, want ...string) {
	t.Helper()
	names, err := fs.List(dir)
	must(t, err)
	names = slices.DeleteFunc(names, func(n string) bool { return n == lockName || n == checkpointName })
	if !slices.Equal(names, want) {
		t.Fatalf("directory has %q, want %q", names, want)
	}
}
