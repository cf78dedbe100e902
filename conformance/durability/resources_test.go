//go:build conformance

package durability

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// snapshotUntil writes until the server has the given number of snapshots. The server should have a
// tiny snapCount.
func snapshotUntil(t *testing.T, s *harness.Server, client *wiretest.Session, snapshots int) {
	t.Helper()
	harness.Await(t, fmt.Sprint(snapshots, " snapshots"), func() bool {
		client.Do(t, wire.SetData("/", nil))
		return len(dataFiles(t, s, "snapshot")) >= snapshots
	})
}

func TestClientsCannotTakeTheDescriptorsThatTheDataNeeds(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{Settings: []string{wiretest.LongSessions, "snapCount=4", "maxClientCnxns=0"}})
	harness.Check(t, s.Launch(subject(), "sh", "-c", `ulimit -n 128 && exec "$@"`, "sh"))
	harness.Check(t, s.AwaitServing())
	client := wiretest.Open(t, s.Addr)
	for range 200 {
		conn, err := net.Dial("tcp", s.Addr)
		harness.Check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
	}
	harness.Await(t, "a refusal", func() bool { return strings.Contains(s.Log(), "raise ulimit -n") })
	snapshotUntil(t, s, client, 4)
}

func TestAutopurgeRunsAtStart(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, subject(), harness.Config{Settings: []string{wiretest.LongSessions, "snapCount=4", "autopurge.purgeInterval=1"}})
	client := wiretest.Open(t, s.Addr)
	client.Do(t, wire.Create("/kept", nil, wire.Persistent))
	snapshotUntil(t, s, client, 6)
	s.Kill()
	harness.Check(t, s.Start(subject()))
	harness.Await(t, "three snapshots", func() bool { return len(dataFiles(t, s, "snapshot")) == 3 })
	s.Kill()
	harness.Check(t, s.Start(subject()))
	wiretest.Open(t, s.Addr).Do(t, wire.Exists("/kept", false))
}
