//go:build conformance

package mixed

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func TestReconfig(t *testing.T) {
	eachPair(t, func(t *testing.T, leading, other harness.Kind) {
		e := layOut(t, []harness.Kind{other, leading, other}, "reconfigEnabled=true")
		first, leader, joiner := e[0], e[1], e[2]
		one, two, three := first.serverLine(t), leader.serverLine(t), joiner.serverLine(t)
		first.replaceInConfig(t, three, "")
		leader.replaceInConfig(t, three, "")
		start(t, first, leader)
		e.expectLeader(t, leader)
		l := startLoad(t, steady, first, leader)

		// A server may have to rejoin if the change gives it another role or another leader.
		change := func(name string, via *member, joining, leaving string, rejoin ensemble, want ...string) {
			step(t, name, func(t *testing.T) {
				l.sparing38(t, rejoin, func(bool) {
					via.reconfig(t, joining, leaving)
					e.awaitMembership(t, want...)
				})
				l.awaitProgress(t)
			})
		}
		start(t, joiner)
		change("add", first, three, wire.Null, e[2:], one, two, three)
		change("make an observer", joiner, asObserver(one), wire.Null, e[:1], asObserver(one), two, three)
		harness.AwaitMode(t, first.Server, "observer")
		change("make a participant", leader, one, wire.Null, e[:1], one, two, three)
		harness.AwaitMode(t, first.Server, "follower")
		change("remove", leader, wire.Null, strconv.Itoa(joiner.id), e[2:], one, two)
		change("add again", first, three, wire.Null, e[2:], one, two, three)
		e.expectLeader(t, leader)
		change("remove the leader", first, wire.Null, strconv.Itoa(leader.id), e, one, three)
		if e.leader(t) == leader {
			t.Fatalf("%v is removed, and leads", leader)
		}
		change("add the old leader", joiner, two, wire.Null, e[1:2], one, two, three)
		l.finish(t)
		e.expectAgreement(t)

		step(t, "start from the files of the other kind", func(t *testing.T) {
			before := leader.tree(t)
			for _, m := range e {
				m.stop(t)
			}
			first.kind, leader.kind, joiner.kind = leading, other, leading
			start(t, e...)
			e.awaitMembership(t, one, two, three)
			wiretest.WantTree(t, "after the restart", leader.tree(t), before)
			e.expectAgreement(t)
		})
	})
}

// reconfig asks m for an incremental change. The answer may be lost if the change gives m another role or leader.
func (m *member) reconfig(t *testing.T, joining, leaving string) {
	t.Helper()
	s := open(t, m)
	s.do(t, wire.Auth("digest", superUser))
	harness.Check(t, harness.Poll(func() error {
		replies, err := s.try(wire.Req(wire.OpReconfig, joining, leaving, wire.Null, int64(-1)))
		if errors.Is(err, errLost) {
			return nil
		}
		harness.Check(t, err)
		if r := replies[0]; r.Err == wire.NewConfigNoQuorum { // The leader does not count the joining server yet.
			return errors.New(r.String())
		} else if r.Refused() {
			t.Fatal(r)
		}
		return nil
	}))
}

// awaitMembership waits until every server, whether a member or not, shows these lines with the same version. It checks
// both /zookeeper/config and the dynamic file that the server's zoo.cfg names.
func (e ensemble) awaitMembership(t *testing.T, lines ...string) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		var versions []string
		for _, m := range e {
			version, err := m.storedMembership(t, lines)
			if err != nil {
				return fmt.Errorf("%v: %w", m, err)
			}
			text, err := m.configText()
			if err != nil {
				return fmt.Errorf("%v: %w", m, err)
			}
			if want := strings.Join(lines, "\n") + "\nversion=" + version; text != want {
				return fmt.Errorf("%v: %s is %q, want %q", m, configNode, text, want)
			}
			versions = append(versions, version)
		}
		if len(slices.Compact(versions)) != 1 {
			return fmt.Errorf("the versions are %v", versions)
		}
		return nil
	}))
	e.leader(t)
}

var dynamicFileLine = regexp.MustCompile(`(?m)^dynamicConfigFile=(.*\.dynamic\.(\w+))$`)

func (m *member) storedMembership(t *testing.T, lines []string) (version string, err error) {
	static := harness.ReadFile(t, m.ConfigFile)
	pointer := dynamicFileLine.FindStringSubmatch(static)
	if pointer == nil || strings.Contains(static, "\nserver.") {
		return "", fmt.Errorf("zoo.cfg is %q", static)
	}
	if got, want := harness.ReadFile(t, pointer[1]), strings.Join(lines, "\n"); got != want {
		return "", fmt.Errorf("%s is %q, want %q", pointer[1], got, want)
	}
	return pointer[2], nil
}

func (m *member) configText() (string, error) {
	s := unconnected(m, longTimeout)
	defer s.disconnect()
	if err := s.connect(m.Addr); err != nil {
		return "", err
	}
	replies, err := s.try(wire.GetData(configNode, false), wire.Req(wire.OpCloseSession))
	if err != nil {
		return "", err
	}
	return string(replies[0].Data), nil
}
