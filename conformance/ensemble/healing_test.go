package ensemble

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// damage stops the server, flips a byte in its first record, and returns that log.
func (m *member) damage() (name string, content []byte) {
	m.t.Helper()
	m.stop()
	logs, err := filepath.Glob(m.path("version-2/log.*"))
	harness.Check(m.t, err)
	content, err = os.ReadFile(logs[0])
	harness.Check(m.t, err)
	content[40] ^= 1
	harness.Check(m.t, os.WriteFile(logs[0], content, 0o600))
	return filepath.Base(logs[0]), content
}

func TestADamagedMemberHealsOnceAHealthyQuorumIsBack(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, "forceSync=yes")
	stale := e.followers()[0]
	stale.stop()
	e.leader().connect().OK(node("/acknowledged"))
	damaged, keeper := e.without(stale)[0], e.without(stale)[1]
	keeper.stop()
	log, content := damaged.damage()

	// The stale and the damaged member are a majority. If they formed a quorum, the write would be
	// lost.
	stale.start()
	damaged.start()
	damaged.awaitLogged("this member is damaged", log+" at offset 16")
	damaged.awaitLogged("no leader yet", "waits for a quorum of healthy members")
	harness.Equal(t, "the stale member", stale.word("srvr"), notServing)

	keeper.start()
	damaged.awaitLogged("counts again")
	keeper.stop()
	e.without(keeper).wantOneTree()
	damaged.connect().OK(exists("/acknowledged"))

	kept, err := os.ReadFile(damaged.path("version-2/zabkeeper.aside.1/" + log))
	harness.Check(t, err)
	harness.Equal(t, "the quarantined log", string(kept), string(content))
}
