//go:build apps

package image

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// Each script must print the same, and end with the same status, with this machine's Bash and GNU programs.
func TestTheToolsDoAsGNUs(t *testing.T) {
	t.Parallel()
	c := newContainer(t, "4321:4321")
	for _, script := range []string{
		`echo "$0" $# "$2"; exit 3`,
		`(exec sleep 0); echo $(exec dirname /a/b/) after; exec sleep 0 | cat; f() { exec sleep 0; }; (f); echo end`,
		`echo $$ >pid; export A=1; B=2; C=3 exec sh -c '[ $$ = $(cat pid) ] && echo same "$A" "$B" "$C"'`,
		`mkdir d; cd d; exec sh -c 'echo "${PWD##*/}" >&2; echo hidden' 2>&1 >/dev/null`,
		`export A=1; unset A; sh -c 'echo "${A-unset}"'`,
		`exec missing; echo after`,
		`printf 'echo "$1"' >s; chmod 755 s; exec ./s plain`,
		`trap 'echo trapped' EXIT; sleep 0`,
		`sleep() { echo function; }; sleep 1`,
		`! grep -q x /dev/null`,
		`cat <<<here`,
		`true && $nothing`,
		`sh -eo pipefail -c 'false | true; echo after' 2>/dev/null || echo failed; echo 'echo piped' | bash`,
		`printf '%q %q\n' plain ''; eval "printf '%s.' $(printf '%q ' 'a b' '$c')"`,
		`echo >/dev/tcp/127.0.0.1/not-a-port || echo refused`,
		`printf 'a+b\nAB\nab c\n' >f; grep a+b f; grep -E 'a+b' f; grep -ic ab f; grep -v b f; grep -w -e c -e B f; grep -Fx AB <f; grep 'A\|c' f; grep z f`,
		`grep -s a missing`,
		`timeout 0.1 sleep infinity; echo $?; timeout 1m sh -c 'exit 7'`,
		`env A=b sh -c 'echo $A'; A=c env | grep ^A=`,
		`touch -d 2020-02-03T04:05:06Z f; date -u -r f '+%F %T %s %Y%m%d %H%M%S'`,
		`mkdir -p a/b to; echo 1 >a/b/f; cp -r a c; mv c/b/f c/g; rm -rf c/b; tar cf - a c | tar -xmf - -C to; cat to/a/b/f to/c/g; ls to/c; find to -name f`,
	} {
		want := run(t, "env", "--chdir", t.TempDir(), "LC_ALL=C", "bash", "-c", script, "name", "one", "two")
		c.newVolume("/data")
		c.mounts = []string{"--chdir", "/data"}
		if got := c.exec("bash", "-c", script, "name", "one", "two"); got.status != want.status || got.stdout != want.stdout {
			t.Errorf("%s\n got %+v\nwant %+v", script, got, want)
		}
	}
}

func TestEachLinkIsATool(t *testing.T) {
	t.Parallel()
	c := newContainer(t, "4321:4321")
	got := c.exec("sh", "-c", "for tool in /usr/bin/*; do $tool --no-such-flag 2>&1 | grep 'not a name'; done")
	harness.Equal(t, "the names that are refused", got.stdout, "toolbox is not a name of this program; call it by one of the links in /usr/bin\n")
}
