package pod

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

func layout() Layout {
	return Layout{
		Voters:    Set{Line: "zk-{n}.zk.svc:2888:3888;2181", FirstID: 1},
		Observers: Set{Line: "zk-observer-{n}.zk.svc:2888:3888:observer;2181", FirstID: 101},
	}
}

// wantError takes "" for no error.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, and should have %q", err, want)
	}
}

func TestAPodsLineFollowsFromItsName(t *testing.T) {
	for _, c := range []struct {
		name        string
		change      func(*Options)
		line, fault string
	}{
		{"my-zk-2", func(*Options) {}, "server.3=zk-2.zk.svc:", ""},
		{"zk-1", func(o *Options) { o.Voters.FirstOrdinal, o.Voters.FirstID = 1, 7 }, "server.7=zk-1.zk.svc:", ""},
		{"zk-observer-1", func(o *Options) { o.Observer = true }, "server.102=zk-observer-1.zk.svc:", ""},
		{"zk", func(*Options) {}, "", "does not end in an ordinal"},
		{"zk-0", func(o *Options) { o.Voters.FirstOrdinal = 1 }, "", "of at least 1"},
		{"zk-100", func(*Options) {}, "", "too few for 101 voters"},
		{"zk-154", func(o *Options) { o.Observer = true }, "", "too few for 155 observers"},
		{"zk-0", func(o *Options) { o.Observer, o.Observers.Line = true, "" }, "", "need --observer-line"},
		{"zk-0", func(o *Options) { o.Voters.Line = "zk:2888:3888;2181" }, "", "needs {n}"},
		{"zk-0", func(o *Options) { o.Voters.Line = "zk-{n}:2888:3888" }, "", "a client port"},
		{"zk-0", func(o *Options) { o.Observers.Line = o.Voters.Line }, "", "must have :observer"},
		{"zk-0", func(o *Options) { o.Voters.FirstID = 101 }, "", "must be above"},
	} {
		o := Options{Layout: layout(), Name: c.name}
		c.change(&o)
		p, err := New(o, zerolog.Nop())
		if wantError(t, err, c.fault); err == nil && !strings.HasPrefix(p.self.String(), c.line) {
			t.Errorf("%s has the line %v, and not %s", c.name, p.self, c.line)
		}
	}
}

func TestAWrongSizeIsRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "size.json")
	for text, fault := range map[string]string{
		`{"replicas":3,"observers":2}`: "", ``: "EOF", `{"replica":3}`: "unknown field", `{}`: "at least 1",
		`{"replicas":1,"observers":-1}`: "negative", `{"replicas":9223372036854775807}`: "too few",
	} {
		wantError(t, os.WriteFile(file, []byte(text), 0o600), "")
		_, err := layout().readSize(file)
		wantError(t, err, fault)
	}
}

func TestOnlyPodsAreSurplus(t *testing.T) {
	m, err := quorum.Parse("server.1=zk-0.zk.svc:1:2\nserver.2=zk-1.zk.svc:1:2\nserver.3=zk-2.spelt.otherwise:1:2\nserver.4=elsewhere:1:2\n" +
		"server.101=zk-observer-0.zk.svc:1:2:observer\nserver.102=zk-observer-1.zk.svc:1:2:observer")
	wantError(t, err, "")
	if got := fmt.Sprint(layout().surplus(m, Size{Replicas: 1, Observers: 1})); got != "[102 3 2]" {
		t.Errorf("the surplus is %s", got)
	}
}

func TestALimitHoldsForAWhile(t *testing.T) {
	limit := Resize{To: Size{Replicas: 3, Observers: 1}}.limit()
	wantError(t, limitAllows(limit, time.Minute, 2, false), "")
	wantError(t, limitAllows(limit, time.Minute, 3, false), "a scale-down to 3")
	wantError(t, limitAllows(limit, -time.Minute, 1, true), "a scale-down to 1")
	wantError(t, limitAllows(limit, limitLife, 3, false), "")
}

func TestAnyTraceOfAnEnsembleForbidsANewOne(t *testing.T) {
	fresh := &control.OwnStatus{Damaged: true, ConfigVersion: "0x0"}
	for fault, others := range map[string][]control.MemberStatus{
		"":                          {{ID: 2, Own: fresh}, {ID: 101}},
		"waiting for [zk-1.zk.svc]": {{ID: 2}, {ID: 3, Own: fresh}},
		"server 2 belongs":          {{ID: 2, Own: &control.OwnStatus{ConfigVersion: "0x0"}}},
		"server 101 belongs":        {{ID: 2, Own: fresh}, {ID: 101, Own: &control.OwnStatus{Damaged: true, ConfigVersion: "0x100000000"}}},
	} {
		status := control.EnsembleStatus{Members: append(others, control.MemberStatus{ID: 1, Own: fresh})}
		wantError(t, allAreNew(status, layout().Voters.first(2)), fault)
	}
}
