//go:build conformance

package install

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func testDeb(t *testing.T, deb string) {
	m := newMachine(t, deb)
	testLifecycle(m, "dpkg --install /tmp/*.deb", "dpkg --install /tmp/*.deb", "dpkg --purge zabkeeper")
	m.verifyUnit()
	m.expect("dpkg-query --show --showformat '${Conffiles}\n' zabkeeper | cut -d ' ' -f 2", "/etc/default/zabkeeper\n/etc/zabkeeper/zoo.cfg\n")
}

// testRPM passes --nodeps, because rpm's database is empty on Debian and so lists neither sh nor useradd.
func testRPM(t *testing.T, rpm string) {
	need(t, "rpm", "rpm")
	m := newMachine(t, rpm)
	testLifecycle(m, "rpm --install --nodeps /tmp/*.rpm", "rpm --reinstall --nodeps /tmp/*.rpm", "rpm --erase zabkeeper")
}

// testLifecycle takes a package through installation, upgrade, removal and a second installation.
func testLifecycle(m machine, install, upgrade, remove string) {
	t, s := m.t, harness.Prepare(m.t, harness.Config{})
	m.sh(install)
	m.expectSystemctl("daemon-reload\n")
	m.expect("stat -c '%a %U:%G' /etc/zabkeeper /etc/default/zabkeeper /var/lib/zabkeeper /usr/bin/zabkeeper",
		"770 root:zabkeeper\n600 root:root\n750 zabkeeper:zabkeeper\n755 root:root\n")
	m.sh("test -s /usr/share/bash-completion/completions/zabkeeper -a -s /usr/share/zsh/*/_zabkeeper -a -s /usr/share/fish/*/zabkeeper.fish")
	m.sh(`printf %s "$1" >>/etc/zabkeeper/zoo.cfg`, ownPorts(t, s))
	m.startUnit(s)
	writeWithZkCli(t, s)
	m.testBackupUnit(s)

	config := m.sh("cat /etc/zabkeeper/zoo.cfg")
	m.sh(upgrade)
	m.expectSystemctl("daemon-reload\n")
	m.expect("cat /etc/zabkeeper/zoo.cfg", config)
	stop(t, s)

	const data = "id zabkeeper; ls /var/lib/zabkeeper-backup; cd /var/lib/zabkeeper; ls -lR; cksum version-2/log.*"
	before := m.sh(data)
	m.sh(remove)
	m.expectSystemctl("disable --now zabkeeper-backup.timer zabkeeper.service\ndaemon-reload\n")
	m.sh("test ! -e /usr/bin/zabkeeper -a ! -e /usr/share/zabkeeper")
	m.expect(data, before)

	m.sh(install)
	m.sh(`printf %s "$1" >>/etc/zabkeeper/zoo.cfg`, ownPorts(t, s))
	m.startUnit(s)
	readWithZkCli(t, s)
}

// testInPlace swaps Debian's Apache for the package and back again, on Debian's directories.
func testInPlace(t *testing.T, deb string) {
	m, s := newMachine(t, deb), harness.Prepare(t, harness.Config{})
	need(t, "/usr/share/java/slf4j-simple.jar", "libslf4j-java")
	startApache := func() {
		serve(t, s, "chroot", m.root, "setpriv", "--pdeathsig=keep", "--init-groups", "--reuid=zookeeper", "--regid=zookeeper",
			"/usr/bin/java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar",
			"org.apache.zookeeper.server.quorum.QuorumPeerMain", "/etc/zookeeper/conf/zoo.cfg")
	}
	m.sh(`echo 1 >/etc/zookeeper/conf/myid; printf 'dataDir=/var/lib/zookeeper\n%s' "$1" >/etc/zookeeper/conf/zoo.cfg`, ownPorts(t, s))
	startApache()
	writeWithZkCli(t, s)
	m.sh("dpkg --install /tmp/*.deb; install -D -m 644 -t /etc/systemd/system/zabkeeper.service.d /usr/share/zabkeeper/in-place.conf")
	m.verifyUnit()
	stop(t, s)

	m.startUnit(s)
	readWithZkCli(t, s)
	zkCli(t, s, "set", "/installed", "still here, and changed")
	stop(t, s)

	m.sh("dpkg --purge zabkeeper")
	m.expect("find /var/lib/zookeeper ! -type l ! -user zookeeper", "")
	startApache()
	harness.WantIn(t, zkCli(t, s, "get", "/installed"), "still here, and changed")
}
