package security

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// audited sends the requests to a new server in one session, stops the server, and returns the lines of its audit log.
// The session id is replaced by ID, and the name of the user that runs the server by SERVER.
func audited(t *testing.T, reqs ...wire.Request) []string {
	t.Helper()
	dir := t.TempDir()
	s := servertest.Start(t, "audit.enable=true", "-Dzookeeper.log.dir="+dir)
	c := connect(t, s.Addr())
	for _, req := range reqs {
		c.Ask(req)
	}
	s.Stop()
	log := harness.ReadFile(t, filepath.Join(dir, "zookeeper_audit.log"))
	log = strings.ReplaceAll(log, fmt.Sprintf("%#x", c.Session.Session), "ID")
	log = regexp.MustCompile(`user=[^\t]+\toperation=server`).ReplaceAllString(log, "user=SERVER\toperation=server")
	lines := auditLines(log)
	harness.Equal(t, "the number of lines that are audit events", len(lines), strings.Count(log, "\n"))
	return lines
}

// TestTheAuditLogIsApaches shows that Apache writes the same lines.
func TestTheAuditLogRecordsWritesAndRefusalsButNoReads(t *testing.T) {
	t.Parallel()
	got := audited(t,
		wire.Create("/a", []byte("data"), wire.Persistent),
		wire.GetData("/a", false),
		wire.Auth("digest", "alice:"+password),
		wire.Multi(wire.SetData("/a", nil), wire.Create("/e", nil, wire.Ephemeral)),
		wire.Req(wire.OpSetACL, "/a", wire.World(wire.PermRead), -1),
		wire.SetData("/a", nil), // The ACL now refuses this.
		wire.Delete("/a"))
	const anonymous, alice = "session=ID\tuser=127.0.0.1\tip=127.0.0.1\t", "session=ID\tuser=alice,127.0.0.1\tip=127.0.0.1\t"
	harness.Equal(t, "the audit log", strings.Join(got, "\n"), strings.Join([]string{
		"user=SERVER\toperation=serverStart\tresult=success",
		anonymous + "operation=create\tznode=/a\tznode_type=persistent\tresult=success",
		alice + "operation=setData\tznode=/a\tresult=success",
		alice + "operation=create\tznode=/e\tznode_type=ephemeral\tresult=success",
		alice + "operation=setAcl\tznode=/a\tacl=world:anyone:r\tresult=success",
		alice + "operation=setData\tznode=/a\tresult=failure",
		alice + "operation=delete\tznode=/a\tresult=success",
		"user=SERVER\toperation=serverStop\tresult=invoked",
	}, "\n"))
}

func TestAUserNameCannotAddALineOrAFieldToTheAuditLog(t *testing.T) {
	t.Parallel()
	got := audited(t, wire.Auth("digest", "x\tresult=success\nforged:"+password), wire.Delete("/none"))
	harness.Equal(t, "the lines between the start and the stop", got[1:len(got)-1], []string{
		"session=ID\tuser=127.0.0.1," + `x\tresult=success\nforged` + "\tip=127.0.0.1\toperation=delete\tznode=/none\tresult=failure",
	})
}

func TestNothingIsAuditedByDefault(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := servertest.Start(t, "-Dzookeeper.log.dir="+dir)
	connect(t, s.Addr()).OK(wire.Create("/a", nil, wire.Persistent))
	s.Stop()
	files, err := os.ReadDir(dir)
	harness.Check(t, err)
	harness.Equal(t, "the number of files in the log directory", len(files), 0)
}
