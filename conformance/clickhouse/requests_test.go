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

// The extensions save requests where ClickHouse reads many znodes at once. A single insert does not.
var steps = []step{
	{"create a replicated table", []string{createTable}, ""},
	{"insert three times", []string{"INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (3)", "SYSTEM SYNC REPLICA t"}, ""},
	{"merge", []string{"OPTIMIZE TABLE t FINAL", "SELECT sum(x), uniqExact(_part) FROM t"}, "6\t1"},
	{"create a KeeperMap", []string{createMap}, ""},
	{"insert 1,000 keys", []string{"INSERT INTO m SELECT number, 1 FROM numbers(1000)"}, ""},
	{"read them", []string{"SELECT sum(v) FROM m"}, "1000"},
}

func TestFewerRequestsThanOnApache(t *testing.T) {
	count := func(kind harness.Kind) (each []int, total int) {
		r := record(t, harness.Serve(t, kind, harness.Config{}))
		a := startEngine(t, "a", settings{}, r.addrs...)
		for _, s := range steps {
			harness.Equal(t, fmt.Sprint(s.name, " on ", kind), a.run(t, s.statements...), s.rows)
			n := r.requests()
			each, total = append(each, n), total+n
		}
		return each, total
	}
	apache, apacheTotal := count(harness.Apache39)
	own, total := count(harness.ZabKeeper)
	for i, s := range steps {
		t.Logf("%s: %d requests to Apache, %d to ZabKeeper", s.name, apache[i], own[i])
	}
	t.Logf("in all: %d and %d", apacheTotal, total)
	if apacheTotal < 7*total {
		t.Error("that is not 7 times fewer")
	}
}
