//go:build conformance

package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/zabkeeper/zabkeeper/conformance/internal/certtest"
	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

const monitoringDir = "../../configs/monitoring/"

func decode(t *testing.T, name string, unmarshal func([]byte, any) error, into any) {
	t.Helper()
	text, err := os.ReadFile(monitoringDir + name)
	harness.Check(t, err)
	harness.Check(t, unmarshal(text, into))
}

type alertRule struct {
	Alert, Expr string
	Labels      struct{ Severity string }
	Annotations struct{ Summary string }
}

func alertRules(t *testing.T) []alertRule {
	var file struct {
		Groups [1]struct{ Rules []alertRule }
	}
	decode(t, "alerts.yml", yaml.Unmarshal, &file)
	return file.Groups[0].Rules
}

func TestEachAlertPassesPromtoolAndIsInTheManual(t *testing.T) {
	t.Parallel()
	promtool, err := harness.Debian("promtool", "prometheus")
	harness.Check(t, err)
	if out, err := exec.Command(promtool, "test", "rules", monitoringDir+"alerts_test.yml").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	cases, err := os.ReadFile(monitoringDir + "alerts_test.yml")
	harness.Check(t, err)
	manual, err := os.ReadFile("../../docs/operate/alerts.md")
	harness.Check(t, err)
	var want []string
	for _, rule := range alertRules(t) {
		want = append(want, fmt.Sprintf("| `%s` | %s |", rule.Alert, rule.Labels.Severity))
		if !regexp.MustCompile(`alertname: ` + rule.Alert + `\n.*\n *exp_alerts:\n`).Match(cases) {
			t.Errorf("no case makes %s fire", rule.Alert)
		}
	}
	if got := regexp.MustCompile("(?m)^\\| `ZabKeeper\\w+` \\| \\w+ \\|").FindAllString(string(manual), -1); !slices.Equal(got, want) {
		t.Errorf("docs/operate/alerts.md has\n%q\nand the rules are\n%q", got, want)
	}
}

func TestTheDashboardAndTheAlertsOnARealEnsemble(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, harness.Config{Metrics: true, Settings: append(withCertificate(t), wiretest.LongSessions, "syncLimit=60")},
		harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	p := startPrometheus(t, e[0].MetricsAddr, e[1].MetricsAddr, e[2].MetricsAddr)
	c := wiretest.Open(t, e[0].Addr)
	c.Do(t, wire.Create("/app", nil, wire.Persistent))
	_, err := harness.Command("", "backup", "--server", e[1].Addr, "--keep", "1", t.TempDir())
	harness.Check(t, err)
	// A rate needs requests between two scrapes.
	hasData := func(promQL string, labels ...string) {
		t.Helper()
		for _, label := range labels { // A series that lacks the label matches vector(1), and drops out.
			promQL = fmt.Sprintf("(%s) unless on (%s) vector(1)", promQL, label)
		}
		harness.Check(t, harness.Poll(func() error {
			c.Do(t, wire.SetData("/app", []byte("x")), wire.GetData("/app", false))
			got, err := p.query("(" + promQL + ") >= 0") // The comparison drops NaN, which counts as no data.
			if err == nil && got == "" {
				return fmt.Errorf("no data for %s", promQL)
			}
			return err
		}))
	}

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	decode(t, "dashboard.json", json.Unmarshal, &dashboard)
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			args := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query)
			hasData(args[1], args[2])
		}
	}
	grafana := strings.NewReplacer("$job", "zookeeper", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			hasData(grafana.Replace(target.Expr), captures(`\{\{(\w+)\}\}`, target.LegendFormat)...)
		}
	}

	exprs := map[string]string{}
	for _, rule := range alertRules(t) {
		exprs[rule.Alert] = rule.Expr
		found := selectors(rule.Expr)
		if len(found) == 0 {
			t.Errorf("no metric in %s", rule.Expr)
		}
		for _, selector := range found {
			hasData(selector, captures(`\$labels\.(\w+)`, rule.Annotations.Summary)...)
		}
	}

	// Check the alerts on availability while the members are killed one by one.
	outage := []string{"ServerDown", "NoSpareVoter", "NoLeader", "ServerNotServing", "AllServersDown"}
	expectOnly := func(firing ...string) {
		t.Helper()
		for _, name := range outage {
			want := map[bool]string{true: "1", false: "0"}[slices.Contains(firing, name)]
			p.expect(t, fmt.Sprintf("group(%s) or vector(0)", exprs["ZabKeeper"+name]), want)
		}
	}
	expectOnly()
	e[0].Kill()
	expectOnly("ServerDown", "NoSpareVoter")
	e[1].Kill()
	expectOnly("ServerDown", "NoLeader", "ServerNotServing")
	e[2].Kill()
	expectOnly("ServerDown", "AllServersDown")
}

func captures(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// selectors returns the metrics that an expression reads, each with its matchers.
func selectors(promQL string) []string {
	notMetrics := regexp.MustCompile(`\w+ (by|without) \(.*?\)|ignoring\(.*?\)|\w+\(|\[\w+\]|\b(and|unless)\b`)
	return captures(`\b([a-z]\w*(\{.*?\})?)`, notMetrics.ReplaceAllString(promQL, " "))
}

// withCertificate returns settings under which a server has a certificate's expiry to report.
func withCertificate(t *testing.T) []string {
	return []string{"client.portUnification=true", "ssl.keyStore.location=" + certtest.SelfSigned(t, "zk").KeyStore, "ssl.clientAuth=none"}
}
