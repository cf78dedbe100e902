//go:build conformance

package durability

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const superUser = "super:secret"

// TestSwapDataDirectory hands one directory from server to server, in both directions with each Apache.
func TestSwapDataDirectory(t *testing.T) {
	t.Parallel()
	for name, suffix := range map[string]string{"plain": "", "gz": ".gz", "snappy": ".snappy"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newSwap(t, suffix)
			for turn, kind := range []harness.Kind{harness.Apache39, subject(), harness.Apache38, subject(), harness.Apache39, subject()} {
				w.takeTurn(turn, kind)
			}
			w.replayHistory()
		})
	}
}

// swap is a data directory, and what the last server to run on it said that it holds.
type swap struct {
	t         *testing.T
	server    *harness.Server
	suffix    string // of a snapshot's name
	hiddenDir string // a directory to which snapshots are moved so that no server loads them

	reader   *wiretest.Session
	sessions []*wiretest.Session
	tree     map[string]wiretest.Node
	results  map[wire.Code]int
}

func newSwap(t *testing.T, suffix string) *swap {
	return &swap{t: t, suffix: suffix, hiddenDir: t.TempDir(), results: map[wire.Code]int{}, server: harness.Prepare(t, harness.Config{
		Settings: []string{wiretest.LongSessions, smallLogs, "snapCount=300", "extendedTypesEnabled=true", "enforceQuota=true", "zabkeeper.sessionPasswords=apache"},
		Flags: []string{
			"-Dzookeeper.snapshot.compression.method=" + strings.TrimPrefix(suffix, "."),
			"-Dzookeeper.DigestAuthenticationProvider.superDigest=" + wire.Digest(superUser),
			"-Dznode.container.checkIntervalMs=50",
			"-Dfile.encoding=UTF-8", // Apache's digest of a path depends on it.
		},
	})}
}

func (w *swap) takeTurn(turn int, kind harness.Kind) {
	t, when := w.t, fmt.Sprintf("turn %d, of %s", turn, kind)
	harness.Check(t, w.server.Start(kind))
	if turn == 0 {
		w.reader = wiretest.Open(t, w.server.Addr)
		w.reader.Do(t, wire.Auth("digest", superUser))
		w.reader.Do(t, initialTree()...)
	} else {
		w.expectInheritance(when)
		w.reader.Do(t, releaseHandoverNodes(turn-1)...)
	}

	// Each session lives through two swaps, and is closed by a server that did not open it.
	newest := wiretest.Open(t, w.server.Addr)
	newest.Do(t, wire.Auth("digest", "alice:secret"))
	newest.Do(t, handoverNodes(turn)...)
	w.sessions = append(w.sessions, newest)
	if len(w.sessions) > 3 {
		w.sessions[0].Do(t, wire.Req(wire.OpCloseSession))
		w.sessions = w.sessions[1:]
	}

	loadBegan := newest.Hello.LastZxid
	w.load(turn, loadBegan)
	w.awaitReaping()
	w.reader.Do(t, wire.SetData("/free", []byte(when))) // The log ends in a txn that has a digest.
	w.tree = w.reader.Tree(t, "/")
	w.expectEphemerals(when)
	w.expectMismatches(when+", after the load", false)

	if turn%4 < 2 {
		w.server.Kill()
	} else {
		_, err := w.server.Stop()
		harness.Check(t, err)
	}
	// A server that cannot read a snapshot falls back on an older snapshot, which would hide the failure. So leave only
	// the snapshots that were taken under this load.
	w.hideSnapshots(func(zxid int64) bool { return zxid <= loadBegan })
}

// load has every session write at once, until three snapshots have been started.
func (w *swap) load(turn int, began int64) {
	var mu sync.Mutex
	for round := 0; ; round++ {
		fresh := slices.DeleteFunc(dataFiles(w.t, w.server, "snapshot"), func(f string) bool {
			return zxidOf(w.t, f) <= began || filepath.Base(f) != fmt.Sprintf("snapshot.%x%s", zxidOf(w.t, f), w.suffix)
		})
		if len(fresh) >= 3 {
			return
		}
		if round == 500 {
			w.t.Fatalf("turn %d: too few snapshots with the suffix %q: %v", turn, w.suffix, dataFiles(w.t, w.server, "snapshot"))
		}
		var writers sync.WaitGroup
		errs := make([]error, len(w.sessions))
		for i, s := range w.sessions {
			writers.Go(func() {
				r := rand.New(rand.NewPCG(uint64(turn), uint64(round<<8|i)))
				reqs := make([]wire.Request, 60)
				for j := range reqs {
					reqs[j] = randomWrite(r)
				}
				var replies []wire.Reply
				replies, errs[i] = s.Try(reqs...)
				mu.Lock()
				defer mu.Unlock()
				for _, reply := range replies {
					w.results[reply.Err]++
				}
			})
		}
		writers.Wait()
		harness.Check(w.t, errors.Join(errs...))
	}
}

// awaitReaping waits until the server has no more changes of its own to make.
func (w *swap) awaitReaping() {
	harness.Check(w.t, harness.Poll(func() error {
		for _, top := range w.reader.Do(w.t, wire.GetChildren("/", false))[0].Names {
			if !strings.HasPrefix(top, "turn-") {
				continue
			}
			for p, n := range w.reader.Tree(w.t, "/"+top) {
				if strings.HasPrefix(path.Base(p), reaped) && n.NumChildren == 0 {
					return fmt.Errorf("%s is empty and not reaped", p)
				}
			}
		}
		return nil
	}))
}

// expectInheritance checks that a server has started with all the state that the previous server had.
func (w *swap) expectInheritance(when string) {
	for _, s := range append([]*wiretest.Session{w.reader}, w.sessions...) {
		if id := s.Hello.Session; !s.Resume(w.t, w.server.Addr) {
			w.t.Fatalf("%s: session %#x is lost", when, id)
		}
		s.Do(w.t, wire.Auth("digest", "alice:secret"))
	}
	w.reader.Do(w.t, wire.Auth("digest", superUser))
	wiretest.WantTree(w.t, when, w.reader.Tree(w.t, "/"), w.tree)
	w.expectEphemerals(when)
	w.expectMismatches(when+", at its start", false)
	if got, err := w.server.Monitor("global_sessions"); err != nil || int(got) != 1+len(w.sessions) {
		w.t.Fatalf("%s: %v sessions (%v), want %d", when, got, err, 1+len(w.sessions))
	}
}

// expectEphemerals checks that the tree's ephemerals are those which the server keeps for the open sessions.
func (w *swap) expectEphemerals(when string) {
	listed := map[string]int64{}
	for _, s := range w.sessions {
		for _, p := range s.Do(w.t, wire.Req(wire.OpGetEphemerals, "/"))[0].Names {
			listed[p] = s.Hello.Session
		}
	}
	for p, n := range w.tree {
		if n.EphemeralOwner != listed[p] {
			w.t.Fatalf("%s: %s has the owner %#x and is listed for %#x", when, p, n.EphemeralOwner, listed[p])
		}
		delete(listed, p)
	}
	if len(listed) > 0 {
		w.t.Fatalf("%s: listed as ephemerals and not in the tree: %v", when, listed)
	}
}

func (w *swap) expectMismatches(when string, some bool) {
	got, err := w.server.Monitor("digest_mismatches_count")
	harness.Check(w.t, err)
	if (got > 0) != some {
		w.t.Fatalf("%s: digest_mismatches_count is %v", when, got)
	}
}

func (w *swap) hideSnapshots(unwanted func(zxid int64) bool) {
	for _, f := range dataFiles(w.t, w.server, "snapshot") {
		if unwanted(zxidOf(w.t, f)) {
			harness.Check(w.t, os.Rename(f, filepath.Join(w.hiddenDir, filepath.Base(f))))
		}
	}
}

// replayHistory starts each kind of server from the first, empty snapshot, so that it replays and checks the digest of
// every txn that any of them wrote. Then it falsifies one digest, which each kind has to notice.
func (w *swap) replayHistory() {
	t := w.t
	for _, code := range []wire.Code{wire.OK, wire.NoNode, wire.NodeExists, wire.NotEmpty, wire.BadVersion, wire.NoAuth, wire.QuotaExceeded} {
		if w.results[code] == 0 {
			t.Errorf("no write of the load had the result %v: %v", code, w.results)
		}
	}
	first := "snapshot.0" + w.suffix
	harness.Check(t, os.Rename(filepath.Join(w.hiddenDir, first), filepath.Join(w.server.DataDir, "version-2", first)))
	replay := func(check func(when string)) {
		for _, kind := range []harness.Kind{harness.Apache39, subject()} {
			w.hideSnapshots(func(zxid int64) bool { return zxid > 0 })
			harness.Check(t, w.server.Start(kind))
			check(fmt.Sprintf("replay of every log by %s", kind))
			w.server.Kill()
		}
	}
	replay(w.expectInheritance)

	log := newestLog(t, w.server)
	last := log.last()
	last.txn[len(last.txn)-1] ^= 1
	log.fixChecksum(last)
	log.save(t)
	replay(func(when string) { w.expectMismatches(when+", with a false digest", true) })
}
