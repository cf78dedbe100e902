//go:build conformance

package mixed

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// TestRollingUpgrade replaces a loaded ensemble of the last release one server at a time, and goes on to Apache.
func TestRollingUpgrade(t *testing.T) {
	t.Parallel()
	for name, leadersFirst := range map[string]bool{"leader last": false, "leaders first": true} {
		t.Run(name, func(t *testing.T) {
			e := layOut(t, slices.Repeat([]harness.Kind{harness.Release}, 3))
			start(t, e...)
			e.leader(t)
			l := startLoad(t, steady, e...)
			e.roll(t, l, harness.ZabKeeper, leadersFirst)

			e.awaitStatus(t, "There is no way back")
			secret := open(t, e[0])
			secret.do(t, wire.Create("/secret", nil, wire.Ephemeral))
			for _, m := range e {
				thief, password := unconnected(m, longTimeout), proto.SessionID(secret.hello.Session).Password()
				thief.hello.Session, thief.hello.Password = secret.hello.Session, password[:]
				if err := thief.reconnect(func() string { return m.Addr }); !errors.Is(err, errExpired) {
					t.Fatalf("a stranger who resumes a session on %v gets %v", m, err)
				}
				thief.disconnect()
				secret.moveTo(t, m)
				harness.Equal(t, "quarantine directories", len(harness.Glob(t, m.DataDir, "version-2", "zabkeeper.aside.*")), 0)
			}

			if !leadersFirst {
				e.openWayBack(t, l, secret)
				e.roll(t, l, harness.Apache39, false)
				secret.moveTo(t, e[0])
			}
			secret.close(t)
			l.finish(t)
			e.expectAgreement(t)
		})
	}
}

// openWayBack carries out the migration guide's step that prepares a return to Apache. The session stands for a client
// that reconnects.
func (e ensemble) openWayBack(t *testing.T, l *load, s *session) {
	for _, m := range e {
		harness.Check(t, m.Configure("zabkeeper.sessionPasswords=apache"))
	}
	e.roll(t, l, harness.ZabKeeper, false)
	e.awaitStatus(t, "until they reconnect: 1.")
	s.moveTo(t, e[0])
	e.awaitStatus(t, "The way back to Apache is open")
}

func (e ensemble) awaitStatus(t *testing.T, text string) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		out, err := harness.Command("", "status", e[0].Addr)
		if !strings.Contains(out, text) {
			return errors.Join(errors.New(out), err)
		}
		return nil
	}))
}
