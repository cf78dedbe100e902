package load

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/control"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if math.Abs(got-want) > share*want {
		t.Errorf("%s: got %.0f, want %.0f within %v of it", what, got, want, share)
	}
}

var recent = Scope{Window: Recent, Top: "/"}

func TestALightLoadIsCountedExactlyInItsWindow(t *testing.T) {
	var s Sampler
	for i := range 400 {
		s.Add(time.Duration(i)*time.Second/4, 7, int64(i), "/a/b", 1, 10)
	}
	const now = 100 * time.Second
	equal(t, "the last ten seconds", s.sum(now, recent), Sums{
		Count: 40, ByPath: map[string]Amount{"/a/b": {Count: 40, Bytes: 400}},
		BySession: map[proto.SessionID]Amount{7: {Count: 40, Bytes: 400, Idle: time.Second / 4}},
	})
	equal(t, "the last 65 seconds", s.sum(now, Scope{Window: 65 * time.Second, Top: "/"}).Count, 260)
	equal(t, "a minute later", s.sum(now+time.Minute, recent).Count, 0)
	equal(t, "what is remembered then", s.sum(now+time.Minute, Scope{Window: Memory, Top: "/"}).Count, 400)
	equal(t, "what is remembered in the end", s.sum(now+Memory, Scope{Window: Memory, Top: "/"}).Count, 0)
}

func TestAScopeSelectsAndCutsPaths(t *testing.T) {
	var s Sampler
	for i, path := range []string{"/a", "/a/b/c/d", "/a/q-0000000001", "/ab", "", "no path", "/a/" + strings.Repeat("x", maxPath)} {
		s.Add(0, 1, int64(i), path, 1, 0)
	}
	equal(t, "all requests", s.sum(0, recent).Count, 7)
	equal(t, "those on /a", s.sum(0, Scope{Window: Recent, Top: "/a", Depth: 2}).ByPath, map[string]Amount{
		"/a": {Count: 3, Below: true}, "/a/b/c": {Count: 1, Below: true},
	})
}

// The load is the same in every run, and so is the sample.
func TestAHeavyLoadIsEstimatedInBoundedMemory(t *testing.T) {
	const requests, batch = 1_000_000, 50
	var s Sampler
	for i := range int64(requests) {
		now := time.Duration(i/batch*batch) * Recent / requests
		switch {
		case i%10 == 0:
			s.Add(now, 1, i, "/hot", 1, 100)
		case i%10_000 == 1:
			s.Add(now, 2, i, "/large", 1, 1<<20)
		default: // Each has a session and a path of its own, and the same xid.
			s.Add(now, proto.SessionID(100+i), 1, fmt.Sprint("/scan/", i), 1, 100)
		}
	}
	for _, window := range []time.Duration{Recent, Memory} {
		share := map[time.Duration]float64{Recent: 0.1, Memory: 0.4}[window]
		sums := s.sum(Recent, Scope{Window: window, Top: "/", Depth: 1})
		equal(t, "sampled", sums.Sampled, true)
		near(t, "the siblings", sums.ByPath["/scan"].Count, 0.9*requests, share/2)
		near(t, "the hot session", sums.BySession[1].Count, 0.1*requests, share)
		near(t, "the rare large requests", sums.ByPath["/large"].Bytes, 100<<20, 2*share)
	}
	for i := range int64(10_000) {
		s.Add(Recent, 1, i, "/"+strings.Repeat("x", maxPath-1), 1, 0)
	}
	for _, b := range s.short {
		if len(b.samples) > shortSamples || len(b.paths) > shortSamples*pathBytesPerSample {
			t.Errorf("a bucket has %d samples, and %d bytes of paths", len(b.samples), len(b.paths))
		}
	}
	s.Add(time.Hour, 3, 1, "/later", 1, 0)
	s.Add(time.Hour, 3, 2, "/later", 1, 0)
	equal(t, "a light load after a heavy one", s.sum(time.Hour, recent).ByPath, map[string]Amount{"/later": {Count: 2}})
}

func TestAnyGoroutineMayAddAndSum(t *testing.T) {
	var r Recorder
	var all sync.WaitGroup
	for session := range proto.SessionID(4) {
		all.Go(func() {
			for i := range 100 {
				r[Read].Add(time.Duration(i)*time.Second/20, session, int64(i), "/a", 1, 0)
				r.Sum(0, recent)
			}
		})
	}
	all.Wait()
	equal(t, "the reads", r.Sum(Recent, recent)[Read].Count, 400)
}

func TestRowsAreAsDeepAsTheirShareAllows(t *testing.T) {
	reads := func(path string, rate float64, below bool) control.PathLoad {
		return control.PathLoad{Path: path, Below: below, Rates: control.Rates{Reads: rate}}
	}
	paths := map[string]control.PathLoad{}
	for i := range 1000 {
		AddTo(paths, fmt.Sprint("/app/scan/", i, "/data"), control.Rates{Reads: 1}, false)
	}
	AddTo(paths, "/app/scan/hot", control.Rates{Reads: 500}, false)
	AddTo(paths, "/other/rare", control.Rates{Reads: 2}, false)
	equal(t, "ten rows", Rows(paths, "/", control.ByReads, 10), []control.PathLoad{
		reads("/app/scan", 1000, true), reads("/app/scan/hot", 500, false), reads("/", 2, true),
	})
	equal(t, "one row", Rows(paths, "/", control.ByReads, 1), []control.PathLoad{reads("/", 1502, true)})
	equal(t, "an order that nothing has", len(Rows(paths, "/", control.ByEvents, 10)), 3)

	AddTo(paths, "/other/written", control.Rates{Writes: 1}, false)
	equal(t, "the busiest by writes", Rows(paths, "/", control.ByWrites, 10)[0].Path, "/other/written")
}

func TestMergeCountsEachRequestOnce(t *testing.T) {
	// A session's id is that of its member, of which the third has not answered. The first has missed some txns.
	of := func(counts map[proto.SessionID]float64) Sums {
		sums := Sums{BySession: map[proto.SessionID]Amount{}}
		for id, count := range counts {
			sums.Count, sums.BySession[id] = sums.Count+count, Amount{Count: count}
		}
		return sums
	}
	type counts = map[proto.SessionID]float64
	m := Merge(map[int64]*[Kinds]Sums{
		1: {Read: of(counts{1: 5}), Write: of(counts{1: 1, 3: 1}), ForeignRefusal: of(counts{2: 4, 3: 6})},
		2: {Read: of(counts{2: 7}), Refusal: of(counts{2: 4}), Write: of(counts{0: 1, 1: 10, 3: 20}), ForeignRefusal: of(counts{3: 6})},
	}, time.Second, func(id proto.SessionID) int64 { return int64(id) })
	equal(t, "the total", m.Total, control.Rates{Reads: 12, Writes: 31, Refused: 10})
	equal(t, "the members", m.ByMember, map[int64]control.Rates{1: {Reads: 5, Writes: 10}, 2: {Reads: 7, Refused: 4}, 3: {Writes: 20, Refused: 6}})
	equal(t, "the sessions", len(m.BySession), 3)
}

// BenchmarkAdd has two million requests in each second.
func BenchmarkAdd(b *testing.B) {
	var s Sampler
	for i := int64(0); b.Loop(); i++ {
		s.Add(time.Duration(i*500), 1, i, "/app/some/znode", 1, 200)
	}
}
