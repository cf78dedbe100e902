//go:build conformance

package install

import "github.com/zabkeeper/zabkeeper/conformance/internal/harness"

// testBackupUnit runs the installed unit's command twice, with the user, the variables, the directory and the credential
// that systemd would give it.
func (m machine) testBackupUnit(s *harness.Server) {
	m.t.Helper()
	m.expect("find /etc/systemd -name 'zabkeeper-backup*'", "") // The timer is not enabled.
	const script = `setting() { sed -n "s/^$1=//p" /usr/lib/systemd/system/zabkeeper-backup.service; }
		credential=$(setting LoadCredential) variables=$(setting EnvironmentFile) user=$(setting User)
		echo "$2" >"${credential#*:}"
		printf 'ZABKEEPER_SERVER=%s\nKEEP=1\n' "$1" >"${variables#-}"
		export CREDENTIALS_DIRECTORY=/run/credentials $(setting Environment) $(cat "${variables#-}")
		install -D -m 400 -o "$user" "${credential#*:}" "$CREDENTIALS_DIRECTORY/${credential%:*}"
		install -d -m "$(setting StateDirectoryMode)" -o "$user" "/var/lib/$(setting StateDirectory)"
		setpriv --init-groups --reuid="$user" --regid="$(setting Group)" sh -c "$(setting ExecStart)"`
	harness.WantIn(m.t, m.sh(script, s.Addr, harness.AdministratorAuth), "digest verified")
	m.sh(`zabkeeper set --server "$1" / later`, s.Addr)
	harness.WantIn(m.t, m.sh(script, s.Addr, harness.AdministratorAuth), "Deleted /var/lib/zabkeeper-backup/zabkeeper-")
	m.expect("stat -c '%a %U' /var/lib/zabkeeper-backup/*", "600 zabkeeper\n")
}
