//go:build apps

package clickhouse

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A step is some statements, and the rows of the last.
type step struct {
	name       string
	statements []string
	rows       string
}

// countRequests returns how many requests each step takes on a new server.
func countRequests(t *testing.T, kind harness.Kind, steps []step) (each []int) {
	r := record(t, harness.Serve(t, kind, harness.Config{}))
	a := startEngine(t, "a", settings{}, r.addrs...)
	for _, s := range steps {
		harness.Equal(t, fmt.Sprint(s.name, " on ", kind), a.run(t, s.statements...), s.rows)
		each = append(each, r.requests())
	}
	return each
}

// wantFewerRequests fails the test unless the steps from first on take 7 times fewer requests in all than on Apache.
func wantFewerRequests(t *testing.T, steps []step, first int) {
	t.Helper()
	apache, own := countRequests(t, harness.Apache39, steps), countRequests(t, harness.ZabKeeper, steps)
	var apacheTotal, total int
	for i, s := range steps {
		t.Logf("%s: %d requests to Apache, %d to ZabKeeper", s.name, apache[i], own[i])
		if i >= first {
			apacheTotal, total = apacheTotal+apache[i], total+own[i]
		}
	}
	if apacheTotal < 7*total {
		t.Errorf("%d requests are not 7 times fewer than %d", total, apacheTotal)
	}
}

// The extensions save requests where ClickHouse reads many znodes at once. Here only the KeeperMap does that.
func TestFewerRequestsThanOnApache(t *testing.T) {
	wantFewerRequests(t, []step{
		{"create a replicated table", []string{createTable}, ""},
		{"insert three times", []string{"INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (3)", "SYSTEM SYNC REPLICA t"}, ""},
		{"merge", []string{"OPTIMIZE TABLE t FINAL", "SELECT sum(x), uniqExact(_part) FROM t"}, "6\t1"},
		{"create a KeeperMap", []string{createMap}, ""},
		{"insert 1,000 keys", []string{"INSERT INTO m SELECT number, 1 FROM numbers(1000)"}, ""},
		{"read them", []string{"SELECT sum(v) FROM m"}, "1000"},
	}, 0)
}

// To choose a merge, a replica lists the block numbers of every partition.
func TestFewerRequestsToChooseAMerge(t *testing.T) {
	wantFewerRequests(t, []step{
		{"insert into 100 partitions", []string{createTable + " PARTITION BY x", "INSERT INTO t SELECT * FROM numbers(100)", "SYSTEM SYNC REPLICA t"}, ""},
		{"choose a merge", []string{"OPTIMIZE TABLE t", "SELECT uniqExact(_part) FROM t"}, "100"},
	}, 1)
}
