package history

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/cmd/zabkeeper/internal/znode"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab/store"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// writeHistory makes a member's directory of three epochs, in which each txn
// creates a znode named after it. Logs and snapshots begin anywhere.
func writeHistory(t *testing.T, dir string, random *rand.Rand) (zxids []proto.Zxid) {
	s, err := store.Open(vfs.OS(), store.Options{DataDir: dir, AutoCreateDirs: true, AutoCreateDB: true})
	must(t, err)
	state := newState(Options{})
	_, err = s.Load(state)
	must(t, err)
	snapshot := func() {
		frozen := state.tree().Snapshot()
		pending, err := s.WriteSnapshot(store.SnapshotInfo{Zxid: frozen.Zxid, DigestZxid: frozen.Zxid, Digest: frozen.Digest}, frozen.Encode)
		must(t, err)
		must(t, s.Publish(pending))
	}
	snapshot()
	for i := range 18 {
		zxid := proto.NewZxid(int64(1+i/6), uint32(1+i%6))
		x := txn.Txn{Header: txn.Header{Zxid: zxid}, Op: txn.Op{Type: txn.Create, Path: "/" + zxid.String(), Version: int32(i + 1),
			ACL: proto.AppendACLs(nil, []proto.ACL{{Perms: proto.PermAll, ID: proto.ID{Scheme: "world", ID: "anyone"}}})}}
		must(t, state.Replay(store.Txn{Zxid: zxid, Bytes: x.Append(nil)}))
		x.HasDigest, x.Digest = true, state.tree().Digest()
		must(t, s.Append([]store.Txn{{Zxid: zxid, Bytes: x.Append(nil)}}))
		if zxids = append(zxids, zxid); random.IntN(4) == 0 {
			must(t, s.Roll())
		}
		if random.IntN(8) == 0 {
			snapshot()
		}
	}
	must(t, s.SetAcceptedEpoch(3), s.SetCurrentEpoch(3), s.Close())
	return zxids
}

// damage changes a byte of a log or a snapshot, cuts it short, or deletes it.
func damage(t *testing.T, dir string, random *rand.Rand) string {
	files, err := filepath.Glob(filepath.Join(dir, versionDir, "[ls]*"))
	must(t, err)
	path := files[random.IntN(len(files))]
	b, err := os.ReadFile(path)
	must(t, err)
	if len(b) == 0 || random.IntN(4) == 0 {
		must(t, os.Remove(path))
		return "no " + filepath.Base(path)
	}
	at := random.IntN(len(b))
	if b[at] ^= 1 << random.IntN(8); random.IntN(3) == 0 {
		b = b[:at]
	}
	must(t, os.WriteFile(path, b, 0o600))
	return fmt.Sprint(filepath.Base(path), " at ", at, " of ", len(b))
}

// After any damage, each txn is either kept or named as lost.
func TestARepairAccountsForEveryTxn(t *testing.T) {
	var lossy, lossless int
	for seed := range uint64(trials / 10) {
		random, original := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		zxids := writeHistory(t, original, random)
		for range 10 {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(original)))
			what := fmt.Sprint("seed ", seed, ": ", damage(t, dir, random), "; ", damage(t, dir, random))
			d, err := Open(dir, Options{})
			must(t, err)
			r, err := d.Repair(func(*Repair) bool { return true })
			if err != nil {
				if d.hasBase(t) {
					t.Fatalf("%s: %v", what, err)
				}
				continue
			}
			s, _, err := Load(dir, Point{}, Options{LogDir: dir})
			must(t, err)
			for _, zxid := range zxids {
				_, kept := s.tree().Get("/" + zxid.String())
				if kept == r.names(znode.Hex(zxid)) || kept != (zxid <= proto.Zxid(r.Keeps)) {
					t.Fatalf("%s: %v: kept %v after %+v", what, zxid, kept, r)
				}
			}
			if r.Loses() {
				lossy++
			} else if r.Done {
				lossless++
			}
		}
	}
	if lossy < trials/10 || lossless < trials/10 {
		t.Fatalf("only %d repairs with a loss, and %d without", lossy, lossless)
	}
}

const trials = 40

func (r *Repair) names(zxid znode.Hex) bool {
	return slices.ContainsFunc(r.Lost, func(t Txn) bool { return t.Zxid == zxid }) ||
		slices.ContainsFunc(r.Unreadable, func(g gap) bool {
			return g.First <= zxid && (zxid <= g.Last || g.Last == 0)
		})
}

// hasBase reports whether anything is left to begin a history from.
func (d *Dir) hasBase(t *testing.T) bool {
	v, err := d.verify()
	must(t, err)
	return len(d.bases()) > len(d.Snapshots) || slices.ContainsFunc(v.Files[:len(d.Snapshots)], func(f fileVerdict) bool { return f.Intact })
}
