package metrics

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func metrics(s *Stats, status Status, quotas ...datatree.Quota) []Metric {
	return s.Metrics(status, Environment{Quotas: slices.Values(quotas)})
}

func find(all []Metric, name, key string) Sample {
	samples := all[slices.IndexFunc(all, func(f Metric) bool { return f.Name == name })].Samples
	return samples[slices.IndexFunc(samples, func(s Sample) bool { return s.Key == key })]
}

func TestTheManualListsEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/operate/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| `[a-z].*` \\| (gauge|counter|summary|histogram).*$").FindAllString(string(manual), -1)
	kinds := [...]string{Gauge: "gauge", Fraction: "gauge", Counter: "counter", Median: "summary", Percentiles: "summary+", Buckets: "histogram"}
	for _, f := range metrics(&Stats{}, Status{}) {
		if f.Label != "" {
			f.Name += "{" + f.Label + "}"
		}
		row := fmt.Sprintf("| `%s` | %s | %s |", f.Name, kinds[f.Kind], f.Help)
		if i := slices.Index(rows, row); i >= 0 {
			rows = slices.Delete(rows, i, i+1)
		} else {
			t.Errorf("docs/operate/monitoring.md lacks the row\n%s", row)
		}
	}
	for _, row := range rows {
		t.Errorf("the code has no metric for\n%s", row)
	}
}

func TestABatchIsRecordedByOperation(t *testing.T) {
	var s Stats
	var tally Tally
	var traffic Traffic
	for xid, op := range []proto.OpCode{proto.OpGetData, proto.OpCreate2, proto.OpGetData, proto.OpCreate, proto.OpGetData + 256} {
		tally.Received(10)
		tally.Replied(op, int64(xid), 7, int64(20+xid))
	}
	s.Record(&tally, &traffic, time.Second, time.Second+2*time.Millisecond)
	tally.Replied(proto.OpPing, int64(proto.PingXid), 8, 16)
	s.Record(&tally, &traffic, 0, time.Minute)

	all := metrics(&s, Status{})
	for op, want := range map[string]Histogram{
		"getData": {[17]uint64{4: 2}, .004}, "create": {[17]uint64{4: 2}, .004}, "other": {[17]uint64{4: 1}, .002}, "ping": {[17]uint64{16: 1}, 60},
	} {
		equal(t, op, find(all, "zabkeeper_request_duration_seconds", op).Histogram, want)
	}
	equal(t, "reads", find(all, "readlatency", "").Totals.Aggregate, Aggregate{4, 60006, 2, 60000})
	equal(t, "updates", find(all, "updatelatency", "").Totals.Aggregate, Aggregate{2, 4, 2, 2})
	equal(t, "sizes", fmt.Sprint(s.Served().Replies.Get()), "16 16 24")
	equal(t, "the connection", traffic.History(), History{
		PacketsReceived: 5, BytesReceived: 50, LastOp: "PING", HasXid: true, LastXid: 4, LastZxid: 8,
		LastResponse: time.Minute, LastLatency: 60000, Latency: Aggregate{6, 60010, 2, 60000},
	})

	s.Reset(false)
	equal(t, "served after a reset", s.Served(), Served{})
	equal(t, "a counter after it", find(metrics(&s, Status{}), "bytes_received_count", "").Value, 50)
	s.Reset(true)
	equal(t, "and after a full one", find(metrics(&s, Status{}), "bytes_received_count", "").Value, 0)
}

func TestRequestsTakeNoLockAndAllocateNothing(t *testing.T) {
	var s Stats
	var tally Tally
	var traffic Traffic
	batch := func() {
		s.requests.mu.Lock()
		s.ReadBytes.mu.Lock()
		traffic.mu.Lock()
		for _, path := range [...]string{"/a/x", "/b/y", "/a/z", "/"} {
			tally.Received(20)
			tally.Reads.Add(&s.ReadBytes, path, 100)
			tally.Replied(proto.OpGetData, 1, 1, 100)
		}
		s.requests.mu.Unlock()
		s.ReadBytes.mu.Unlock()
		traffic.mu.Unlock()
		s.Record(&tally, &traffic, 0, time.Millisecond)
	}
	for range shardLimit {
		batch()
	}
	equal(t, "allocations", testing.AllocsPerRun(100, batch), 0)
}

func TestABatchWaitsForNoOtherShardAndIsCountedAllTheSame(t *testing.T) {
	var s Stats
	record := func(shard uint32, length int64, at time.Duration) {
		tally := Tally{Shard: shard}
		tally.Received(20)
		tally.Reads.Add(&s.ReadBytes, "/a", 1)
		tally.Replied(proto.OpGetData, 1, 1, length)
		s.Record(&tally, new(Traffic), 0, at)
	}
	record(5, 50, time.Second)
	s.requests.mu.Lock()
	s.shards[5].mu.Lock()
	for range 3 * shardFull {
		record(2, 20, time.Minute)
	}
	s.shards[5].mu.Unlock()
	s.requests.mu.Unlock()
	all := metrics(&s, Status{})
	equal(t, "packets", find(all, "packets_received", "").Value, 3*shardFull+1)
	equal(t, "bytes read", find(all, "read_per_namespace", "a").Value, 3*shardFull+1)
	equal(t, "the last reply", find(all, "last_client_response_size", "").Value, 20)
}

func TestKeysAreBounded(t *testing.T) {
	var s Stats
	var runs KeyedBatch
	var quotas []datatree.Quota
	paths := []string{"/\xff", "/" + strings.Repeat("x", maxKeyBytes+1)}
	for i := range 1000 {
		paths = append(paths, fmt.Sprintf("/n%d/child", i))
	}
	for _, path := range paths {
		runs.Add(&s.WriteBytes, path, 1)
		quotas = append(quotas, datatree.Quota{Path: path, Count: 1})
	}
	runs.Flush(&s.WriteBytes)
	all := metrics(&s, Status{}, quotas...)
	for _, name := range []string{"write_per_namespace", "quota_count_usage_per_namespace"} {
		equal(t, name+" of the first", find(all, name, "n0").Value, 1)
		equal(t, name+" of the rest", find(all, name, OtherKey).Value, float64(len(paths)-(maxKeys-1)))
	}
}

func TestNumbersThatOthersOwnComeFromTheStatus(t *testing.T) {
	var s Stats
	all := metrics(&s, Status{Connections: 2, Outstanding: 3, DiskStall: 45 * time.Second})
	equal(t, "connections", find(all, "num_alive_connections", "").Value, 2)
	equal(t, "outstanding", find(all, "outstanding_requests", "").Value, 3)
	equal(t, "stall", find(all, "zabkeeper_disk_stall_seconds", "").Value, 45)
}
