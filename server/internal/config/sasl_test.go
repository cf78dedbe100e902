package config

import (
	"reflect"
	"strings"
	"testing"
)

const (
	digestModule = authPackage + "DigestLoginModule required "
	withJAAS     = "-D" + jaasFlag + "=jaas.conf "
	peersLogIn   = "standaloneEnabled=false initLimit=1 syncLimit=1 server.1=h:1:2 quorum.auth.enableSasl=true quorum.auth.learnerRequireSasl=true "
)

func TestJAASSections(t *testing.T) {
	files{"data/myid": "1", "jaas.conf": `
		Mine { ` + plainModule + ` required user_a="${pw}" user_super="x"; ` + digestModule + `user_b="2"; };
		QuorumServer { ` + digestModule + `user_p="3"; };
		QuorumLearner { ` + digestModule + `username="p" password="3"; };
		Client { com.example.Unknown required; };`}.enter(t)
	c, err := parseWords(withJAAS + peersLogIn + "-Dpw=1 sasl.serverconfig=Mine SASLAuthenticationProvider.superPassword=4")
	must(t, err)
	got, want := []Login{*c.SASL.Server, *c.SASL.QuorumServer, *c.SASL.QuorumLearner}, []Login{
		{Users: map[string]string{"a": "1", "b": "2", "super": "4"}},
		{Users: map[string]string{"p": "3"}},
		{Users: map[string]string{}, User: "p", Password: "3"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	c, err = Load([]string{"-D" + jaasFlag + "=jaas.conf", "-Dzookeeper.sasl.serverconfig=Mine", "-Dpw=1", "-Dzookeeper.maxCnxns=1", "-Dzookeeper.snapCount=5"}, noEnv)
	must(t, err)
	if c.Properties["pw"] != masked || c.Properties["zookeeper.maxCnxns"] != masked || c.Properties["zookeeper.snapCount"] != "5" {
		t.Errorf("the properties are shown as %v", c.Properties)
	}
	if c, err = parseWords(withJAAS + "-Dpw=1 sasl.serverconfig=Mine fips-mode=true"); err != nil || len(c.SASL.Server.Users) > 0 || len(c.Warnings) != 1 {
		t.Errorf("in fips-mode: %+v, %v", c, err)
	}
}

func TestPropertiesMatterOnlyInOptionsThatAreRead(t *testing.T) {
	files{"jaas.conf": `
		Server { ` + digestModule + `user_a="${java.io.tmpdir}${zookeeper.colour}" cache="${java.home}"; };
		Client { ` + krb5Module + ` required keyTab="${java.home}/k" ticketCache="${java.io.tmpdir}/c"; };`}.enter(t)
	c, err := parseWords("-D" + jaasFlag + "=${user.dir}/jaas.conf colour=red")
	must(t, err)
	if got := c.SASL.Server.Users["a"]; got != "/tmpred" {
		t.Errorf("got %q", got)
	}
}

func TestJAASFilesThatStopTheStart(t *testing.T) {
	const required = "sessionRequireClientSASLAuth=true authProvider.1=" + authPackage + "SASLAuthenticationProvider"
	peers := "QuorumServer {" + digestModule + ";}; QuorumLearner {" + digestModule + ";};"
	for _, c := range []struct{ jaas, words, want string }{
		{"Server {\n a.B required\n};", "", "jaas.conf:3: expected an option"},
		{"\nServer { a.B required; };", "", "jaas.conf:2: Server: ZabKeeper knows only the login modules"},
		{"Server { " + krb5Module + " required useTicketCache=true; };", "", "needs the options keyTab and principal"},
		{"Server { " + krb5Module + ` required keyTab="jaas.conf" principal="a/b@C"; };`, "", "jaas.conf is not a keytab"},
		{"Server { " + digestModule + `user_a="${unset}"; };`, "", "jaas.conf:1: Server: the option user_a has a ${property}"},
		{"", required, "no JAAS section is named Server"},
		{"", peersLogIn, "needs a section QuorumServer"},
		{peers, peersLogIn, "QuorumLearner needs a username"},
		{peers, peersLogIn + "fips-mode=true", "fips-mode: turns DIGEST-MD5 off"},
	} {
		files{"data/myid": "1", "jaas.conf": c.jaas}.enter(t)
		_, err := parseWords(withJAAS + c.words)
		wantError(t, err, c.want)
	}
}

func TestAnEmptyJAASFileDrawsAWarning(t *testing.T) {
	files{"jaas.conf": ""}.enter(t)
	if c, err := parseWords(withJAAS); err != nil || len(c.Warnings) != 1 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestTyposInAJAASFileDrawAWarning(t *testing.T) {
	const provider = "authProvider.1=" + authPackage + "SASLAuthenticationProvider"
	for _, c := range []struct{ section, option, words, want string }{
		{"Sever", "user_a", "", `no JAAS section is named Server, so no client can log in; the file has "Sever"`},
		{"server", "user_a", "", `the file has "server"`},
		{"KafkaServer", "user_a", provider, "no JAAS section is named Server"},
		{"Server", "user-a", "", `jaas.conf:1: Server: the option "user-a" is ignored`},
		{"Client", "username", "", ""},
	} {
		files{"jaas.conf": c.section + " { " + digestModule + c.option + `="hunter2"; };`}.enter(t)
		config, err := parseWords(withJAAS + c.words)
		must(t, err)
		if got := strings.Join(config.Warnings, "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" || strings.Contains(got, "hunter2") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
