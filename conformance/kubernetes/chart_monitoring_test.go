//go:build apps

package kubernetes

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

	"go.yaml.in/yaml/v3"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestChartsDashboardIsTheOneInTheManual(t *testing.T) {
	t.Parallel()
	got := field(render(t, "dashboard: {enabled: true}")["ConfigMap/zabkeeper-dashboard"], "data", "zabkeeper.json")
	harness.Equal[any](t, "the dashboard", got, harness.ReadFile(t, "../../configs/monitoring/dashboard.json"))
}

// The test stands in for the Prometheus operator: it turns the ServiceMonitor into a scrape job for a real Prometheus.
func TestChartsAlertsFitItsServiceMonitor(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	defineKinds(t, ns)
	ns.Install("zabkeeper", `{minReadySeconds: 0, observers: {replicaCount: 1}, serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}`)
	ns.WaitRollout("zabkeeper")
	ns.WaitRollout("zabkeeper-observer")
	get := func(args ...string) (o any) {
		harness.Check(t, yaml.Unmarshal([]byte(ns.Kubectl(append([]string{"get", "--output", "yaml"}, args...)...)), &o))
		return o
	}
	monitor, rules := field(get("servicemonitor/zabkeeper"), "spec"), field(get("prometheusrule/zabkeeper"), "spec")

	// An EndpointSlice has the labels of its Service.
	var selector []string
	for key, value := range field(monitor, "selector", "matchLabels").(map[string]any) {
		selector = append(selector, fmt.Sprint(key, "=", value))
	}
	var targets strings.Builder
	for _, slice := range field(get("endpointslices", "--selector", strings.Join(selector, ",")), "items").([]any) {
		for _, port := range field(slice, "ports").([]any) {
			for _, pod := range field(slice, "endpoints").([]any) {
				if field(port, "name") == field(monitor, "endpoints", 0, "port") {
					fmt.Fprintf(&targets, "{targets: ['%s:%d'], labels: {__meta_kubernetes_pod_name: %s}},",
						field(pod, "addresses", 0), field(port, "port"), field(pod, "targetRef", "name"))
				}
			}
		}
	}
	relabelings, err := json.Marshal(field(monitor, "endpoints", 0, "relabelings"))
	harness.Check(t, err)

	// The second job is another release whose servers are all down. It must raise none of this one's alerts.
	dir, address := t.TempDir(), harness.FreePort(t).Addr()
	write := func(name, text string) { harness.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	write("rules.yml", asYAML(t, rules))
	write("targets.yml", "["+targets.String()+"]")
	write("prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 2s, evaluation_interval: 1s}, rule_files: [rules.yml], scrape_configs: [
		{job_name: monitor, file_sd_configs: [{files: [targets.yml]}], relabel_configs: %s},
		{job_name: zabkeeper/other/zabkeeper, static_configs: [{targets: ['%s']}]}]}`,
		strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").Replace(string(relabelings)), harness.FreePort(t).Addr()))
	program, err := harness.Debian("prometheus", "prometheus")
	harness.Check(t, err)
	harness.Run(t, exec.Command(program, "--config.file", filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path", filepath.Join(dir, "data"),
		"--web.listen-address", address))

	want := func(query, label string, values ...string) {
		t.Helper()
		harness.Check(t, harness.Poll(func() error {
			got, err := labelValues(address, query, label)
			if err == nil && !slices.Equal(got, values) {
				err = fmt.Errorf("%s has the %s %q, want %q", query, label, got, values)
			}
			return err
		}))
	}
	job := "zabkeeper/" + ns.Name + "/zabkeeper"
	want("up == 1", "instance", "zabkeeper-0", "zabkeeper-1", "zabkeeper-2", "zabkeeper-observer-0")
	want("up == 1", "job", job)
	want("up == 0", "job", "zabkeeper/other/zabkeeper")
	// The other alerts depend on the machine's disk and load. An alert counts from the moment that it is pending.
	const outages = `ALERTS{alertname=~".*(Down|NoLeader|NotServing|NoSpareVoter)"}`
	want(outages, "alertname")

	ns.Kubectl("scale", "statefulset/zabkeeper", "--replicas", "2")
	want(outages, "alertname", "ZabKeeperNoSpareVoter", "ZabKeeperServerDown")
	want(`ALERTS{alertname="ZabKeeperServerDown"}`, "instance", "zabkeeper-2")
	ns.Kubectl("scale", "statefulset/zabkeeper", "--replicas", "1")
	want(outages, "alertname", "ZabKeeperNoLeader", "ZabKeeperServerDown", "ZabKeeperServerNotServing")
	want(outages, "namespace", ns.Name)

	// Pods that are gone are no targets.
	write("targets.yml", "[]")
	want(outages, "alertname", "ZabKeeperAllServersDown")
	want(outages, "job", job)
}

// labelValues returns the different values that a label has in the answer to a query, in order.
func labelValues(prometheus, query, label string) (values []string, err error) {
	response, err := (&http.Client{Timeout: harness.Patience}).PostForm("http://"+prometheus+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", query, response.Status)
	}
	for _, series := range answer.Data.Result {
		values = append(values, series.Metric[label])
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}
