package config

import (
	"strings"
	"testing"
)

func TestWhatAKeyWasMeantAs(t *testing.T) {
	l := reader.newLoader()
	for key, want := range map[string]string{
		"tikTime": "tickTime", "tcikTime": "tickTime", "TICK_TIME": "tickTime", "dataDri": "dataDir", "dataLogsDir": "dataLogDir",
		"maxClientCnxn": "maxClientCnxns", "maxClientConxns": "maxClientCnxns", "client.port": "clientPort",
		"4lw.command.whitelist": "4lw.commands.whitelist", "autopurge.snapRetaincount": "autopurge.snapRetainCount",
		"purgeInterval": "autopurge.purgeInterval", "zookeeper.skipAcl": "skipACL", "jute.maxbufer": "jute.maxbuffer",
		"sever.1": "server.1", "Server.2": "server.2", "server3": "server.3", "servers.10": "server.10",
		"authprovider.1": "authProvider.*", "zookeeper.authProvider.1": "authProvider.1",
		"colour": "", "x": "", "1": "", "": "", "enabled": "", "broker.id": "", strings.Repeat("ab", 1<<15): "",
	} {
		if got := l.meant(key); got != want {
			t.Errorf("%.40s: got %q, want %q", key, got, want)
		}
	}
}

func TestAMissingSettingNamesItsTypo(t *testing.T) {
	_, err := parseText("zoo.cfg", []byte("dataDri=a"), nil)
	wantError(t, err, `dataDir: not set; line 1 has "dataDri"`)
}

func TestWhatIsNoZooCfg(t *testing.T) {
	_, err := parseText("zoo.cfg", []byte(strings.Repeat("a line of a log\n", maxEntries+1)), nil)
	wantError(t, err, "more than 5000 settings")
	if got := parse(t, minimal+"; as in an INI file").Warnings; len(got) != 1 || !strings.HasSuffix(got[0], "a comment begins with #") {
		t.Errorf("got %q", got)
	}
}
