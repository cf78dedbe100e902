package page

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

func TestTheHistoryKeepsTheLatestSamplesInOrder(t *testing.T) {
	var h history
	const last = maxSamples + 50
	for at := range int64(last) {
		h.add(sample{At: at + 1})
	}
	for after, first := range map[int64]int64{-1: 51, 0: 51, 60: 61, last - 1: last, last: last + 1} {
		var got, want []int64
		for _, s := range h.after(after) {
			got = append(got, s.At)
		}
		for at := first; at <= last; at++ {
			want = append(want, at)
		}
		if !slices.Equal(got, want) {
			t.Errorf("after %d come %d samples, want %d to %d", after, len(got), first, last)
		}
	}
}

func TestRatesAndMeansOutlastAReset(t *testing.T) {
	var stats metrics.Stats
	answer := func(op proto.OpCode, n int, took time.Duration) {
		var tally metrics.Tally
		for range n {
			tally.Replied(op, 1, 1, 20)
		}
		stats.Record(&tally, new(metrics.Traffic), 0, took)
	}
	answer(proto.OpGetData, 1000, time.Second)
	readsThen, writesThen := stats.Work()
	answer(proto.OpGetData, 30, time.Millisecond)
	stats.Reset(true)
	answer(proto.OpExists, 10, 5*time.Millisecond)
	answer(proto.OpMulti, 6, 8*time.Millisecond)
	reads, writes := stats.Work()
	var got sample
	got.Reads, got.ReadMs = between(readsThen, reads, 2*time.Second)
	got.Writes, got.WriteMs = between(writesThen, writes, 2*time.Second)
	if want := (sample{Reads: 20, ReadMs: 2, Writes: 3, WriteMs: 8}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheBusiestSessionIsTheOneThatWorksNow(t *testing.T) {
	connections := make([]metrics.Connection, 21) // The first has no session yet.
	for i := range connections {
		connections[i].Session, connections[i].PacketsReceived = proto.SessionID(i), int64(1000*i)
	}
	var s sessions
	now := time.Now()
	expect := func(later time.Duration, id string, rate float64) {
		t.Helper()
		now = now.Add(later)
		r := s.rank(now, func() []metrics.Connection { return connections })
		if r.Total != 20 || len(r.Sessions) != maxBusiest || r.Sessions[0].ID != id || r.Sessions[0].Rate != rate {
			t.Fatalf("got %+v, want %s first, at %v", r, id, rate)
		}
	}
	expect(0, "0x14", -1)
	connections[3].PacketsReceived += 100
	expect(time.Millisecond, "0x14", -1) // A second viewer shares the ranking.
	expect(2*time.Second-time.Millisecond, "0x3", 50)
	expect(2*time.Second, "0x3", 25)
	connections[3].PacketsReceived = 0 // as after crst
	expect(time.Second, "0x14", 0)
	connections[3].PacketsReceived = 7
	expect(time.Second, "0x3", 7)
	connections[3].Address, connections[3].PacketsReceived = netip.MustParseAddrPort("127.0.0.1:5"), 500 // It has reconnected.
	expect(time.Second, "0x14", 0)
	expect(time.Hour, "0x14", -1)
}

func TestAQuorumIsFragileIfOneFailureEndsIt(t *testing.T) {
	const three = "server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\n"
	for _, c := range []struct {
		members string
		synced  []quorum.ServerID
		want    bool
	}{
		{three, []quorum.ServerID{2, 3}, false},
		{three, []quorum.ServerID{2}, true},
		{three + "server.4=d:1:2:observer", []quorum.ServerID{2, 4}, true},
		{three + "group.1=1:2:3\nweight.1=1\nweight.2=5\nweight.3=1", []quorum.ServerID{2, 3}, true},
	} {
		membership, err := quorum.Parse(c.members)
		if err != nil {
			t.Fatal(err)
		}
		s := metrics.Status{Membership: membership, Peer: zab.Status{Role: zab.Leading, Leader: 1}}
		for id := quorum.ServerID(2); id <= 4; id++ {
			s.Learners = append(s.Learners, zab.LearnerStatus{ID: id, Synced: slices.Contains(c.synced, id)})
		}
		if got := fragile(&s); got != c.want {
			t.Errorf("%q with %v synced: got %v", c.members, c.synced, got)
		}
	}
}

func TestWarnings(t *testing.T) {
	status, stats := metrics.Status{DiskStall: time.Second}, new(metrics.Stats)
	if got := warnings(&status, stats); len(got) > 0 {
		t.Errorf("a healthy server warns: %q", got)
	}
	status.DiskStall, status.Peer.Damaged = 7*time.Second, true
	stats.DigestMismatches.Add(1)
	got := strings.Join(warnings(&status, stats), "\n")
	for _, want := range []string{"lost its data", "for 7 s", "tree has differed"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}
