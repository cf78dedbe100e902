//go:build conformance

package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// The names that published alert rules and dashboards for Apache use.
const (
	plainMetrics = `avg_latency min_latency max_latency num_alive_connections outstanding_requests znode_count watch_count
		ephemerals_count approximate_data_size open_file_descriptor_count max_file_descriptor_count uptime
		outstanding_tls_handshake connection_rejected digest_mismatches_count unrecoverable_error_count
		large_requests_rejected request_throttle_wait_count sessionless_connections_expired stale_requests_dropped
		unsuccessful_handshake ensemble_auth_fail response_packet_cache_hits response_packet_cache_misses
		response_packet_get_children_cache_hits response_packet_get_children_cache_misses`
	summaryMetrics  = `fsynctime snapshottime election_time pending_session_queue_size`
	ensembleMetrics = `quorum_size leader_uptime pending_syncs`
)

func TestPrometheus(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, subject(), harness.Config{Metrics: true, Settings: []string{longSessions}})
	p := startPrometheus(t, s.MetricsAddr)

	// A new tree has five nodes, by Apache's count, and 44 bytes of paths.
	p.expect(t, `up`, `1`)
	p.expect(t, `znode_count`, `5`)
	p.expect(t, `approximate_data_size`, `44`)

	owner, watcher := open(t, s.Addr), open(t, s.Addr)
	owner.do(t, wire.Create("/a", make([]byte, 100), wire.Persistent))
	owner.do(t, wire.Create("/a/b", nil, wire.Ephemeral))
	owner.do(t, wire.Create("/a/c", nil, wire.Ephemeral))
	watcher.do(t, wire.GetData("/a", true), wire.GetChildren("/", true), wire.GetData("/zookeeper", true))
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

	owner.do(t, wire.Req(wire.OpCloseSession))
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
	// Dashboards tell a leader by its having these.
	for name := range strings.FieldsSeq(ensembleMetrics) {
		p.expect(t, "absent("+name+")", `1`)
	}
}

// prometheus is the address of a running Prometheus.
type prometheus string

func startPrometheus(t *testing.T, target string) prometheus {
	program, err := harness.Debian("prometheus", "prometheus")
	harness.Check(t, err)
	port, err := harness.ReservePort()
	harness.Check(t, err)
	t.Cleanup(port.Release)
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	harness.Check(t, os.WriteFile(config, fmt.Appendf(nil,
		`scrape_configs: [{job_name: zookeeper, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}]`, target), 0o644))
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
