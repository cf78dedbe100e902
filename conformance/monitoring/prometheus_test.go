//go:build conformance

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// The names that published alert rules and dashboards for Apache use.
const (
	plainMetrics = `avg_latency min_latency max_latency num_alive_connections outstanding_requests znode_count watch_count
		ephemerals_count approximate_data_size open_file_descriptor_count max_file_descriptor_count uptime
		connection_rejected digest_mismatches_count unrecoverable_error_count large_requests_rejected
		request_throttle_wait_count sessionless_connections_expired stale_requests_dropped`
	summaryMetrics  = `fsynctime snapshottime election_time pending_session_queue_size`
	ensembleMetrics = `quorum_size leader_uptime pending_syncs`
)

func TestPrometheus(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, harness.Config{Metrics: true, Settings: []string{wiretest.LongSessions}})
	p := startPrometheus(t, s.MetricsAddr)

	// A new tree has five nodes, by Apache's count, and 44 bytes of paths.
	p.expect(t, `up`, `1`)
	p.expect(t, `znode_count`, `5`)
	p.expect(t, `approximate_data_size`, `44`)

	owner, watcher := wiretest.Open(t, s.Addr), wiretest.Open(t, s.Addr)
	owner.Do(t, wire.Create("/a", make([]byte, 100), wire.Persistent))
	owner.Do(t, wire.Create("/a/b", nil, wire.Ephemeral))
	owner.Do(t, wire.Create("/a/c", nil, wire.Ephemeral))
	watcher.Do(t, wire.GetData("/a", true), wire.GetChildren("/", true), wire.GetData("/zookeeper", true))
	for query, want := range map[string]string{
		`znode_count`: `8`, `approximate_data_size`: `154`, `ephemerals_count`: `2`, `watch_count`: `3`,
		`num_alive_connections`: `2`, `global_sessions`: `2`, `outstanding_requests`: `0`,
		`digest_mismatches_count + unrecoverable_error_count`:                   `0`,
		`fsynctime_count >= bool 5`:                                             `1`, // two sessions and three creates, one after another
		`(min_latency <= bool avg_latency) * (avg_latency <= bool max_latency)`: `1`,
		`(open_file_descriptor_count > 2) < bool max_file_descriptor_count`:     `1`,
		`delta(uptime[1m]) > bool 0`:                                            `1`,
	} {
		p.expect(t, query, want)
	}

	owner.Do(t, wire.Req(wire.OpCloseSession))
	for query, want := range map[string]string{
		`znode_count`: `6`, `ephemerals_count`: `0`, `num_alive_connections`: `1`, `global_sessions`: `1`,
		`max_over_time(ephemerals_count[10m])`: `2`,
	} {
		p.expect(t, query, want)
	}

	series := strings.Fields(plainMetrics)
	for name := range strings.FieldsSeq(summaryMetrics) {
		series = append(series, name+"_count", name+"_sum", name+`{quantile="0.5"}`)
	}
	for _, name := range series {
		if got, err := p.query("count(" + name + ")"); got != "1" {
			t.Errorf("%q series of %s (%v), want 1", got, name, err)
		}
	}
	// Dashboards recognize the leader by these metrics, so no other server may have them.
	for name := range strings.FieldsSeq(ensembleMetrics) {
		p.expect(t, "absent("+name+")", `1`)
	}
}

func TestPrometheusOnThreeServers(t *testing.T) {
	t.Parallel()
	kind := harness.ZabKeeper
	e := harness.ServeEnsemble(t, harness.Config{Metrics: true, Settings: []string{wiretest.LongSessions, "syncLimit=60"}}, kind, kind, kind)
	p := startPrometheus(t, e[0].MetricsAddr, e[1].MetricsAddr, e[2].MetricsAddr)
	leader, err := e.Leader()
	harness.Check(t, err)
	followers := slices.DeleteFunc(slices.Clone(e), func(s *harness.Server) bool { return s == leader })
	on := func(s *harness.Server) string { return fmt.Sprintf("instance=%q", s.MetricsAddr) }
	expect := func(answers map[string]string) {
		t.Helper()
		for query, want := range answers {
			p.expect(t, query, want)
		}
	}

	// Twelve txns: the session, the create, and ten times setData.
	c := wiretest.Open(t, followers[0].Addr)
	c.Do(t, wire.Create("/app", make([]byte, 96), wire.Persistent), wire.GetData("/app", true))
	for range 10 {
		c.Do(t, wire.SetData("/app", make([]byte, 46)), wire.GetData("/app", false), wire.Exists("/app", false))
	}
	const requests = `zabkeeper_request_duration_seconds`
	expect(map[string]string{
		`znode_count`: `6 6 6`, `quorum_size`: `3 3 3`, `global_sessions`: `1 1 1`, `zabkeeper_damaged`: `0 0 0`,

		`zabkeeper_role{role="leader",` + on(leader) + `}`: `1`,
		`sum(zabkeeper_role{role="follower"})`:             `2`,
		`sum(zabkeeper_role)`:                              `3`,
		`count(leader_uptime)`:                             `1`,
		`synced_followers`:                                 `2`,
		`zabkeeper_follower_lag_txns`:                      `0 0`,

		`sum(proposal_count)`: `12`, `sum(commit_count)`: `12`, `sum(learner_commit_received_count)`: `24`,
		`propagation_latency_count`: `12 12 12`, `ack_latency_count`: `12 12 12`, `sum(quorum_ack_latency_count)`: `12`,
		`sync_processor_batch_size_sum`: `12 12 12`,

		requests + `_count{op="getData"}`: `11`, requests + `_count{op="setData",` + on(followers[0]) + `}`: `10`,
		`sum(` + requests + `_bucket{le="+Inf"})`: `33`,
		`sum(updatelatency_count)`:                `12`, `sum(readlatency_count)`: `21`,
		`histogram_quantile(0.5, ` + requests + `_bucket{op="setData"}) > bool 0`: `1`,
		`zabkeeper_fsync_duration_seconds_count == bool fsynctime_count`:          `1 1 1`,

		`write_per_namespace_sum{key="app"}`: `600 600 600`, // 4+96, and ten times 4+46
		`read_per_namespace_sum{key="app"}`:  `2068`,        // 21 times 4+68, 96, and ten times 46
		`sum(node_changed_watch_count_sum)`:  `1`,

		`count(zabkeeper_disk_free_bytes > 1e6)`: `6`, `zabkeeper_disk_stall_seconds`: `0 0 0`,
		`count(go_goroutines) + count(process_resident_memory_bytes)`: `6`,
	})

	slow := followers[1]
	harness.Check(t, slow.Freeze())
	for range 7 {
		c.Do(t, wire.SetData("/app", nil))
	}
	p.expect(t, fmt.Sprintf(`zabkeeper_follower_lag_txns{follower="%d"}`, slices.Index(e, slow)+1), `7`)
	harness.Check(t, slow.Thaw())
	p.expect(t, `zabkeeper_follower_lag_txns`, `0 0`)

	// Leave one member running, and bring another back without its data. The two must not form a
	// quorum.
	leader.Kill()
	harness.Wipe(t, slow)
	harness.Check(t, slow.Configure("db.autocreate=false"))
	harness.Check(t, slow.Launch(kind))
	expect(map[string]string{
		`zabkeeper_damaged{` + on(slow) + `}`: `1`, `sum(zabkeeper_role{role="looking"})`: `2`, `absent(leader_uptime)`: `1`,
	})
	harness.Check(t, leader.Start(kind))
	expect(map[string]string{`zabkeeper_damaged`: `0 0 0`, `synced_followers`: `2`, `sum(snap_count) > bool 0`: `1`})
}

// prometheus is the address of a running Prometheus.
type prometheus string

func startPrometheus(t *testing.T, targets ...string) prometheus {
	program, err := harness.Debian("prometheus", "prometheus")
	harness.Check(t, err)
	port := harness.FreePort(t)
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	harness.Check(t, os.WriteFile(config, fmt.Appendf(nil,
		`scrape_configs: [{job_name: zookeeper, scrape_interval: 500ms, static_configs: [{targets: ["%s"]}]}]`,
		strings.Join(targets, `", "`)), 0o644))
	harness.Run(t, exec.Command(program, "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", port.Addr()))
	return prometheus(port.Addr())
}

// query returns the values of the series in the answer, with spaces between them.
func (p prometheus) query(promQL string) (string, error) {
	client := http.Client{Timeout: harness.Patience}
	resp, err := client.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {promQL}})
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []struct{ Value [2]any } }
	}
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil || answer.Error != "" {
		return "", fmt.Errorf("%s: %s", resp.Status, answer.Error)
	}
	var values []string
	for _, series := range answer.Data.Result {
		values = append(values, fmt.Sprint(series.Value[1]))
	}
	return strings.Join(values, " "), nil
}

// expect waits for a scrape after which the query has the wanted answer.
func (p prometheus) expect(t *testing.T, promQL, want string) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		got, err := p.query(promQL)
		if err == nil && got != want {
			return fmt.Errorf("%s is %q, want %s", promQL, got, want)
		}
		return err
	}))
}
