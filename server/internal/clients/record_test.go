package clients

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
	"github.com/zabkeeper/zabkeeper/zab/vfs"
	"github.com/zabkeeper/zabkeeper/zab/vfs/memfs"
)

func newRecord(member quorum.ServerID, files vfs.FS, alive ...proto.SessionID) *Record {
	sessions := map[proto.SessionID]int32{}
	for _, id := range alive {
		sessions[id] = 1
	}
	r := New(Options{
		Member: member, Files: files, Dir: "/",
		Secret: func() [32]byte { return [32]byte{} }, Sessions: func() map[proto.SessionID]int32 { return sessions },
	})
	r.budget = budget{alive: 64 << 10, ended: 64 << 10, slack: 16 << 10}
	return r
}

// run keeps a Record running until the function that it returns is called.
func run(r *Record) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// A socket reports one connection's changes.
type socket struct {
	record *Record
	frontend.Change
}

func connect(r *Record, kind frontend.ChangeKind, id proto.SessionID, address string, first proto.Zxid) socket {
	s := socket{r, frontend.Change{Kind: kind, Session: id, Address: netip.MustParseAddrPort(address), Zxid: first}}
	r.Note(s.Change)
	return s
}

func (s socket) identify(scheme, name string, first proto.Zxid) socket {
	s.Kind, s.ID, s.Zxid = frontend.Identified, proto.ID{Scheme: scheme, ID: name}, first
	s.record.Note(s.Change)
	return s
}

func (s socket) end(last proto.Zxid, wrote bool) {
	s.Kind, s.Zxid, s.Wrote = frontend.Disconnected, last, wrote
	s.record.Note(s.Change)
}

func expect(t *testing.T, m Moment, want string, records ...*Record) {
	t.Helper()
	known, got := Histories{}, "unknown"
	for _, r := range records {
		known.Add(r.Of([]proto.SessionID{m.Session}))
	}
	if c := known.At(m); c != nil {
		got = fmt.Sprint(c.Member, " ", c.Address, " ", c.Identities, map[bool]string{true: " ended"}[c.Disconnected])
	}
	if got != want {
		t.Errorf("at %+v: got %q, want %q", m, got, want)
	}
}

func TestEachTxnHasTheAddressAndIdentitiesOfItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, two, start := newRecord(1, nil), newRecord(2, nil), time.Now()
		old := connect(one, frontend.Opened, 7, "[::ffff:10.0.0.1]:1", 11).identify("digest", "bob:hash", 13)
		time.Sleep(time.Minute)
		connect(two, frontend.Resumed, 7, "10.0.0.2:2", 20).identify("sasl", "alice", 22).end(30, true)
		old.identify("digest", "late:hash", 25) // Under an Apache leader the old connection does not hear of the move.
		for zxid, want := range map[proto.Zxid]string{
			10: "1 10.0.0.1:1 []", 12: "1 10.0.0.1:1 []", 13: "1 10.0.0.1:1 [digest:bob]", 19: "1 10.0.0.1:1 [digest:bob]",
			20: "2 10.0.0.2:2 []", 26: "2 10.0.0.2:2 [sasl:alice]", 30: "2 10.0.0.2:2 [sasl:alice]",
			31: "2 10.0.0.2:2 [sasl:alice] ended", 0: "2 10.0.0.2:2 [sasl:alice] ended",
		} {
			expect(t, Moment{Session: 7, Zxid: zxid}, want, one, two)
			expect(t, Moment{Session: 7, Zxid: zxid}, want, two, one, two)
		}
		expect(t, Moment{Session: 7, Time: start.Add(time.Second)}, "1 10.0.0.1:1 [digest:bob digest:late]", one, two)
		expect(t, Moment{Session: 7, Zxid: 19}, "unknown", two)
		expect(t, Moment{Session: 8}, "unknown", one, two)
	})
}

func TestAFingerprintTellsPasswordsApartAndShowsNoHash(t *testing.T) {
	name := func(id string, key byte) string { return Name(proto.ID{Scheme: "digest", ID: id}, [32]byte{key}) }
	genuine := name("bob:hash", 1)
	if !strings.HasPrefix(genuine, "digest:bob#") || strings.Contains(genuine, "hash") {
		t.Errorf("got %q", genuine)
	}
	forged := strings.TrimPrefix(genuine, "digest:") + ":other"
	for _, other := range []string{name("bob:other", 1), name("bob:hash", 2), name(forged, 0), name(forged, 1)} {
		if strings.HasPrefix(other, genuine) {
			t.Errorf("%q passes for %q", other, genuine)
		}
	}
}

func TestMadeUpIdentitiesLeaveRoomForAProvedOne(t *testing.T) {
	r := newRecord(1, nil)
	s := connect(r, frontend.Opened, 7, "10.0.0.1:1", 1)
	for range 100 {
		s.identify("digest", strings.Repeat("x", 60_000)+":hash", 1)
	}
	s.identify("sasl", "alice", 1)
	expect(t, Moment{Session: 7}, "1 10.0.0.1:1 ["+strings.Repeat("digest:"+strings.Repeat("x", 64)+"... ", 8)+"sasl:alice ...]", r)
}

func TestAFloodDisplacesOnlyItsOwnSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memfs.New()
		r := newRecord(1, disk, 1, 4)
		defer run(r)()
		connect(r, frontend.Opened, 1, "10.0.0.9:1", 1)               // It is alive, on the flood's host.
		connect(r, frontend.Opened, 2, "10.0.0.9:2", 1).end(2, true)  // It has written, on that host.
		connect(r, frontend.Opened, 3, "10.0.0.1:3", 1).end(2, false) // It is on another.
		connect(r, frontend.Opened, 4, "10.0.0.9:4", 1).end(2, false) // It will reconnect in a loop.
		connect(r, frontend.Resumed, 4, "10.0.0.9:5", 3).end(4, true)
		const first, last = 100, 10_000
		for id := proto.SessionID(first); id <= last; id++ {
			zxid := proto.Zxid(id)
			connect(r, frontend.Opened, id, "10.0.0.9:9", zxid).end(zxid, false)
			connect(r, frontend.Opened, -id, "10.0.0.9:9", zxid) // These stay open.
			connect(r, frontend.Opened, id<<20, fmt.Sprintf("[2001:db8::%x]:9", int64(id)), zxid).end(zxid, true)
			connect(r, frontend.Resumed, 4, fmt.Sprint("10.0.0.9:", int64(id)), zxid).end(zxid, false)
			if id%50 == 0 {
				time.Sleep(2 * lag)
			}
		}
		expect(t, Moment{Session: 1}, "1 10.0.0.9:1 []", r)
		expect(t, Moment{Session: 2}, "1 10.0.0.9:2 [] ended", r)
		expect(t, Moment{Session: 3}, "1 10.0.0.1:3 [] ended", r)
		expect(t, Moment{Session: 4, Zxid: 4}, "1 10.0.0.9:5 []", r)
		expect(t, Moment{Session: last}, "1 10.0.0.9:9 [] ended", r)
		expect(t, Moment{Session: first}, "unknown", r)

		synctest.Wait()
		limit, memory := r.budget.alive+r.budget.ended+r.budget.slack, 0
		for _, all := range r.histories {
			memory += weight(all)
		}
		if file := content(t, r); memory > limit || len(file) > 2*limit {
			t.Errorf("it takes %d bytes of memory and %d on disk, with a budget of %d", memory, len(file), limit)
		}
	})
}

func content(t *testing.T, r *Record) []byte {
	t.Helper()
	file, err := vfs.ReadFile(r.options.Files, r.path(), maxFileBytes)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func loaded(files vfs.FS) *Record {
	r := newRecord(1, files)
	r.Load()
	return r
}

func TestDamageCostsOnlyTheFrameThatItHits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memfs.New()
		r := newRecord(1, disk)
		defer run(r)()
		all := []proto.SessionID{1, 2, 3}
		for _, id := range all {
			connect(r, frontend.Opened, id, "10.0.0.1:1", 1).identify("digest", "bob:hash", 1)
			time.Sleep(2 * lag)
		}
		restarted := loaded(disk.Kill())
		restarted.EndAll(9)
		expect(t, Moment{Session: 3, Zxid: 9}, "1 10.0.0.1:1 [digest:bob]", restarted)
		expect(t, Moment{Session: 3, Zxid: 10}, "1 10.0.0.1:1 [digest:bob] ended", restarted)

		file := content(t, r)
		kept := func(file []byte) int {
			other := memfs.New()
			if err := (vfs.Replacement{Path: r.path(), Temp: "/temp"}).WriteBytes(other, file); err != nil {
				t.Fatal(err)
			}
			return len(loaded(other).Of(all))
		}
		for i := range file {
			flipped := bytes.Clone(file)
			flipped[i] ^= 0x10
			if damaged, torn := kept(flipped), kept(file[:i]); damaged != 2 || torn != 3*i/len(file) {
				t.Fatalf("at byte %d, damage leaves %d connections and a tear %d", i, damaged, torn)
			}
		}
	})
}

func TestABodyThatEndsEarlyIsRefusedWhateverItsChecksum(t *testing.T) {
	c := Connection{Session: -7, Member: 2, Address: netip.MustParseAddrPort("[fe80::1%eth0]:9"), Since: 5, First: 1 << 40, Local: true}
	c.Identities = []Identity{{"sasl:alice", 1<<40 + 3}}
	whole := Encode([]Connection{c})[0]
	if got, err := Decode(whole); err != nil || !reflect.DeepEqual(got, []Connection{c}) {
		t.Errorf("got %+v and %v", got, err)
	}
	for size := frameHeader + 1; size < len(whole); size++ {
		if got, err := Decode(frames{bytes.Clone(whole[:size])}.seal()[0]); err == nil {
			t.Errorf("%d bytes give %+v", size, got)
		}
	}
}

func TestTheFileCatchesUpAfterAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memfs.New()
		var full atomic.Bool
		disk.SetHook(func(string, string) error { return map[bool]error{true: syscall.ENOSPC}[full.Load()] })
		r := newRecord(1, disk)
		stop := run(r)
		for id := range proto.SessionID(4) {
			full.Store(id%2 == 0)
			connect(r, frontend.Opened, id, "10.0.0.1:1", 1)
			time.Sleep(2 * retryAfter)
			expect(t, Moment{Session: id}, "1 10.0.0.1:1 []", r)
		}
		connect(r, frontend.Opened, 4, "10.0.0.1:1", 1) // The stop must write this one.
		stop()
		if got := loaded(disk).Of([]proto.SessionID{0, 1, 2, 3, 4}); len(got) != 5 {
			t.Errorf("the file has %+v", got)
		}
	})
}

func TestAMemberCopiesWhatCameBeforeAndWhatFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memfs.New()
		one, two := newRecord(1, memfs.New()), newRecord(2, disk)
		defer run(one)()
		defer run(two)()
		early := connect(one, frontend.Opened, 7, "10.0.0.1:1", 1)
		time.Sleep(2 * lag)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { _ = one.Follow(ctx, two.Copy) }()
		time.Sleep(2 * lag)
		expect(t, Moment{Session: 7}, "1 10.0.0.1:1 []", two)
		early.identify("x509", "CN=a", 2).end(3, true)
		time.Sleep(2 * lag)
		expect(t, Moment{Session: 7}, "1 10.0.0.1:1 [x509:CN=a] ended", loaded(disk.Kill()))
	})
}

func TestNothingWaitsForAReaderThatIsStuck(t *testing.T) {
	r := newRecord(1, nil)
	f, _ := r.subscribe(true)
	r.publish([][]byte{make([]byte, maxFeedBytes), {0}}, true)
	if _, err := r.next(t.Context(), f); !errors.Is(err, errBehind) || f.waiting != nil {
		t.Errorf("got %v with %d frames", err, len(f.waiting))
	}
	for range maxPending + 1 {
		connect(r, frontend.Opened, 7, "10.0.0.1:1", 1)
	}
	if len(r.pending) != maxPending {
		t.Errorf("%d changes are pending", len(r.pending))
	}
}
