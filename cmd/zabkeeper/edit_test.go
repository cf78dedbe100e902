package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// editWith runs "edit" with a script for sh as its editor. It calls meanwhile after the script, while the editor is still open.
func (r *rig) editWith(script string, meanwhile func(), args ...string) outcome {
	r.t.Setenv("VISUAL", "sh "+saved(r.t, script+"\necho edited; read closed"))
	keys, keyboard, err := os.Pipe()
	noError(r.t, err)
	defer keys.Close()
	defer keyboard.Close()
	screen, out := io.Pipe()
	var stderr strings.Builder
	status := make(chan int, 1)
	go func() {
		defer out.Close()
		status <- run(append([]string{"edit", "-s", r.Addr()}, args...), func(root *cobra.Command) {
			root.SetIn(keys)
			root.SetOut(out)
			root.SetErr(&stderr)
		})
	}()
	if _, err := io.ReadFull(screen, make([]byte, len("edited\n"))); err == nil {
		meanwhile()
		fmt.Fprintln(keyboard)
	}
	stdout, _ := io.ReadAll(screen)
	return outcome{<-status, string(stdout), stderr.String()}
}

func TestEditWritesWhatWasTyped(t *testing.T) {
	r, temp := startRig(t, "", ""), t.TempDir()
	t.Setenv("TMPDIR", temp)
	r.create("/n", "", 0)
	for _, c := range []struct{ before, script, flag, after string }{
		{"old", `[ "$(ls -l "$1" | cut -c1-10)$(ls -ld "${1%/*}" | cut -c1-10)" = -rw-------drwx------ ] && echo new >"$1"`, "--json", "new"},
		{"old\n", `echo new >"$1"`, "--json", "new\n"},
		{"a\r\nb", `printf 'a\r\nc\r\n' >"$1"`, "--json", "a\r\nc"},
		{"old", `echo new >"$1"`, "--keep-newline", "new\n"},
		{"\x00\xff", `echo 0a >>"$1"`, "--hex", "\x00\xff\n"},
	} {
		r.ok("set", "/n", c.before)
		succeeded(t, r.editWith(c.script, r.CutConnections, c.flag, "/n"))
		same(t, r.ok("get", "/n"), c.after)
	}
	failed(t, r.editWith("", nil, "/n"), "--hex")
	r.ok("set", "/n", "old")
	same(t, succeeded(t, r.editWith(`echo >>"$1"`, func() {}, "/n")), "Nothing was changed.\n")
	failed(t, r.editWith("exit 1", nil, "/n"), "has failed")
	left, _ := filepath.Glob(temp + "/zabkeeper-edit-*")
	same(t, len(left), 0)
}

func TestARefusedEditIsKept(t *testing.T) {
	r := startRig(t, "", "")
	t.Setenv("TMPDIR", t.TempDir())
	const script = `echo mine >"$1"`
	kept := func(message string) string {
		_, file, _ := strings.Cut(message, "Your edit is in ")
		return string(contentOf(t, strings.TrimSpace(file)))
	}
	r.create("/n", "old", 0)
	for _, c := range []struct {
		cause     string
		meanwhile func()
	}{
		{"created anew", func() { r.ok("delete", "/n"); r.ok("create", "/n", "theirs") }},
		{"was changed", func() { r.ok("set", "/n", "theirs") }},
	} {
		got := r.editWith(script, c.meanwhile, "/n")
		failed(t, got, c.cause)
		same(t, kept(got.stderr), "mine")
		same(t, r.ok("get", "/n"), "theirs")
	}
	same(t, kept(r.editWith(script+"; exit 1", nil, "/n").stderr), "mine\n")
	printed := succeeded(t, r.editWith(script, func() {}, "--dry-run", "/n"))
	mentions(t, printed, "-theirs\n  +mine\n")
	same(t, kept(printed), "mine")
	same(t, r.ok("get", "/n"), "theirs")
	got := r.editWith(script, func() { r.ok("delete", "/n") }, "/n")
	same(t, got.status, statusNoNode)
	same(t, kept(got.stderr), "mine")
}
