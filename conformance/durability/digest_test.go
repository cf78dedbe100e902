//go:build conformance

package durability

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func TestAMemberWithADigestMismatchLogsItsZxidAndHeals(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, harness.Config{Settings: []string{wiretest.LongSessions, smallLogs}}, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	leader, err := e.Leader()
	harness.Check(t, err)
	odd := e[(slices.Index(e, leader)+1)%len(e)]
	mismatches := func(s *harness.Server) float64 {
		n, err := s.Monitor("digest_mismatches_count")
		harness.Check(t, err)
		return n
	}

	// Change a value in the member's log and give the record a valid checksum, as bad memory would.
	c := wiretest.Open(t, odd.Addr)
	zxid := c.Do(t, wire.Create("/a", []byte("the value"), wire.Persistent))[0].Zxid
	harness.Check(t, harness.Poll(func() error {
		if !bytes.Contains(newestLog(t, odd).last().txn, []byte("the value")) {
			return fmt.Errorf("%#x is not in its log", zxid)
		}
		return nil
	}))
	odd.Kill()
	log := newestLog(t, odd)
	last := log.last()
	last.txn[bytes.Index(last.txn, []byte("the value"))] = 'T'
	log.fixChecksum(last)
	log.save(t)
	harness.Check(t, odd.Start(harness.ZabKeeper))

	c = wiretest.Open(t, odd.Addr)
	harness.Equal(t, "the value that it serves", string(c.Do(t, wire.GetData("/a", false))[0].Data), "the value")
	before := mismatches(odd)
	c.Do(t, wire.Create("/b", nil, wire.Persistent))
	if after := mismatches(odd); before == 0 || after != before || mismatches(leader) != 0 {
		t.Errorf("it counts %v mismatches, then %v, and the leader %v", before, after, mismatches(leader))
	}
	quarantined := harness.Glob(t, odd.DataDir, "version-2", "zabkeeper.aside.1", "log.*")
	harness.Equal(t, "its quarantined logs", len(quarantined), 1)
	lines := slices.DeleteFunc(strings.Split(odd.Log(), "\n"), func(line string) bool { return !strings.Contains(line, "digest mismatch") })
	if len(lines) != 1 || !strings.Contains(lines[0], fmt.Sprintf(`"zxid":"%#x"`, zxid)) {
		t.Errorf("want one line that names %#x, got %q", zxid, lines)
	}
}
