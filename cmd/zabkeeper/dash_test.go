package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestADashIsAStreamAndNeverAFile(t *testing.T) {
	r, restored, here := startRig(t, "", ""), t.TempDir(), t.TempDir()
	r.create("/n", "value", 0)
	credentials, err := os.Open(saved(t, "digest:alice:secret"))
	noError(t, err)
	defer credentials.Close()
	t.Chdir(here)
	t.Setenv("TMPDIR", here)
	defer unchanged(t, here)()

	got := zabkeeper(t, "", "backup", "--json", r.AdminAddr(), "-")
	backup := succeeded(t, got)
	mentions(t, got.stderr, `"file":"-"`, `"digest_verified":true`)
	for want, line := range map[string]string{
		"Intact": "data verify -", "/n": "data du -", "value": "data dump --nodes -", `"data":"value"`: "export --from - /n",
	} {
		mentions(t, succeeded(t, zabkeeper(t, backup, strings.Fields(line)...)), want)
	}
	succeeded(t, zabkeeper(t, backup, "restore", "-", restored))
	mentions(t, succeeds(t, "export", "--from", restored, "--log-dir", restored, "/n"), `"data":"value"`)
	failed(t, zabkeeper(t, backup[:len(backup)/2], "data", "verify", "-"), "damaged")

	for _, args := range [][]string{
		{"restore", r.data, "-"}, {"restore", "--new-log-dir", "-", r.data, restored}, {"data", "purge", "-"}, {"data", "repair", "-"},
		{"check", "-"}, {"import", "--server", r.Addr(), "--auth-file", "-", "-"},
	} {
		same(t, zabkeeper(t, "", args...).status, statusUsage)
	}

	defer func(was *os.File) { os.Stdin = was }(os.Stdin)
	os.Stdin = credentials
	r.ok("create", "--auth-file", "-", "--acl", "auth::r,world:anyone:r", "/mine", "-")
	mentions(t, r.ok("stat", "/mine"), "digest:alice:")
	same(t, r.ok("get", "/mine"), "-")
}

func TestABackupComesFromTheFirstServerThatGivesOne(t *testing.T) {
	t.Parallel()
	r, down, file := startRig(t, "", ""), startRig(t, "", ""), filepath.Join(t.TempDir(), "backup")
	down.Stop()
	mentions(t, succeeds(t, "backup", "--json", down.Addr()+","+r.AdminAddr(), file), `"server":"`+r.AdminAddr(), `"failed":["`+down.Addr())
	succeeds(t, "data", "verify", file)

	silent := silentAddr(t)
	got := zabkeeper(t, "", "backup", "--json", "--timeout", "50ms", silent+","+down.Addr(), "-")
	mentions(t, failedAs(t, got, 5, "unreachable").Error, silent+": no backup within", down.Addr()+": ")
	same(t, got.stdout, "")
	for _, wrong := range []string{"", "127.0.0.1:port", "ftp://127.0.0.1"} {
		same(t, zabkeeper(t, "", "backup", wrong, file).status, statusUsage)
	}
}
