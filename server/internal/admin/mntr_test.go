package admin

import (
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
)

func TestAKeyOfMntrHasTheZnodesOwnName(t *testing.T) {
	for label, want := range map[string]string{
		"my-app.v2": "my-app.v2_", "my_app_x86": "my_app_x86_", "my app": "my_x0020_app_", ".hidden": "_x002E_hidden_", metrics.OtherKey: "_other_",
	} {
		if got := keyPrefix(label, metrics.Gauge); got != want {
			t.Errorf("%s gives %s, want %s", label, got, want)
		}
	}
	if got := keyPrefix(".hidden", metrics.Median); got != ".hidden_" {
		t.Errorf("a summary has %s", got)
	}
}

func TestNoTwoZnodesShareAKeyOfMntr(t *testing.T) {
	pieces := []string{"", " ", ".", "_", "x", "x0020", "_x0020", "_x002E_", "_x005F_", "other", "{é"}
	labels := map[string]bool{metrics.OtherKey: true}
	for _, a := range pieces {
		for _, b := range pieces {
			for _, c := range pieces {
				labels[strings.Join([]string{a, b, c}, "")] = true
			}
		}
	}
	telegraf, owners := regexp.MustCompile(`^\w[\w.-]*$`), map[string]string{}
	for label := range labels {
		key := keyPrefix(label, metrics.Gauge)
		if other, taken := owners[key]; taken || !telegraf.MatchString(key) {
			t.Errorf("%q gives %q, which is unfit or also that of %q", label, key, other)
		}
		owners[key] = label
	}
}
