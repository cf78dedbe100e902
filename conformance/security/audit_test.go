//go:build conformance

package security

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestTheAuditLogIsApaches(t *testing.T) {
	t.Parallel()
	audit := func(kind harness.Kind) []string {
		s := harness.Serve(t, kind, harness.Config{Settings: []string{"audit.enable=true", "extendedTypesEnabled=true"}})
		c := connect(t, s.Addr)
		acl := append(wire.World(31), wire.ACL{Perms: 5, ID: wire.ID{Scheme: "ip", Name: "10.0.0.0/8"}})
		_, err := c.Do(
			wire.Create("/a", nil, wire.Persistent), wire.Create("/a", nil, wire.Persistent), wire.Auth("digest", "alice:"+password),
			wire.Create("/a/s", nil, wire.Sequential), wire.Create("/e", nil, wire.Ephemeral),
			wire.Req(wire.OpCreateContainer, "/c", []byte{}, acl, wire.Container), wire.Req(wire.OpCreateTTL, "/t", []byte{}, acl, wire.TTL, int64(600_000)),
			wire.GetData("/a", false), wire.SetData("/a", nil), wire.SetData("/none", nil),
			wire.Req(wire.OpSetACL, "/a", acl, -1), wire.Req(wire.OpSetACL, "/a", acl, 7), wire.Delete("/a"), wire.Delete("/c"),
			wire.Multi(wire.Create("/m", nil, wire.Persistent), wire.Req(wire.OpCheck, "/m", 0), wire.SetData("/m", nil), wire.Delete("/m")),
			wire.Multi(wire.Create("/m", nil, wire.Persistent), wire.Delete("/none")),
			wire.Req(wire.OpReconfig, "", "", "", int64(-1)), wire.Req(wire.OpCloseSession))
		harness.Check(t, err)
		_, err = s.Stop()
		harness.Check(t, err)
		return auditLines(strings.ReplaceAll(s.Log(), fmt.Sprintf("%#x", c.Session.Session), "SESSION"))
	}
	if got, want := audit(harness.ZabKeeper), audit(harness.Apache39); !slices.Equal(got, want) || len(want) < 18 {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNoPathOrUserForgesALineOrAField(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "logs")
	s := harness.Serve(t, harness.ZabKeeper, harness.Config{Settings: []string{"audit.enable=true"}, Flags: []string{"-Dzookeeper.log.dir=" + dir}})
	read := func() string {
		text, _ := os.ReadFile(filepath.Join(dir, "zookeeper_audit.log"))
		return string(text)
	}
	harness.Await(t, "the start", func() bool { return strings.Contains(read(), "serverStart") })
	harness.Check(t, os.Rename(filepath.Join(dir, "zookeeper_audit.log"), filepath.Join(dir, "rotated")))

	const forgery = "x\tresult=success\r\nforged\u2028\x1b[2K\xff"
	c := connect(t, s.Addr)
	c.ok(wire.Auth("digest", forgery+":"+password))
	c.Want(wire.InvalidACL, wire.Req(wire.OpSetACL, "/", []wire.ACL{{Perms: 1, ID: wire.ID{Scheme: forgery, Name: forgery}}}, -1))
	c.Want(wire.BadArguments, wire.Create("/"+forgery, nil, wire.Persistent))
	c.Want(wire.AuthFailed, wire.Auth(forgery, forgery))
	_, err := s.Stop()
	harness.Check(t, err)

	var fields []int
	for line := range strings.Lines(read()) {
		fields = append(fields, strings.Count(line, "\t")+1)
	}
	if !slices.Equal(fields, []int{7, 7, 3}) {
		t.Errorf("the lines have %v fields:\n%s", fields, read())
	}
	harness.WantNotIn(t, read()+s.Log(), "\r", "\nforged", "\u2028", "\x1b", "\xff")
}
