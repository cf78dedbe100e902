//go:build apps

package clickhouse

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const createTable = "CREATE TABLE t (x UInt64) ENGINE = ReplicatedMergeTree('/t', '{replica}') ORDER BY x"

// pair is two replicas, one on the leader of an ensemble and one on a follower.
type pair struct {
	*recorder
	ensemble harness.Ensemble
	a, b     *engine
}

func startPair(t *testing.T, s settings) pair {
	e := serve(t, harness.ZabKeeper)
	leader := leaderOf(t, e)
	r := record(t, leader, e.Without(leader)[0])
	return pair{r, e, startEngine(t, "a", s, r.addrs[0]), startEngine(t, "b", s, r.addrs[1])}
}

func serve(t *testing.T, kind harness.Kind) harness.Ensemble {
	return harness.ServeEnsemble(t, harness.Config{}, kind, kind, kind)
}

func leaderOf(t *testing.T, e harness.Ensemble) *harness.Server {
	t.Helper()
	leader, err := e.Leader()
	harness.Check(t, err)
	return leader
}

// ask returns a server's reply to a request that follows a sync.
func ask(t *testing.T, s *harness.Server, req wire.Request) wire.Reply {
	t.Helper()
	c := wiretest.Greet(t, s.Addr, wire.Hello{Timeout: 30_000})
	return c.Ask(wire.Req(wire.OpSync, "/"), req, wire.Req(wire.OpCloseSession))[1]
}

// finish checks that the work has cost no session, and that the given znodes are gone from every member.
func (p pair) finish(t *testing.T, dropped ...string) {
	t.Helper()
	for _, e := range []*engine{p.a, p.b} {
		harness.Equal(t, "the sessions of replica "+e.name, e.sessions(t), "1")
		harness.Equal(t, "the extensions that replica "+e.name+" has found", e.features(), allFeatures)
	}
	for _, s := range p.ensemble {
		for _, path := range dropped {
			harness.Equal(t, path+" after its DROP", ask(t, s, wire.Exists(path, false)).Err, wire.NoNode)
		}
		harness.WantNoDigestMismatch(t, s)
	}
}

// replicate takes a table through its life on both replicas.
func (p pair) replicate(t *testing.T) {
	both := []*engine{p.a, p.b}
	for _, e := range both {
		e.run(t, createTable)
	}
	for x := range 10 {
		both[x%2].run(t, fmt.Sprintf("INSERT INTO t VALUES (%d)", x))
	}
	// The first of these is a duplicate of the other replica's insert, and so is dropped.
	p.b.run(t, "INSERT INTO t VALUES (0)", "INSERT INTO t SETTINGS insert_quorum = 2 VALUES (10)")
	for _, e := range both {
		e.await(t, "SELECT groupArray(x) FROM (SELECT x FROM t ORDER BY x)", "[0,1,2,3,4,5,6,7,8,9,10]")
	}

	p.a.run(t, "SYSTEM SYNC REPLICA t", "OPTIMIZE TABLE t FINAL SETTINGS alter_sync = 2, optimize_throw_if_noop = 1")
	p.b.run(t, "ALTER TABLE t DELETE WHERE x % 2 = 1 SETTINGS mutations_sync = 2")
	p.a.run(t, "ALTER TABLE t ADD COLUMN y UInt64 DEFAULT 2 * x SETTINGS alter_sync = 2")
	const parts = "SELECT name, hash_of_all_files FROM system.parts WHERE table = 't' AND active"
	for _, e := range both {
		e.want(t, "SELECT count(), sum(x), sum(y), uniqExact(_part) FROM t", "6\t30\t60\t1")
		e.want(t, parts, p.a.run(t, parts))
	}
	p.a.run(t, "INSERT INTO t (x) SELECT cityHash64(number) FROM numbers(10000)")
	p.b.await(t, "SELECT count() FROM t", "10006")
	for _, e := range both {
		e.run(t, "DROP TABLE t SYNC")
	}
	p.finish(t, "/t")
}

func TestReplicatedTables(t *testing.T) {
	p := startPair(t, settings{})
	p.replicate(t)
	p.wantUsed(t,
		use{wire.OpCheckNotExists, wire.OpMulti}, use{wire.OpCreateIfNotExists, wire.OpMulti}, use{op: wire.OpRemoveRecursive},
		use{wire.OpExists, wire.OpMultiRead}, use{wire.OpGetData, wire.OpMultiRead}, use{wire.OpGetChildren2, wire.OpMultiRead})
}

const createMap = "CREATE TABLE m (k UInt64, v UInt64) ENGINE = KeeperMap('/m') PRIMARY KEY k"

func TestKeeperMap(t *testing.T) {
	p := startPair(t, settings{})
	p.a.run(t, createMap, "INSERT INTO m SELECT number, 1 FROM numbers(100)")
	p.b.run(t, createMap, "INSERT INTO m VALUES (99, 5), (100, 5)", "ALTER TABLE m UPDATE v = 2 WHERE k < 10", "DELETE FROM m WHERE k = 50")
	p.a.await(t, "SELECT count(), sum(v) FROM m", "100\t118")
	// Two of these keys are missing, which fails their items of the multiRead and no others.
	p.a.want(t, "SELECT k, v FROM m WHERE k IN (3, 50, 100, 200) ORDER BY k", "3\t2\n100\t5")
	harness.WantIn(t, p.b.refuses(t, "INSERT INTO m SETTINGS keeper_map_strict_mode = 1 VALUES (3, 0)"), "Node exists")
	p.a.run(t, "TRUNCATE TABLE m")
	p.b.await(t, "SELECT count() FROM m", "0")
	p.a.run(t, "DROP TABLE m SYNC")
	p.b.run(t, "DROP TABLE m SYNC")
	p.wantUsed(t, use{wire.OpExists, wire.OpMultiRead}, use{wire.OpGetData, wire.OpMultiRead})
	p.finish(t, "/maps/m")
}

// TestLongTermSupportVersion is the only test with filteredList, because later versions send a plain list instead.
// It drops no table, since this version's embedded engine never finishes that, even for one that is not replicated.
func TestLongTermSupportVersion(t *testing.T) {
	p := startPair(t, settings{lts: true})
	p.a.run(t, createMap, "INSERT INTO m SELECT number, 1 FROM numbers(100)")
	p.b.run(t, createMap, "DELETE FROM m WHERE k < 10")
	p.a.await(t, "SELECT count(), sum(k) FROM m", "90\t4905")
	p.wantUsed(t, use{op: wire.OpFilteredList}, use{wire.OpGetData, wire.OpMultiRead})
	for _, e := range []*engine{p.a, p.b} {
		harness.Equal(t, "the sessions of replica "+e.name, e.sessions(t), "1")
	}
}

var createDatabase = []string{
	"CREATE DATABASE d ENGINE = Replicated('/d', '{shard}', '{replica}')",
	"CREATE TABLE d.t (x UInt64) ENGINE = ReplicatedMergeTree ORDER BY x",
}

const createView = "CREATE MATERIALIZED VIEW d.v REFRESH EVERY 1 YEAR ENGINE = ReplicatedMergeTree ORDER BY s AS SELECT sum(x) AS s FROM d.t"

func TestReplicatedDatabaseWithARefreshableView(t *testing.T) {
	p := startPair(t, settings{})
	p.a.run(t, createDatabase...)
	p.a.run(t, "INSERT INTO d.t VALUES (1), (2)", createView, "SYSTEM WAIT VIEW d.v")
	p.a.want(t, "SELECT s FROM d.v", "3")

	// A replica that joins later reads the tables' definitions with one list.
	p.b.run(t, createDatabase[0], "SYSTEM SYNC DATABASE REPLICA d")
	p.b.await(t, "SELECT s FROM d.v", "3")

	// Either replica may run the refresh, so both need the new row first.
	p.b.run(t, "SYSTEM SYNC REPLICA d.t", "INSERT INTO d.t VALUES (4)")
	p.a.await(t, "SELECT sum(x) FROM d.t", "7")
	p.b.run(t, "SYSTEM REFRESH VIEW d.v", "SYSTEM WAIT VIEW d.v")
	for _, e := range []*engine{p.a, p.b} {
		e.await(t, "SELECT s FROM d.v", "7")
		e.want(t, "SELECT exception FROM system.view_refreshes", "")
	}
	p.b.run(t, "DROP DATABASE d SYNC")
	p.a.run(t, "DROP DATABASE d SYNC")
	p.wantUsed(t, use{wire.OpListWithStatAndData, wire.OpMultiRead}, use{wire.OpCreateIfNotExists, wire.OpMulti}, use{op: wire.OpRemoveRecursive})
	p.finish(t, "/d")
}

// Transactions are behind a setting of ClickHouse's. They are its only user of checkStat.
var transactions = settings{server: "<allow_experimental_transactions>1</allow_experimental_transactions>"}

func TestTransactions(t *testing.T) {
	e := serve(t, harness.ZabKeeper)
	follower := e.Without(leaderOf(t, e))[0]
	r := record(t, follower)
	a := startEngine(t, "a", transactions, r.addrs...)
	a.run(t, "CREATE TABLE t (x UInt64) ENGINE = MergeTree ORDER BY x")
	for x, end := range []string{"COMMIT", "ROLLBACK", "COMMIT", "COMMIT"} {
		a.run(t, "BEGIN TRANSACTION", fmt.Sprintf("INSERT INTO t VALUES (%d)", x), end)
	}
	a.want(t, "SELECT x FROM t ORDER BY x", "0\n2\n3")

	// A server moves its tail pointer by itself, and the embedded engine does not. The log is then trimmed by a multi
	// that checks the czxid of a lock, which ClickHouse has taken from the header of the reply that created it.
	entries := func() []string {
		return slices.Sorted(slices.Values(ask(t, follower, wire.GetChildren("/clickhouse/txn/log", false)).Names))
	}
	before := entries()
	const tail = "/clickhouse/txn/replicas/00000000-0000-0000-0000-000000000000_tail_ptr"
	harness.Equal(t, "setting the tail pointer", ask(t, follower, wire.SetData(tail, []byte(before[len(before)-1]))).Err, wire.OK)
	harness.Eventually(t, "the log's entries", entries, slices.Delete(before, len(before)-3, len(before)-1))
	r.wantUsed(t, use{op: wire.OpListWithStatAndData}, use{wire.OpListWithStatAndData, wire.OpMultiRead}, use{wire.OpCheckStat, wire.OpMulti})
}

// TestWhatApacheCannotRun keeps the manual's claim true that these features need the extensions.
func TestWhatApacheCannotRun(t *testing.T) {
	a := startEngine(t, "a", transactions, harness.Serve(t, harness.Apache39, harness.Config{}).Addr)
	a.run(t, createDatabase...)
	harness.WantIn(t, a.refuses(t, createView), "feature flags")
	harness.WantIn(t, a.refuses(t, "BEGIN TRANSACTION"), "feature flags")
}

// TestLargeBatches has ClickHouse read more at once than fits jute.maxbuffer. On Apache it sends the reads singly, but
// it never splits a multiRead.
func TestLargeBatches(t *testing.T) {
	p := startPair(t, settings{})
	const keys, step = 70_000, 5000
	p.a.run(t, createMap, "SET max_threads = 1")
	for first := 0; first < keys; first += step {
		p.a.run(t, fmt.Sprintf("INSERT INTO m SELECT number, 1 FROM numbers(%d, %d)", first, step))
	}
	p.a.want(t, "SELECT sum(v) FROM m", fmt.Sprint(keys))
	p.wantOversized(t)
	// A write over jute.maxbuffer fails, and the session goes on.
	harness.WantIn(t, p.a.refuses(t, "INSERT INTO m SELECT number, 2 FROM numbers(30000)"), "Bad arguments")

	// A replica's cleanup reads the Stats of all hashes in the deduplication window, which is 10,000 by default.
	table := "/clickhouse/tables/" + strings.Repeat("x", 60)
	p.b.run(t, "CREATE TABLE t (x UInt64) ENGINE = ReplicatedMergeTree('"+table+"', '{replica}') ORDER BY x "+
		"SETTINGS cleanup_delay_period = 1, cleanup_delay_period_random_add = 0, max_cleanup_delay_period = 1", "SYSTEM STOP CLEANUP t")
	hashes := table + "/deduplication_hashes"
	c := wiretest.Greet(t, p.ensemble[0].Addr, wire.Hello{Timeout: 30_000})
	for range 11 {
		c.OK(wire.Multi(slices.Repeat([]wire.Request{wire.Create(hashes+"/all_"+strings.Repeat("1", 30), nil, wire.Sequential)}, 1000)...))
	}
	p.b.run(t, "SYSTEM START CLEANUP t")
	harness.Eventually(t, "the number of hashes", func() int32 { return c.OK(wire.Exists(hashes, false)).Stat.NumChildren }, 10_000)
	p.wantOversized(t)
	p.finish(t)
}
