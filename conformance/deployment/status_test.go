//go:build conformance

package deployment

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// awaitStatus waits for a report, which it shortens to
// "implementation:lag:sessions:may_stop ... may_stop_one".
func awaitStatus(t *testing.T, status int, want string, addrs ...string) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		got := run(t, nil, binary(t), "status", "--json", strings.Join(addrs, ","))
		var report struct {
			Members    []map[string]any
			MayStopOne any `json:"may_stop_one"`
		}
		harness.Check(t, json.Unmarshal([]byte(got.stdout), &report))
		var short string
		for _, m := range report.Members {
			if m["implementation"] == "" {
				short += fmt.Sprint(m["role"], " ")
			} else {
				short += fmt.Sprintf("%v:%v:%v:%v ", m["implementation"], m["lag"], m["sessions"], m["may_stop"])
			}
		}
		short = strings.ReplaceAll(short+fmt.Sprint(report.MayStopOne), "<nil>", "-")
		if short != want || got.status != status {
			return fmt.Errorf("want status %d and %q, got %d and %q from %s", status, want, got.status, short, got.stdout)
		}
		return nil
	}))
}

func TestStatus(t *testing.T) {
	const z, a = harness.ZabKeeper, harness.Apache39
	for name, c := range map[string]struct {
		kinds                  []harness.Kind
		whitelist              string
		all, oneDown, sessions string
	}{
		"ZabKeeper": {[]harness.Kind{z, z, z}, "*",
			"ZabKeeper:0:1:true ZabKeeper:0:0:true ZabKeeper:0:0:true true", "ZabKeeper:0:1:false ZabKeeper:0:0:false unreachable false", "1"},
		"ZabKeeper with srvr alone": {[]harness.Kind{z, z, z}, "srvr",
			"ZabKeeper:0:1:true ZabKeeper:0:0:true ZabKeeper:0:0:true true", "ZabKeeper:0:1:false ZabKeeper:0:0:false unreachable false", "1"},
		"Apache": {[]harness.Kind{a, a, a}, "*",
			"Apache:0:1:true Apache:0:0:true Apache:0:0:true true", "Apache:0:1:false Apache:0:0:false unreachable false", "1"},
		"mixed with srvr alone": {[]harness.Kind{a, z, harness.Apache38}, "srvr",
			"Apache:0:-:true ZabKeeper:0:0:true Apache:0:-:true true", "Apache:0:-:false ZabKeeper:0:0:false unreachable false", `~\d`},
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.ServeEnsemble(t, harness.Config{Settings: []string{"4lw.commands.whitelist=" + c.whitelist}}, c.kinds...)
			conn, _, err := zk.Connect([]string{e[0].Addr}, 40*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
			harness.Check(t, err)
			defer conn.Close()
			for _, s := range e {
				awaitStatus(t, 0, c.all, s.Addr)
			}
			run(t, nil, binary(t), "status", e[1].Addr).expect(t, 0, `ID +ADDRESS .*\n1 +`+regexp.QuoteMeta(e[0].Addr)+
				` +(leader|follower) +\w+ [\d.]+ +0x[0-9a-f]+ +\d+ +`+c.sessions+` +[\d.]+/\d+ ms +yes\n2 .*Any one member may be stopped\.\n`)
			e[2].Kill()
			awaitStatus(t, 0, c.oneDown, e[2].Addr, e[0].Addr)
			e[1].Kill()
			if c.kinds[0] == z {
				awaitStatus(t, 1, "ZabKeeper:-:0:- unreachable unreachable false", e[0].Addr)
			} else {
				awaitStatus(t, 1, "not-serving false", e[0].Addr)
			}
		})
	}
}

// The lines name no client port, so the first guess for each member is the same server. Like Apache, the
// last release does not tell of the other members.
func TestStatusCountsNoServerTwice(t *testing.T) {
	t.Parallel()
	for _, whitelist := range []string{"conf", "srvr"} {
		e := harness.PrepareEnsemble(t, 3, harness.Config{Settings: []string{"4lw.commands.whitelist=" + whitelist}})
		for _, s := range e {
			write(t, s.ConfigFile, regexp.MustCompile(`;.*`).ReplaceAllString(harness.ReadFile(t, s.ConfigFile), ""))
		}
		harness.Check(t, e.Start(harness.Release, harness.Release, harness.Release))
		got := run(t, nil, binary(t), "status", e[1].Addr)
		got.expect(t, 0, `.*\n1 +- +unknown .*\n2 +127.*\n3 +- +unknown .*add its host:port.*(Stop none|No voter may be stopped)\.\n`)
		awaitStatus(t, 0, strings.Repeat("ZabKeeper:0:-:true ", 3)+"true", e[2].Addr, e[0].Addr, e[1].Addr, "localhost:"+portOf(e[1].Addr))
	}
}

func TestStatusWhenNoServerListsTheMembers(t *testing.T) {
	t.Parallel()
	cfg := harness.Config{Settings: []string{"4lw.commands.whitelist=srvr", "enforce.auth.enabled=true", "enforce.auth.schemes=digest"}}
	e := harness.ServeEnsemble(t, cfg, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	run(t, nil, binary(t), "status", e[0].Addr).expect(t, 0, `.*The members are unknown.*conf is not in 4lw.commands.whitelist.*`)
	run(t, []string{"ZABKEEPER_AUTH=digest:ann:secret"}, binary(t), "status", e[0].Addr).expect(t, 0, `.*3 of 3 voters.*`)
}

func TestStatusOfAStandaloneServer(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, harness.Config{})
	awaitStatus(t, 0, "ZabKeeper:-:0:- false", s.Addr)
	s.Kill()
	awaitStatus(t, 1, "unreachable false", s.Addr)
	for _, wrong := range []string{"", "127.0.0.1", s.Addr + "/a//b", "http://" + s.Addr, "--timeout=0s"} {
		run(t, nil, binary(t), "status", wrong).expect(t, 2, "")
	}
}
