//go:build apps

package apps

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestBookKeeper(t *testing.T) {
	e := serve(t, subject(), harness.Config{}, "/ledgers/available")
	uri := "zk+hierarchical://" + strings.ReplaceAll(e.ConnectString(), ",", ";") + "/ledgers"
	j := newJVM(t, "bookkeeper", "-Dlog4j2.level=INFO", "-Dlog4j2.disableJmx=true", "--add-opens=java.base/java.io=ALL-UNNAMED")
	call := j.drive(t, "BookKeeperClient", uri)
	call("format")

	bookies := map[string]*node{}
	for range 3 {
		b := newNode(t)
		b.args = []string{"org.apache.bookkeeper.server.Main", "--conf", writeFile(t, "bookie.conf",
			"metadataServiceUri="+uri,
			"zkTimeout=20000",
			fmt.Sprint("bookiePort=", b.port.Number),
			"listeningInterface=lo", // Without this, a bookie listens on all interfaces.
			"advertisedAddress=127.0.0.1",
			"allowLoopback=true",
			"httpServerEnabled=false",
			"enableStatistics=false",
			"journalDirectories="+t.TempDir(),
			"ledgerDirectories="+t.TempDir(),
			"diskUsageThreshold=0.999",
			"diskUsageWarnThreshold=0.999",
			"autoRecoveryDaemonEnabled=true")}
		b.start(t, j)
		bookies[b.port.Addr()] = b
	}
	e.registered(t, 3)

	first, second, _ := strings.Cut(call("create"), " ")
	call("write")
	e.withoutLeader(t, 3, func() {
		call("write")
		bookies[first].Kill()
		call("write") // The writer replaces the killed bookie with the third.
		t.Logf("%s entries were acknowledged and read back", call("recover"))

		// The auditor learns of the loss when the session ends, and a worker copies the entries under a lock.
		e.registered(t, 2)
		call("awaitReplaced " + first)
	})

	// After this kill, the first entries exist only in the copies that the worker made.
	bookies[second].Kill()
	call("recover")
	e.expectNoDigestMismatch(t)
}
