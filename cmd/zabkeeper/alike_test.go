package main

import (
	"strings"
	"testing"
)

// These tests check that the commands show the same things in the same way.

func startAdministeredRig(t *testing.T) (r *rig, super string) {
	digest := strings.TrimSpace(succeeded(t, zabkeeper(t, "secret\n", "digest", "super")))
	return startRig(t, "", "", "DigestAuthenticationProvider.superDigest="+digest), "--auth-file=" + saved(t, "digest:super:secret")
}

func TestIdentitiesAreShownAlike(t *testing.T) {
	t.Parallel()
	r, super := startAdministeredRig(t)
	noError(t, r.conn.AddAuth("digest", []byte("x y:guess")))
	r.create("/lock", "", 1)
	for _, line := range []string{"owner /lock -n 9", "sessions -n 9", "history /lock -n 9", "top -n 9 --window 5m", "du -n 9"} {
		args := append(strings.Fields(line), super)
		table := r.ok(args...)
		mentions(t, table, " IDENTITY")
		same(t, strings.Count(table, `"digest:x y#`), max(1, strings.Count(table, "digest:x")))
		mentions(t, r.ok(append(args, "--json")...), `"identities":["digest:x y#`)
	}
	user := "--auth-file=" + saved(t, "digest:x y:guess")
	mentions(t, r.ok("whoami", user), `You are "digest:x y#`)
	mentions(t, r.ok("whoami", user, "--json"), `"identities":["digest:x y#`)
	same(t, r.ok("whoami"), "You are a stranger at 127.0.0.1, and no administrator.\n")
}

func TestEachDryRunSaysSoInJSON(t *testing.T) {
	t.Parallel()
	r, super := startAdministeredRig(t)
	r.create("/a", "", 0)
	r.ok("quota", "set", "-n", "5", "/a")
	session := parsed[chosenSessions](t, r.ok("sessions", "--json", super)).Sessions[0].Session
	for _, line := range []string{
		"delete /a", "set /a x", "cp /a /b", "acl set /a world:anyone:ra", "quota set -n 6 /a", "quota delete /a", "sessions close " + session,
	} {
		mentions(t, r.ok(append(strings.Fields(line), super, "--dry-run", "--json")...), `"dry_run":true`)
	}
}

func TestAnErrorNamesThePathThatWasGiven(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	r.create("/app", "", 0)
	for _, command := range []string{"get", "owner", "du", "top"} {
		same(t, zabkeeper(t, "", command, "-s", r.Addr()+"/app", "/no"), outcome{statusNoNode, "", "Error: /no: node does not exist\n"})
	}
	for _, command := range []string{"ls", "tree", "owner", "du"} {
		failedWith(t, zabkeeper(t, "", command, "-s", r.Addr()+"/no", "/"), statusNoNode, "the chroot /no: node does not exist")
	}
}

func TestNoErrorActsOnTheTerminal(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	orphan := saved(t, `{"path":"/a\u202e/b","acl":["world:anyone:r"]}`)
	for _, got := range []outcome{r.ask("", "import", orphan), r.ask("import "+orphan, "shell")} {
		failedWith(t, got, statusNoNode, `the parent of /a\u202e/b`)
	}
}

func TestARefusalSaysThatThePasswordMayBeWrong(t *testing.T) {
	t.Parallel()
	r, _ := startAdministeredRig(t)
	failedWith(t, r.ask("", "sessions", "--auth-file", saved(t, "digest:super:typo")), statusNoAuth, "Check the password")
	same(t, strings.Contains(r.ask("", "sessions").stderr, "Check the password"), false)
}

func TestTheHelpListsEachCommandUnderAHeading(t *testing.T) {
	t.Parallel()
	help := succeeds(t, "--help")
	mentions(t, help, "To answer an incident:\n  du ")
	_, others, _ := strings.Cut(help, "Additional Commands:\n")
	others, _, _ = strings.Cut(others, "\n\n")
	same(t, len(strings.Split(others, "\n")), len([]string{"completion", "help"}))
	same(t, strings.Contains(succeeded(t, zabkeeper(t, "help", "shell")), "To run a server"), false)
}
