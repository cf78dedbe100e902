//go:build apps

package apps

import (
	"fmt"
	"io"
	"log"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

var subject = harness.SubjectFlag()

// ensemble is three servers, and a session to see what an application keeps there.
type ensemble struct {
	harness.Ensemble
	conn *zk.Conn
	// registry is the znode under which each of the application's nodes has an ephemeral.
	registry string
}

func serve(t *testing.T, kind harness.Kind, cfg harness.Config, registry string) ensemble {
	e := harness.ServeEnsemble(t, cfg, kind, kind, kind)
	conn, _, err := zk.Connect(strings.Split(e.ConnectString(), ","), 40*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	harness.Check(t, err)
	t.Cleanup(conn.Close)
	return ensemble{e, conn, registry}
}

// registered waits until exactly n nodes are in the registry, and returns the session of each.
func (e ensemble) registered(t *testing.T, n int) map[string]int64 {
	t.Helper()
	sessions := map[string]int64{}
	harness.Check(t, harness.Poll(func() error {
		clear(sessions)
		names, _, err := e.conn.Children(e.registry)
		if err != nil {
			return fmt.Errorf("%s: %w", e.registry, err)
		}
		for _, name := range names {
			_, stat, err := e.conn.Get(e.registry + "/" + name)
			if err != nil {
				return err
			}
			if stat.EphemeralOwner != 0 {
				sessions[name] = stat.EphemeralOwner
			}
		}
		if len(sessions) != n {
			return fmt.Errorf("%s has %v, want %d nodes", e.registry, sessions, n)
		}
		return nil
	}))
	return sessions
}

// keepingSessions does something to the ensemble, and then checks that all n nodes of the application are back with the
// sessions that they had. An application recovers from a lost session, so its work alone would not reveal the loss.
func (e ensemble) keepingSessions(t *testing.T, n int, disturb func()) {
	t.Helper()
	before := e.registered(t, n)
	disturb()
	harness.Check(t, harness.Poll(func() error {
		for name, session := range before {
			if _, err := e.connectionOf(session); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}))
	if after := e.registered(t, n); !maps.Equal(after, before) {
		t.Fatalf("the nodes' sessions were %x and are %x", before, after)
	}
}

// A connection is that of a session to a member.
type connection struct {
	member *harness.Server
	client string // the address of the client's end
}

// connectionOf asks the running members which of them serves a session.
func (e ensemble) connectionOf(session int64) (connection, error) {
	for _, s := range e.Ensemble {
		if !s.Running() {
			continue
		}
		list, err := s.Word("cons")
		if err != nil {
			return connection{}, err
		}
		for line := range strings.Lines(list) {
			if strings.Contains(line, fmt.Sprintf("sid=%#x,", uint64(session))) {
				client, _, _ := strings.Cut(strings.TrimSpace(line), "[")
				return connection{s, client}, nil
			}
		}
	}
	return connection{}, fmt.Errorf("session %#x has no connection", session)
}

// withoutLeader kills the leader, does some work, and starts the killed server again. The application has n nodes.
// Followers keep their clients through an election, so they are restarted first, to make every node resume its session.
func (e ensemble) withoutLeader(t *testing.T, n int, work func()) {
	t.Helper()
	old := e.leader(t)
	for _, s := range e.Without(old) {
		e.keepingSessions(t, n, func() {
			s.Kill()
			harness.Check(t, s.Start(subject()))
		})
	}
	e.keepingSessions(t, n, func() {
		old.Kill()
		e.leader(t)
	})
	work()
	harness.Check(t, old.Start(subject()))
}

func (e ensemble) leader(t *testing.T) *harness.Server {
	t.Helper()
	leader, err := e.Leader()
	harness.Check(t, err)
	return leader
}

// leaderLast returns the members in the order of a rolling restart.
func (e ensemble) leaderLast(t *testing.T) []*harness.Server {
	leader := e.leader(t)
	return append(e.Without(leader), leader)
}

// expectNoDigestMismatch fails if a running member has found its tree to differ from its leader's.
func (e ensemble) expectNoDigestMismatch(t *testing.T) {
	t.Helper()
	for _, s := range e.Ensemble {
		harness.WantNoDigestMismatch(t, s)
	}
}
