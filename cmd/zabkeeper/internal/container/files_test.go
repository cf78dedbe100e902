package container

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/server/config"
)

// enter returns the variables of a container whose directories are in a new working directory.
func enter(t *testing.T, pairs ...string) Env {
	t.Chdir(t.TempDir())
	return with(pairs...)
}

func with(pairs ...string) Env {
	values := map[string]string{"ZOO_CONF_DIR": "conf", "ZOO_DATA_DIR": "data", "ZOO_DATA_LOG_DIR": "datalog"}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

func configure(t *testing.T, env Env) (*config.Config, []string) {
	t.Helper()
	notices, err := WriteFiles(env)
	if err != nil {
		t.Fatal(err)
	}
	c, err := config.Load([]string{"conf/zoo.cfg"}, env)
	if err != nil {
		t.Fatal(err)
	}
	return c, notices
}

func TestDefaultsAreTheOfficialImagesButForNeverPurging(t *testing.T) {
	const want = "dataDir=/data\ndataLogDir=/datalog\ntickTime=2000\ninitLimit=5\nsyncLimit=2\n" +
		"autopurge.snapRetainCount=3\nmaxClientCnxns=60\n" +
		"standaloneEnabled=true\nadmin.enableServer=true\nserver.1=localhost:2888:3888;2181\n"
	if got, _, err := Env(func(string) string { return "" }).zooCfg(); got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if c, notices := configure(t, enter(t)); !c.Standalone || c.Client.Addr != "0.0.0.0:2181" || notices != nil {
		t.Errorf("got %+v, %q", c, notices)
	}
}

func TestEveryVariableReachesTheServer(t *testing.T) {
	c, _ := configure(t, enter(t,
		"ZOO_MY_ID= 2\r", "ZOO_TICK_TIME=500", "ZOO_INIT_LIMIT=11", "ZOO_SYNC_LIMIT=7", "ZOO_MAX_CLIENT_CNXNS=9",
		"ZOO_AUTOPURGE_PURGEINTERVAL=4", "ZOO_AUTOPURGE_SNAPRETAINCOUNT=6", "ZOO_STANDALONE_ENABLED=false",
		"ZOO_SERVERS=server.1=a:1:2;3\n  server.2=b:1:2;4 server.3=c:1:2;5\n", // As a YAML block leaves it.
		"ZOO_4LW_COMMANDS_WHITELIST=srvr,\n mntr", "ZOO_CFG_EXTRA=snapCount=77 syncLimit=8", "JVMFLAGS=-Xmx1g -Djute.maxbuffer=4096"))
	got := []any{
		int(c.ID), c.TickTime, c.Ensemble.InitLimit, c.Ensemble.SyncLimit, c.Client.MaxClientCnxns, c.Storage.PurgeInterval,
		c.Storage.SnapRetainCount, c.Ensemble.StandaloneEnabled, len(c.Membership.Voters()), c.Client.Addr,
		c.Whitelist, c.Storage.SnapCount, int(c.Client.MaxBuffer), c.Storage.DataLogDir,
	}
	want := []any{
		2, 500 * time.Millisecond, 11, 8, 9, 4 * time.Hour,
		6, false, 3, "0.0.0.0:4",
		config.Whitelist{"srvr", "mntr"}, 77, 4096, "datalog",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestFilesThatExistAreKept(t *testing.T) {
	first := []string{"ZOO_MY_ID=2", "ZOO_SERVERS=server.1=a:1:2;3 server.2=b:1:2;3"}
	before, _ := configure(t, enter(t, first...))
	if _, notices := configure(t, with(first...)); notices != nil {
		t.Errorf("a plain restart: %q", notices)
	}
	after, notices := configure(t, with("ZOO_MY_ID=oops", "ZOO_TICK_TIME=1", "ZOO_SERVER_ID=3"))
	// The other fields are not settings, and one of them holds a function, which equals nothing.
	for field, was := range reflect.ValueOf(*before).Fields() {
		if now := reflect.ValueOf(*after).FieldByIndex(field.Index); field.IsExported() && !reflect.DeepEqual(was.Interface(), now.Interface()) {
			t.Errorf("%s changed from %+v to %+v", field.Name, was, now)
		}
	}
	for _, name := range []string{"ZOO_MY_ID", "ZOO_TICK_TIME", "ZOO_SERVER_ID"} {
		if !strings.Contains(strings.Join(notices, "\n"), name) {
			t.Errorf("no notice of %s: %q", name, notices)
		}
	}
}

func TestTheCommandIsToldThatItRunsInAContainer(t *testing.T) {
	env := enter(t)
	configure(t, env)
	got := Environ([]string{"ZOO_CONF_DIR=", "ZOO_TICK_TIME=1"}, env)
	if want := []string{"ZOO_TICK_TIME=1", "ZOO_CONF_DIR=conf"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
	if got := Environ(nil, with("ZOO_CONF_DIR=")); got[len(got)-1] != "ZOO_CONF_DIR=/conf" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheEntryPointLetsAServerDoWithoutZooCfg(t *testing.T) {
	pairs := []string{"ZOO_SERVERS=server.1=localhost:1:2;2999", "ZOO_TICK_TIME=500"}
	env := enter(t, pairs...)
	written, _ := configure(t, env)
	if err := os.Remove("conf/zoo.cfg"); err != nil {
		t.Fatal(err)
	}
	if _, err := config.Load([]string{"conf/zoo.cfg"}, env); err == nil {
		t.Error("a server starts without zoo.cfg")
	}
	if at, err := config.Locate("conf/zoo.cfg", env); err != nil || at.ClientAddr != "0.0.0.0:2999" {
		t.Errorf("a health check finds %+v, %v", at, err)
	}
	env = with(Environ(pairs, env)...)
	if c, err := config.Load([]string{"conf/zoo.cfg"}, env); err != nil || c.Text != written.Text || c.TickTime != written.TickTime {
		t.Errorf("got %+v, %v", c, err)
	}
	if _, err := config.Load([]string{"conf/other.cfg"}, env); err == nil {
		t.Error("a server starts without the file that it is given")
	}
}

func TestAWrongVariableWritesNothing(t *testing.T) {
	for _, pair := range []string{
		"ZOO_MY_ID=zk-0", `ZOO_MY_ID="1"`, "ZOO_MY_ID=-1", `ZOO_TICK_TIME='2000'`,
		`ZOO_SERVERS="server.1=a:1:2;3 server.2=b:1:2;3"`, "ZOO_SERVERS=a:2888:3888,b:2888:3888",
		"ZOO_CFG_EXTRA=ssl.keyStore.password=two secrets",
	} {
		name, _, _ := strings.Cut(pair, "=")
		_, err := WriteFiles(enter(t, pair))
		if err == nil || !strings.HasPrefix(err.Error(), name) || strings.Contains(err.Error(), "secrets") {
			t.Errorf("%s: %v", pair, err)
		}
		if left, _ := os.ReadDir("."); len(left) > 0 {
			t.Errorf("%s left %v", pair, left)
		}
	}
}
