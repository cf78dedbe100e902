//go:build conformance

package deployment

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestWrongSetting(t *testing.T) {
	t.Parallel()
	for setting, cause := range map[string]string{
		"tickTime=soon":                    `soon`,
		"tickTime=2000 # ms":               `# ms`,
		"clientPort=70000":                 `70000`,
		"sessionRequireClientSASLAuth=yes": `not true or false`,
		"minSessionTimeout=99000":          `above the maximum`,
	} {
		t.Run(setting, func(t *testing.T) {
			s := harness.Prepare(t, harness.Config{Settings: []string{setting}})
			harness.Check(t, s.Launch(harness.ZabKeeper))
			key, _, _ := strings.Cut(setting, "=")
			// The match must come after the file's path, because that path contains the test's name
			// and therefore the key.
			after := regexp.QuoteMeta(s.ConfigFile) + ".*"
			harness.WantExit(t, s, harness.Status(2), after+regexp.QuoteMeta(key), after+cause)
			if made, err := os.ReadDir(s.DataDir); err != nil || len(made) > 0 {
				t.Errorf("the data directory holds %v (%v), want nothing", made, err)
			}
		})
	}
}
