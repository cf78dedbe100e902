package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheSpellingOfVariablesAndFlags(t *testing.T) {
	for name, want := range map[string]string{
		"tickTime": "TICK_TIME", "admin.serverPort": "ADMIN_SERVER_PORT", "4lw.commands.whitelist": "4LW_COMMANDS_WHITELIST",
		"skipACL": "SKIP_ACL", "enableEagerACLCheck": "ENABLE_EAGER_ACL_CHECK", "quorumListenOnAllIPs": "QUORUM_LISTEN_ON_ALL_IPS",
		"emulate353TTLNodes": "EMULATE353_TTL_NODES", "fips-mode": "FIPS_MODE", "zabkeeper.maxWatches": "MAX_WATCHES",
		"java.net.preferIPv4Stack": "JAVA_NET_PREFER_IPV4_STACK", "server.12": "SERVER_12", "authProvider.sasl": "AUTH_PROVIDER_SASL",
	} {
		if got := variableOf(name); got != "ZABKEEPER_"+want {
			t.Errorf("%s: got %s", name, got)
		}
	}
	if got := flagOf("ssl.keyStore.passwordPath"); got != "--ssl-key-store-password-path" {
		t.Errorf("got %s", got)
	}
}

func TestEverySettingHasAVariableAndAFlagOfItsOwn(t *testing.T) {
	l := reader.newLoader()
	variables, flags := l.spelling(variableOf, "_"), l.spelling(flagOf, "-")
	names := []string{"server.1", "group.2", "weight.3", "superUser"}
	for _, s := range l.settings {
		name := regexp.MustCompile(`([^._])\*`).ReplaceAllString(s.name, "$1.*")
		names = append(names, strings.Replace(name, "*", "x", 1))
	}
	for _, name := range names {
		variable, flag := variableOf(name), flagOf(name)
		if variables.nameOf(variable) != name || flags.nameOf(flag) != name {
			t.Errorf("%s: %s is %q, and %s is %q", name, variable, variables.nameOf(variable), flag, flags.nameOf(flag))
		}
		if belongsToOthers(variable, "1") || isJVMOption(flag) {
			t.Errorf("%s: %s or %s is taken for somebody else's", name, variable, flag)
		}
	}
}

func TestVariablesAndFlagsActLikeLinesOfTheFile(t *testing.T) {
	files{"zoo.cfg": minimal}.enter(t)
	for words, change := range effects {
		if strings.Contains(words, "-Xmx") || strings.Contains(words, "authProvider.x") || !strings.Contains(words, "=") {
			continue // These rows are about a JVM's flags, or need a variable that only the process can list.
		}
		env, flags := environment{}, []string{"zoo.cfg"}
		for word := range strings.FieldsSeq(words) {
			key, value, _ := strings.Cut(word, "=")
			name := entry{source: fromProperty, key: key}.name()
			env[variableOf(name)] = value
			flags = append(flags, flagOf(name), value)
			if reader.newLoader().find(name).isBoolean() {
				flags = append(flags[:len(flags)-2], flagOf(name)+"="+value)
			}
		}
		want := apacheDefaults()
		change(want)
		check := func(got *Config, err error) {
			must(t, err)
			got.Text, got.Properties = "", nil
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%v or %q:\n got %+v\nwant %+v", env, flags, got, want)
			}
		}
		check(Load([]string{"zoo.cfg"}, env.get))
		check(Load(flags, noEnv))
	}
}

func TestEachSourceBeatsThoseBefore(t *testing.T) {
	files{"zoo.cfg": minimal}.enter(t)
	env, args := environment{}, []string{"zoo.cfg"}
	for i, step := range []struct {
		place string
		add   func()
	}{
		{"default", func() {}},
		{"JVMFLAGS", func() { env["JVMFLAGS"] = "-Dzookeeper.maxCnxns=1" }},
		{"zoo.cfg:3", func() { files{"zoo.cfg": minimal + "maxCnxns=2"}.write(t) }},
		{"ZOO_CFG_EXTRA", func() { env["ZOO_CFG_EXTRA"] = "maxCnxns=3" }},
		{"ZABKEEPER_MAX_CNXNS", func() { env["ZABKEEPER_MAX_CNXNS"] = " 4\r\n" }},
		{"--max-cnxns", func() { args = append(args, "--max-cnxns", "5") }},
	} {
		step.add()
		c, findings, values := reader.Review(args, env.get)
		if c == nil || c.Client.MaxCnxns != i || !slices.Contains(values, Value{"maxCnxns", fmt.Sprint(i), step.place}) {
			t.Fatalf("%s does not count: %v, %v", step.place, findings, values)
		}
		for _, f := range findings {
			if strings.HasSuffix(f.Setting, "maxCnxns") && f.Place != step.place && (f.Verdict != Overridden || f.Note != "by "+step.place) {
				t.Errorf("after %s: %v", step.place, f)
			}
		}
	}
}

func TestLoadEmbeddedAgreesWithViper(t *testing.T) {
	files{"zoo.cfg": minimal + "maxCnxns=2\nzabkeeper.maxWatches=9\nsuperUser.a=1\nsuperUser.A=2"}.enter(t)
	args := []string{"-Dzookeeper.maxCnxns=1", "-Dzookeeper.snapCount=7", "zoo.cfg"}
	want, err := Load(args, noEnv)
	must(t, err)
	got, err := LoadEmbedded(args)
	must(t, err)
	if got.reading = nil; !reflect.DeepEqual(got, want) || len(want.Auth.SASLSuperUsers) != 2 {
		t.Errorf("%v\n got %+v\nwant %+v", err, got, want)
	}
}

func TestAnEnsembleWithoutAFile(t *testing.T) {
	files{"data/myid": "1000"}.enter(t)
	t.Setenv("ZABKEEPER_SERVER_1000", "The process supplies only the name.")
	env := environment{
		"ZOO_SERVERS": "server.1=a:1:2;3 server.2=wrong", "ZABKEEPER_SERVER_2": "b:1:2;3", "ZABKEEPER_SERVER_1000": "c:1:2;4",
		"ZOO_INIT_LIMIT": "5",
	}
	c, err := Load([]string{"--sync-limit=2", "--server-4", "d:1:2:observer", "--reconfig-enabled"}, env.get)
	must(t, err)
	if len(c.Membership.Servers()) != 4 || c.Client.Addr != "0.0.0.0:4" || !c.Ensemble.ReconfigEnabled || c.Warnings != nil {
		t.Errorf("got %+v", c)
	}
}

func TestTheImagesVariablesAreLeftToItsEntryPoint(t *testing.T) {
	files{"zoo.cfg": minimal}.enter(t)
	env := environment{"ZOO_DATA_LOG_DIR": "/datalog", "ZOO_TICK_TIME": "7"}
	if c, err := Load([]string{"zoo.cfg"}, env.get); err != nil || c.Storage.DataLogDir != "/datalog" || c.TickTime.Milliseconds() != 7 {
		t.Errorf("outside the image: %+v, %v", c, err)
	}
	env["ZOO_CONF_DIR"] = "/conf"
	if c, err := Load([]string{"zoo.cfg"}, env.get); !reflect.DeepEqual(c, load(t)) {
		t.Errorf("inside the image: %+v, %v", c, err)
	}
}

func TestKubernetesAndTheClientsVariablesDoNoHarm(t *testing.T) {
	files{"zoo.cfg": minimal}.enter(t)
	env := environment{"ZABKEEPER_SERVER": "a:2181", "ZABKEEPER_AUTH": "digest:a:b"}
	for _, service := range strings.Fields("ZABKEEPER ZABKEEPER_CLIENT ZABKEEPER_ADMIN_SERVER ZABKEEPER_SECURE_CLIENT ZABKEEPER_SERVER_1 " +
		"ZABKEEPER_SUPER_USER ZABKEEPER_AUTH_PROVIDER ZABKEEPER_OBSERVER_MASTER ZABKEEPER_METRICS_PROVIDER_HTTP") {
		for ending, value := range map[string]string{
			"_SERVICE_HOST": "10.0.0.1", "_SERVICE_PORT": "2181", "_SERVICE_PORT_TCP_CLIENT": "2181", "_PORT": "tcp://10.0.0.1:2181",
			"_PORT_2181_TCP": "tcp://10.0.0.1:2181", "_PORT_2181_TCP_PROTO": "tcp", "_PORT_2181_TCP_PORT": "2181", "_PORT_53_UDP_ADDR": "10.0.0.1",
		} {
			env[service+ending] = value
		}
	}
	for variable, value := range env {
		t.Setenv(variable, value)
	}
	if c, err := Load([]string{"zoo.cfg"}, env.get); !reflect.DeepEqual(c, load(t)) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestAMisspeltVariableIsPointedOut(t *testing.T) {
	files{"zoo.cfg": minimal}.enter(t)
	for variable, meant := range map[string]string{
		"ZABKEEPER_TICKTIME": "TICK_TIME", "ZABKEEPER_tickTime": "TICK_TIME", "zabkeeper_tick_time": "TICK_TIME", "ZABKEEPER_MAX_WATCHS": "MAX_WATCHES",
		"ZABKEEPER_SERVER1": "SERVER_1", "ZABKEEPER_SSL_KEYSTORE_PASSWORD": "SSL_KEY_STORE_PASSWORD", "ZABKEEPER_SUPER_USERS": "SUPER_USER*",
		"ZABKEEPER_COLOUR": "", "ZABKEEPER_VERSION": "", "ZABKEEPER_GROUP": "", "ZABKEEPER_": "",
	} {
		t.Setenv(variable, "hunter2")
		want, verdict := "environment: "+variable+": unknown setting, ignored", Unknown
		if meant != "" {
			want, verdict = want+"; did you mean ZABKEEPER_"+meant+"?", Typo
		}
		c, findings := Review("zoo.cfg", nil, environment{variable: "hunter2"}.get)
		if c == nil || !slices.Equal(c.Warnings, []string{want}) || findings[2].Verdict != verdict || len(c.Properties) > 0 {
			t.Errorf("%s: got %v", variable, findings)
		}
	}
}

func TestWrongVariablesAndFlagsStopTheStart(t *testing.T) {
	files{"zoo.cfg": minimal}.enter(t)
	for _, c := range []struct{ args, variable, want string }{
		{"", "ZABKEEPER_SKIP_ACL=true", "ZABKEEPER_SKIP_ACL: skipACL: only"},
		{"", "ZABKEEPER_JUTE_MAXBUFFER=4M", "not a whole number"},
		{"", "ZABKEEPER_SSL_CRL=true", "does not support revocation"},
		{"", "ZABKEEPER_SERVER_REALM=R", "does not support naming the realm"},
		{"", "ZABKEEPER_SERVER_1=oops", "ZABKEEPER_SERVER_1: server.1: "},
		{"", "ZOO_SERVERS=a:1:2", "ZOO_SERVERS: word 1 is not key=value"},
		{"", "JVMFLAGS=--tick-time=5", "--tick-time is read only on the command line"},
		{"--tickTime=5", "", `unknown flag "--tickTime"; did you mean --tick-time?`},
		{"--ssl-keystore-password hunter2", "", "did you mean --ssl-key-store-password?"},
		{"-ssl-key-store-password hunter2", "", "-ssl-key-store-password needs two dashes"},
		{"-admin-enable-server=false", "", "-admin-enable-server needs two dashes"},
		{"--ssl-key-store-password:hunter2", "", "--ssl-key-store-password and its value must be joined by ="},
		{"--keystore-secret:hunter2", "", `unknown flag "--keystore-secret"`},
		{"ssl.keyStore.password=hunter2", "", `"ssl.keyStore.password=" begins an argument that is neither`},
		{"hunter2", "", "expected one configuration file, but 2 arguments are not flags"},
		{"--tick-time", "", "--tick-time needs a value, as in --tick-time=VALUE"},
		{"--data-dir --skip-acl=yes", "", "--data-dir needs a value"},
		{"--flush-delay 5", "", "--flush-delay needs a value"},
		{"--tick-time=0", "", "--tick-time: tickTime: 0 is too small"},
	} {
		variable, value, _ := strings.Cut(c.variable, "=")
		_, err := Load(append([]string{"zoo.cfg"}, strings.Fields(c.args)...), environment{variable: value}.get)
		wantError(t, err, c.want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the secret is in %q", err)
		}
	}
}

func TestSecretsInVariablesAndFlagsAreMasked(t *testing.T) {
	files{"zoo.cfg": minimal}.enter(t)
	env := environment{
		"ZABKEEPER_SSL_KEY_STORE_PASSWORD": " hunter2 ", "ZOO_CFG_EXTRA": "ssl.trustStore.pasword=hunter2",
		"ZABKEEPER_LOG_DIR": "logs ssl.trustStore.password=hunter2", "ZABKEEPER_JUTE_MAXBUFFER": "4096",
	}
	c, findings, values := reader.Review([]string{"zoo.cfg", "--digest-authentication-provider-super-digest", "a:hunter2"}, env.get)
	if c == nil || c.Auth.SuperDigest != "a:hunter2" || c.Properties["jute.maxbuffer"] != "4096" || c.Properties["zookeeper.ssl.keyStore.password"] != masked {
		t.Fatalf("got %+v, %v", c, findings)
	}
	if shown := fmt.Sprint(findings, values, c.Warnings, c.Properties, c.Text); strings.Contains(shown, "hunter2") {
		t.Errorf("a secret is in %s", shown)
	}
}

func TestLocateReadsVariables(t *testing.T) {
	files{"zoo.cfg": minimal}.enter(t)
	at, err := reader.Locate("zoo.cfg", environment{"ZABKEEPER_CLIENT_PORT": "7", "ZABKEEPER_DATA_DIR": "other"}.get)
	if want := (Location{"other", "other", "0.0.0.0:7", ""}); at != want {
		t.Errorf("got %+v, %v", at, err)
	}
}
