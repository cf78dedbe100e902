package config

import (
	"os"
	"testing"
)

func TestAReconfigOutlastsAMembershipFromTheEnvironment(t *testing.T) {
	const text = minimal + limits
	for name, c := range map[string]struct {
		args []string
		env  environment
	}{
		"server lines":   {[]string{"zoo.cfg"}, environment{"ZOO_SERVERS": three}},
		"a dynamic file": {[]string{"zoo.cfg"}, environment{"ZABKEEPER_DYNAMIC_CONFIG_FILE": "dynamic.1"}},
		"no zoo.cfg":     {[]string{"--init-limit=1", "--sync-limit=1"}, environment{"ZOO_SERVERS": three}},
	} {
		t.Run(name, func(t *testing.T) {
			files{"zoo.cfg": text, "dynamic.1": three, "data/myid": "1"}.enter(t)
			start := func() *Config {
				loaded, err := Load(c.args, c.env.get)
				must(t, err)
				return loaded
			}
			next := membership(t, three+"server.4=d:2888:3888", 5)
			must(t, start().MembershipStore().StoreProposed(next))
			if got := start(); got.Proposed == nil || len(got.Membership.Voters()) != 3 {
				t.Errorf("after the proposal: %v, %v", got.Membership, got.Proposed)
			}
			must(t, start().MembershipStore().Activate(next))
			if got := start(); got.Proposed != nil || got.Membership.String() != next.String() {
				t.Errorf("after the activation: %v, %v", got.Membership, got.Proposed)
			}
			if got, err := os.ReadFile("zoo.cfg"); string(got) != text {
				t.Errorf("zoo.cfg has become %q, %v", got, err)
			}
		})
	}
}
