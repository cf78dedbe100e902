//go:build conformance

package mixed

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const superUser = "super:secret"

// eachApache runs a test once for each version of Apache.
func eachApache(t *testing.T, test func(t *testing.T, apache harness.Kind)) {
	t.Parallel()
	for _, apache := range []harness.Kind{harness.Apache38, harness.Apache39} {
		t.Run(string(apache), func(t *testing.T) {
			t.Parallel()
			test(t, apache)
		})
	}
}

// eachPair runs a test for each version of Apache, once with Apache leading and once with ZabKeeper leading.
func eachPair(t *testing.T, test func(t *testing.T, leading, other harness.Kind)) {
	eachApache(t, func(t *testing.T, apache harness.Kind) {
		t.Run("Apache leads", func(t *testing.T) { test(t, apache, harness.ZabKeeper) })
		t.Run("ZabKeeper leads", func(t *testing.T) { test(t, harness.ZabKeeper, apache) })
	})
}

// step runs a subtest on which the rest of the test builds.
func step(t *testing.T, name string, run func(t *testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

// member is a server's directory, and the kind that last ran on it.
type member struct {
	*harness.Server
	id   int
	kind harness.Kind
	// needsPings is set on every member of an ensemble that includes Apache 3.8.0, which can miss a commit until the
	// next request wakes it. In other ensembles the clients send no pings, because a ping would hide such a bug.
	needsPings bool
	// snapshotsAmidMultis is set on a member that may have finished a snapshot in the middle of a multi.
	snapshotsAmidMultis bool
}

func (m *member) String() string { return fmt.Sprintf("server %d (%s)", m.id, m.kind) }

type ensemble []*member

// layOut prepares one participant for each kind, but does not start them.
func layOut(t *testing.T, kinds []harness.Kind, settings ...string) ensemble {
	servers := harness.PrepareEnsemble(t, len(kinds), harness.Config{
		Settings: append([]string{
			"tickTime=1000", "initLimit=30", "syncLimit=20", "maxSessionTimeout=600000", "preAllocSize=1024",
			"extendedTypesEnabled=true",
		}, settings...),
		Flags: []string{"-Dzookeeper.DigestAuthenticationProvider.superDigest=" + wire.Digest(superUser)},
	})
	var e ensemble
	for i, s := range servers {
		e = append(e, &member{Server: s, id: i + 1, kind: kinds[i], needsPings: slices.Contains(kinds, harness.Apache38)})
	}
	return e
}

// start starts members, and waits until they serve.
func start(t *testing.T, members ...*member) {
	t.Helper()
	for _, m := range members {
		harness.Check(t, m.Launch(m.kind))
	}
	for _, m := range members {
		harness.Check(t, m.AwaitServing())
	}
}

func (m *member) stop(t *testing.T) {
	t.Helper()
	status, err := m.Stop()
	harness.Check(t, err)
	if status != 143 {
		t.Fatalf("%v stops with status %d", m, status)
	}
}

// leader waits until every running member serves under one leader.
func (e ensemble) leader(t *testing.T) *member {
	t.Helper()
	var servers harness.Ensemble
	for _, m := range e {
		servers = append(servers, m.Server)
	}
	s, err := servers.Leader()
	harness.Check(t, err)
	return e[slices.Index(servers, s)]
}

func (e ensemble) expectLeader(t *testing.T, want *member) {
	t.Helper()
	if got := e.leader(t); got != want {
		t.Fatalf("%v leads, want %v", got, want)
	}
}

func (m *member) awaitMetric(t *testing.T, name string, want float64) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		got, err := m.Monitor(name)
		if err == nil && got != want {
			return fmt.Errorf("%v: %s is %v, want %v", m, name, got, want)
		}
		return err
	}))
}

// serverLine returns the line for m in its own zoo.cfg. A reconfig moves that line to the dynamic file.
func (m *member) serverLine(t *testing.T) string {
	t.Helper()
	return regexp.MustCompile(fmt.Sprintf(`(?m)^server\.%d=.*$`, m.id)).FindString(harness.ReadFile(t, m.ConfigFile))
}

func (m *member) replaceInConfig(t *testing.T, old, with string) {
	t.Helper()
	harness.Check(t, os.WriteFile(m.ConfigFile, []byte(strings.Replace(harness.ReadFile(t, m.ConfigFile), old, with, 1)), 0o644))
}

func asObserver(serverLine string) string {
	return strings.Replace(serverLine, ":participant", ":observer", 1)
}
