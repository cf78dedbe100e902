//go:build conformance

package security

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/config"
)

func TestFlagsAreReadAsByAJVM(t *testing.T) {
	t.Parallel()
	classes := t.TempDir()
	_, err := run("", nil, "javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, "clients/Properties.java")
	harness.Check(t, err)
	// A Config shows the values of settings only, so -Dz stands for a family of settings.
	spelled := strings.NewReplacer("-Dz", "-Dzookeeper.superUser").Replace
	options := "-XX:VMOptionsFile=" + write(t, "options", spelled("-Dz1=file '-Dz2=a b'\r\n\t-Dz3=\"x\\ty\n z\" -Dz4=#\n"))
	args := "@" + write(t, "args", spelled("# -Dz0=0\r\n-Dz1=args \"-Dz2=a b\" # c\n-Dz3=\"x\\t\\qy\\\r\n   z\" -Dz4=a#b\n-Dz5=\"open\n"+
		"-Dz6=a\\nb\f-Dz7='q\"#\\''x\n-Dz8=\"a\"#c\n -Dz9=k\n-Dza='end"))
	cases := []map[string]string{
		{"JAVA_TOOL_OPTIONS": "-Dz1=t -Dz2=t -Dz3=t -Dz4=t", "JDK_JAVA_OPTIONS": "-Dz2=j -Dz3=j -Dz4=j", "": "-Dz3=c -Dz4=c", "_JAVA_OPTIONS": "-Dz4=u"},
		{"JDK_JAVA_OPTIONS": "--add-opens java.base/java.lang=ALL-UNNAMED @" + write(t, "outer", options)},
		{"": "@" + write(t, "outer", args)},
		{"_JAVA_OPTIONS": "-XX:VMOptionsFile=" + write(t, "outer", options)},
	}
	for _, place := range []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"} {
		for _, text := range []string{` -Dz1="a b"c	'-Dz2=x"y' -Dz3=a\b -Dz4 -Dz5=" a " -Dz6=a=b`, `-Dz1="a`, "-Dz1=a b", args, "-Dz1=before " + options + " -Dz2=after"} {
			cases = append(cases, map[string]string{place: text})
		}
	}
	for _, given := range cases {
		for place, text := range given {
			given[place] = spelled(text)
		}
		var env []string
		for _, name := range []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"} {
			env = append(env, name+"="+given[name])
		}
		line := strings.Fields(given[""])
		said, refused := run("", env, slices.Concat([]string{"java", "-XX:TieredStopAtLevel=1", "-cp", classes}, line, []string{"Properties"})...)
		c, err := config.Load(line, func(name string) string { return given[name] })
		if (err == nil) != (refused == nil) {
			t.Errorf("%q: Java says %v, and ZabKeeper %v", given, refused, err)
		} else if err == nil {
			var got string
			for _, key := range slices.Sorted(maps.Keys(c.Properties)) {
				got += key + "=" + c.Properties[key] + "\x00"
			}
			harness.Equal(t, fmt.Sprintf("%q", given), got, regexp.MustCompile(`.*Picked up .*\n`).ReplaceAllString(said, ""))
		}
	}
}

func TestSASLIsRequiredHoweverTheServerIsStarted(t *testing.T) {
	t.Parallel()
	jaas := write(t, "the jaas.conf", digestSection("Server", `user_alice="`+password+`"`))
	flags := `-Dzookeeper.sessionRequireClientSASLAuth=true -Djava.security.auth.login.config="` + jaas + `"`
	script, err := os.ReadFile("../../configs/zkServer.sh")
	harness.Check(t, err)
	const byScript = `PATH=${0%/*}:$PATH ZOO_LOG_DIR=$PWD/logs exec bash "$SCRIPT" start-foreground "$2"`
	for variable, way := range map[string]string{
		"JAVA_TOOL_OPTIONS": `exec "$0" "$@"`,
		"JDK_JAVA_OPTIONS":  byScript,
		"_JAVA_OPTIONS":     `ZOO_CONF_DIR=$PWD ZOO_DATA_DIR=$PWD/data exec "$0" container "$0" "$@"`,
	} {
		s := harness.Prepare(t, harness.Config{Settings: []string{saslProvider}})
		harness.Check(t, s.Launch(harness.ZabKeeper, "env", variable+"="+flags, "SCRIPT="+write(t, "zkServer.sh", string(script)), "sh", "-c", way))
		harness.Check(t, s.AwaitServing())
		connect(t, s.Addr).Want(wire.SessionClosedRequireAuth, wire.Create("/a", nil, wire.Persistent))
	}
}

func TestCheckTakesAJVMsFlags(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{Flags: []string{
		"-Dzookeeper.maxCnxns=1", "@" + write(t, "args", "-Dzookeeper.maxCnxns=2 -Dzookeeper.snapCount=3"), "-Xmx1g", "-Dzookeeper.snapCount=4",
		"-XX:VMOptionsFile=" + write(t, "options", "-Dzookeeper.enforceQuota=true"),
	}})
	harness.Check(t, s.Launch(harness.ZabKeeper, "env", "_JAVA_OPTIONS=-Dzookeeper.ssl.crl=true", "sh", "-c", `shift; exec "$0" check "$@"`))
	status, err := s.Wait()
	harness.Check(t, err)
	harness.Equal(t, "the status", status, 1)
	harness.WantIn(t, strings.Join(strings.Fields(s.Log()), " "), "overridden command line -Dzookeeper.maxCnxns",
		"args -Dzookeeper.snapCount by command line", "options -Dzookeeper.enforceQuota", "refused _JAVA_OPTIONS -Dzookeeper.ssl.crl")
}

// Every port is on the wildcard address here, so the server runs in its own network namespace.
func TestPreferIPv4Stack(t *testing.T) {
	t.Parallel()
	for prefer, want := range map[bool][2]int{true: {6, 0}, false: {0, 6}} {
		s := harness.Prepare(t, harness.Config{
			Admin: true, Metrics: true, Flags: []string{fmt.Sprint("-Djava.net.preferIPv4Stack=", prefer)},
			Settings: append(stores(t, "ssl.", "server.p12", "ca.pem"), "clientPortAddress=0.0.0.0", "secureClientPort=2281",
				"admin.serverAddress=0.0.0.0", "metricsProvider.httpHost=0.0.0.0", "quorumListenOnAllIPs=true", "standaloneEnabled=false",
				"server.1=127.0.0.1:2888:3888"),
		})
		harness.Check(t, os.WriteFile(s.DataDir+"/myid", []byte("1"), 0o600))
		harness.Check(t, s.Launch(harness.ZabKeeper, "unshare", "--map-root-user", "--net", "sh", "-ec", `ip link set lo up; exec "$0" "$@"`))
		harness.Eventually(t, "the listeners of IPv4 and IPv6", func() (n [2]int) {
			for i, table := range []string{"tcp", "tcp6"} {
				n[i] = strings.Count(harness.ReadFile(t, fmt.Sprintf("/proc/%d/net/%s", s.Pid(), table)), ":0000 0A ")
			}
			return n
		}, want)
	}
}

func TestWrongValuesWithWhichApacheStarts(t *testing.T) {
	onBoth(t, func(t *testing.T, kind harness.Kind) {
		s := harness.Serve(t, kind, harness.Config{
			Settings: []string{
				"skipACL=true", "forceSync=false", "leaderServes=false", "extendedTypesEnabled=yes", "audit.enable=off", "=====",
				"maxCnxns=many", "nio.sessionlessCnxnTimeout=10s", "globalOutstandingLimit=0", "minSessionTimeout=0", "clientPortAddress=",
				"fsync.warningthresholdms=1s", "preAllocSize=64M", "txnLogSizeLimitInKb=1G", "snapCount=-1", "snapSizeLimitInKb=4G",
				"snapshot.compression.method=zstd", "DigestAuthenticationProvider.superDigest=none", "jute.maxbuffer.extrasize=1k",
				"ssl.keyStore.type=BCFKS", "metricsProvider.httpPort=", "admin.serverPort=-1",
			},
			Flags: []string{"-Djute.maxbuffer=4M", "-Dznode.container.checkIntervalMs=1s", "-Dsun.security.jgss.native=true"},
		})
		c := connect(t, s.Addr)
		c.ok(wire.Req(wire.OpCreate, "/a", []byte{}, []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "digest", Name: "a:b"}}}, wire.Persistent))
		c.Want(wire.NoAuth, wire.GetData("/a", false))
		if _, err := c.Do(wire.Create("/b", make([]byte, 2<<20), wire.Persistent)); err == nil {
			t.Error("jute.maxbuffer is not at its default")
		}
	})
}
