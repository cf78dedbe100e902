package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

// plant creates /app, with every kind of data, ACL and znode.
func (r *rig) plant() {
	t, open := r.t, zk.WorldACL(zk.PermAll)
	noError(t, r.conn.AddAuth("digest", []byte("alice:secret")))
	r.create("/app", "<text> & \"ü\"\n", 0)
	r.create("/app/binary", binaryData, 0)
	r.create("/app/empty", "", 0)
	r.create("/app/lock", "", zk.FlagEphemeral)
	r.create("/app/private", "secret", 0)
	r.create("/app/private/key", "k", 0)
	r.create("/app/queue", "", 0)
	for range 5 {
		r.create("/app/queue/job-", "", zk.FlagSequence)
	}
	for i := range 3 {
		noError(t, r.conn.Delete(fmt.Sprintf("/app/queue/job-%010d", i), -1))
	}
	for _, step := range []func() (any, error){
		func() (any, error) { return r.conn.Create("/app/null", nil, 0, open) },
		func() (any, error) { return r.conn.CreateContainer("/app/container", nil, zk.FlagContainer, open) },
		func() (any, error) { return r.conn.CreateTTL("/app/ttl", nil, zk.FlagTTL, open, time.Hour) },
		func() (any, error) {
			return r.conn.SetACL("/app/private", append(zk.AuthACL(zk.PermAll), zk.WorldACL(zk.PermRead)...), -1)
		},
	} {
		_, err := step()
		noError(t, err)
	}
}

// withoutSequences removes the sequence numbers, which differ once the ephemerals are gone.
func withoutSequences(export string) (lines string) {
	for line := range strings.Lines(export) {
		line, _, _ = strings.Cut(line, `,"sequence"`)
		lines += strings.TrimRight(line, "}\n") + "\n"
	}
	return lines
}

func TestAMistakenDeleteAllIsUndoneOnARunningServer(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", t.TempDir())
	r.plant()
	alice := saved(t, "digest:alice:secret")
	files := []string{"--log-dir", r.logs}
	before := succeeds(t, append([]string{"export", "--from", r.data, "/app"}, files...)...)
	mentions(t, before, `"data_base64":"AP8bWzJKDQrD"`, `"/app/empty","data":""`, `"/app/null","acl"`, `"container":true`, `"ttl_ms":3600000`)
	same(t, strings.Contains(before, "/app/lock"), false)

	mistake := r.create("/marker", "", 0)
	r.ok("delete", "-r", "--auth-file", alice, "/app")
	r.create("/later", "", 0)

	// As docs/operate/operating.md has it: find the first delete, export from just before it, import.
	dump := succeeds(t, append([]string{"data", "dump", r.data, "--path", "/app", "--from", hexOf(mistake)}, files...)...)
	var first int64
	_, err := fmt.Sscan(dump, &first)
	noError(t, err)
	export := succeeds(t, append([]string{"export", "--from", r.data, "--as-of", hexOf(first - 1), "/app"}, files...)...)
	same(t, export, before)
	mentions(t, succeeded(t, r.ask(export, "import", "-")), "Created 11 znodes")

	after := succeeds(t, append([]string{"export", "--from", r.data, "/app"}, files...)...)
	same(t, withoutSequences(after), withoutSequences(before))
	same(t, r.ok("ls", "/"), "app\nlater\nmarker\nzookeeper\n")
	same(t, r.ok("create", "--sequential", "/app/queue/job-"), "/app/queue/job-0000000005\n")
	mentions(t, succeeded(t, r.ask(export, "import", "--json", "-")), `"created":0`, `"kept":11`)
}

func TestASubtreeMovesBetweenServers(t *testing.T) {
	t.Parallel()
	from, to := startRig(t, "", ""), startRig(t, "", "")
	from.plant()
	alice := saved(t, "digest:alice:secret")
	failed(t, from.ask("", "export", "/app"), "/app/private: the server hides the digests")
	export := from.ok("export", "--auth-file", alice, "/app")

	to.ok("import", "--auth-file", alice, "--to", "/copy", saved(t, "\ufeff"+strings.ReplaceAll(export, "\n", "\r\n\r\n")))
	want := withoutSequences(strings.ReplaceAll(export, `"path":"/app`, `"path":"/copy`))
	same(t, withoutSequences(to.ok("export", "--auth-file", alice, "/copy")), want)
	same(t, to.ok("get", "/copy/binary"), binaryData)

	to.ok("set", "/copy/binary", "changed")
	succeeded(t, to.ask(export, "import", "--auth-file", alice, "--to", "/copy", "-"))
	same(t, to.ok("get", "/copy/binary"), "changed")
	succeeded(t, to.ask(export, "import", "--auth-file", alice, "--to", "/copy", "--overwrite", "-"))
	same(t, withoutSequences(to.ok("export", "--auth-file", alice, "/copy")), want)

	whole := from.ok("export", "--auth-file", alice, "/")
	same(t, strings.Contains(whole, "/zookeeper"), false)
	mentions(t, succeeded(t, to.ask(whole, "import", "-")), "Created 11 znodes", "kept 1 ")
}

func TestAFaultyExportImportsNothing(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	const acl = `"acl":["world:anyone:cdrwa"]`
	for cause, line := range map[string]string{
		"line 2: it is cut short":   `{"path":"/a/b","da`,
		"unknown field":             `{"path":"/a/b","date":"x",` + acl + `}`,
		"base64":                    `{"path":"/a/b","data_base64":"!",` + acl + `}`,
		"both data":                 `{"path":"/a/b","data":"","data_base64":"AA==",` + acl + `}`,
		"it has no path":            `{` + acl + `}`,
		"not JSON at byte 2":        `{'path':'/a/b'}`,
		"not a JSON object":         `["/a/b"]`,
		"data must be text":         `{"path":"/a/b","data":7,` + acl + `}`,
		"acl must be a list":        `{"path":"/a/b","acl":"world:anyone:r"}`,
		"an ACL is scheme:id:perms": `{"path":"/a/b","acl":[null]}`,
		"container must be true":    `{"path":"/a/b","container":"yes",` + acl + `}`,
		"sequence must be a whole":  `{"path":"/a/b","sequence":3.5,` + acl + `}`,
		"from 0 to 2147483647":      `{"path":"/a/b","sequence":2147483648,` + acl + `}`,
		"ttl_ms must be a whole":    `{"path":"/a/b","ttl_ms":"5",` + acl + `}`,
		"no acl":                    `{"path":"/a/b"}`,
		"not UTF-8":                 `{"path":"/a/b","data":"` + "\xe9" + `",` + acl + `}`,
		"something follows":         `{"path":"/a/b",` + acl + `}{}`,
		"does not begin with /":     `{"path":"b",` + acl + `}`,
		"/a occurs twice":           `{"path":"/a",` + acl + `}`,
		"the parent of /a/b/c is ":  `{"path":"/a/b/c",` + acl + `}`,
	} {
		failed(t, r.ask(`{"path":"/a",`+acl+"}\n"+line, "import", "-"), cause)
	}
	failed(t, r.ask("", "import", "-"), "no znode")
	same(t, r.ok("ls", "/"), "zookeeper\n")
}

func TestAWholeNumberMayBeWrittenInAnyForm(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	succeeded(t, r.ask(`{"path":"/q","sequence":3.0,"ttl_ms":null,"acl":["world:anyone:cdrwa"]}
{"path":"/q/0000000001","ttl_ms":3.6e6,"acl":["world:anyone:cdrwa"]}`, "import", "-"))
	same(t, r.ok("create", "--sequential", "/q/"), "/q/0000000003\n")
	mentions(t, succeeds(t, "export", "--from", r.data, "/q"), `"ttl_ms":3600000`)
}

func TestAFailedImportLeavesTheTrueACLs(t *testing.T) {
	t.Parallel()
	r := startRig(t, "", "")
	failed(t, r.ask(`{"path":"/a","acl":["world:anyone:r"]}`+"\n"+`{"path":"/a/b","acl":["nosuch:x:r"]}`, "import", "-"),
		"after 1 of 2 znodes: /a/b: invalid ACL")
	mentions(t, r.ok("stat", "/a"), "acl: world:anyone:r\n")
}
