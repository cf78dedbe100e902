package ensemble

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	configPath = "/zookeeper/config"
	super      = "super:secret"
	anyVersion = int64(-1)
)

func reconfigurable(more ...string) []string {
	return append(more, "reconfigEnabled=true",
		"DigestAuthenticationProvider.superDigest="+wire.Digest(super))
}

func (m *member) connectAsSuper() *client {
	m.t.Helper()
	c := m.connect()
	c.OK(wire.Auth("digest", super))
	return c
}

func reconfig(joining, leaving, whole string, version int64) wire.Request {
	return wire.Req(wire.OpReconfig, joining, leaving, whole, version)
}

func add(lines ...string) wire.Request {
	return reconfig(strings.Join(lines, ","), wire.Null, wire.Null, anyVersion)
}

func remove(e ...*member) wire.Request {
	var ids []string
	for _, m := range e {
		ids = append(ids, strconv.Itoa(m.id))
	}
	return reconfig(wire.Null, strings.Join(ids, ","), wire.Null, anyVersion)
}

func replace(lines ...string) wire.Request {
	return reconfig(wire.Null, wire.Null, strings.Join(lines, ","), anyVersion)
}

func configText(lines []string, version int64) string {
	return fmt.Sprintf("%s\nversion=%x", strings.Join(lines, "\n"), version)
}

// change sends a reconfig after which the membership should be e with the extra lines. It checks
// the membership before and after a restart.
func (e ensemble) change(through *member, req wire.Request, extra ...string) {
	t := through.t
	t.Helper()
	lines := append(e.lines(), extra...)
	r := through.connectAsSuper().OK(req)
	harness.Equal(t, "the reply to a reconfig", string(r.Data), configText(lines, r.Zxid))
	e.wantMembership(lines, r.Zxid)
	e.stop().start().wantMembership(lines, r.Zxid)
}

// wantMembership looks at each member's files, role and /zookeeper/config.
func (e ensemble) wantMembership(lines []string, version int64) {
	t := e[0].t
	t.Helper()
	for _, m := range e {
		harness.Eventually(t, "the files of "+m.String(), m.membershipFiles, []string{
			fmt.Sprintf("zoo.cfg.dynamic.%x", version), strings.Join(slices.Sorted(slices.Values(lines)), "\n"),
		})
	}
	for _, m := range e {
		harness.Eventually(t, m.String()+" observes", func() bool { return m.running.Mode() == "observer" }, m.observer)
	}
	e.leader()
	for _, m := range e {
		r := m.connect().OK(wire.GetData(configPath, false))
		harness.Equal(t, "the config of "+m.String(), string(r.Data), configText(lines, version))
		harness.Equal(t, "its mzxid", r.Stat.Mzxid, version)
	}
	e.wantOneTree()
}

// membershipFiles returns the name and text of the dynamic file that zoo.cfg points at, and of any
// file that is left from an earlier or a proposed membership.
func (m *member) membershipFiles() (found []string) {
	m.t.Helper()
	static, err := os.ReadFile(m.path("zoo.cfg"))
	harness.Check(m.t, err)
	for line := range strings.SplitSeq(string(static), "\n") {
		if name, ok := strings.CutPrefix(line, "dynamicConfigFile="); ok {
			text, err := os.ReadFile(name)
			harness.Check(m.t, err)
			found = append(found, filepath.Base(name), string(text))
		} else if strings.HasPrefix(line, "server.") {
			found = append(found, line)
		}
	}
	if _, err := os.Stat(m.path("zoo.cfg.dynamic.next")); err == nil {
		found = append(found, "zoo.cfg.dynamic.next")
	}
	return found
}

// join starts a server that has the ensemble's server lines, but that is not yet in the ensemble's
// membership.
func (e ensemble) join(id int, settings ...string) *member {
	m := newMember(e[0].t, id)
	m.configure(e.lines(), []string{m.line()}, reconfigurable(settings...)).start()
	append(slices.Clone(e), m).leader()
	return m
}

func TestTheFirstLeaderGivesTheMembershipAVersion(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 1, reconfigurable()...)
	version := e[0].connect().OK(exists(configPath)).Stat.Mzxid
	if version == 0 || uint32(version) != 0 {
		t.Fatalf("the version is %#x, want the start of an epoch", version)
	}
	e.wantMembership(e.lines(), version)
	e.stop().start().wantMembership(e.lines(), version)
}

func TestWithoutReconfigTheMembershipStaysAsItWasWritten(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0)
	for _, m := range e {
		c := m.connect()
		c.Want(wire.ReconfigDisabled, reconfig("nonsense", wire.Null, wire.Null, 7))
		harness.Equal(t, "the config", string(c.OK(wire.GetData(configPath, false)).Data), configText(e.lines(), 0))
		harness.Equal(t, "the files", m.membershipFiles(), e.lines())
	}
}

// Each request also has the faults of all the requests after it, so the results show the order in
// which the server checks.
func TestAReconfigIsRefusedForItsFirstFault(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 1, reconfigurable("standaloneEnabled=true")...)
	absent := plan(t, 6, 0)[4:]
	for _, m := range (ensemble{e.leader(), e.followers()[0], e[3]}) {
		admin, stranger := m.connectAsSuper(), m.connect()
		pair := admin.Ask(replace(e.lines()...), reconfig(wire.Null, wire.Null, absent[0].line(), 7))
		harness.Equal(t, "the first of two", pair[0].Err, wire.OK)
		// Only on the leader is the second reconfig sure to arrive while the first is pending.
		if m == e.leader() || pair[1].Err != wire.BadVersion {
			harness.Equal(t, "the second of two", pair[1].Err, wire.ReconfigInProgress)
		}
		version := pair[0].Zxid
		stranger.Want(wire.BadVersion, reconfig(wire.Null, wire.Null, absent[0].line(), version-1))
		stranger.Want(wire.BadArguments, reconfig(wire.Null, wire.Null, absent[0].line(), version))
		stranger.Want(wire.NewConfigNoQuorum, replace(absent.lines()...))
		stranger.Want(wire.NoAuth, reconfig(wire.Null, "4", wire.Null, version))

		admin.Want(wire.BadArguments, add("nonsense"))
		admin.Want(wire.BadArguments, add("server.5="+absent[0].addresses()))
		admin.Want(wire.BadArguments, add(absent[0].lineAt(absent[0].addresses()+"|"+absent[1].addresses())))
		admin.Want(wire.BadArguments, remove(e[0], e[1]))
		admin.Want(wire.BadArguments, replace())
		admin.Want(wire.MarshallingError, reconfig(wire.Null, "three", wire.Null, anyVersion))
		// An observer that the reconfig would promote does not yet count towards the new quorum.
		admin.Want(wire.NewConfigNoQuorum, replace(e[0].line(), strings.Replace(e[3].line(), "observer", "participant", 1)))
		e.wantMembership(e.lines(), version)
	}
}

func TestAReconfigFiresTheWatchesOfEveryMember(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t, reconfigurable()...)
	var watchers []*client
	for _, m := range r.all {
		c := m.connect()
		c.OK(wire.GetData(configPath, true))
		watchers = append(watchers, c)
	}
	absent := newMember(t, 6)
	absent.observer = true
	reply := r.mastered.connectAsSuper().OK(add(absent.line()))
	for _, c := range watchers {
		c.WantEvent(wire.DataChanged, configPath)
		harness.Equal(t, "the config", string(c.OK(wire.GetData(configPath, false)).Data), string(reply.Data))
	}
	r.all.wantMembership(append(r.all.lines(), absent.line()), reply.Zxid)
}

func TestAnEnsembleOfOneGrowsToThreeAndBack(t *testing.T) {
	t.Parallel()
	e := serve(t, 1, 0, reconfigurable()...)
	harness.Equal(t, "the mode", e[0].metric("server_state"), "leader")
	owner := e[0].connect()
	owner.OK(ephemeral("/kept"))

	second := e.join(2)
	e[0].awaitMetric("synced_non_voting_followers", "1")
	e = append(e, second)
	e.change(e[0], add(second.line()))
	e = append(e, e.join(3))
	e.change(e[2], replace(e.lines()...))

	// All members vote now, so the ensemble survives without the first.
	e[0].stop()
	e[1:].wantOneTree()
	e[0].start()

	last, others := e.leader(), e.followers()
	r := others[0].connectAsSuper().OK(remove(others...))
	others.stop()
	alone := ensemble{last}
	alone.wantMembership(alone.lines(), r.Zxid)
	alone.stop().start().wantMembership(alone.lines(), r.Zxid)
	last.resume(owner.Session).OK(exists("/kept"))
}

func TestARemovedLeaderHandsOverAndFollowsWithoutAVote(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 1, reconfigurable()...)
	removed := e.leader()
	rest, owner := e.without(removed), removed.connectAsSuper()
	r := owner.OK(ephemeral("/kept"), remove(removed))
	rest.leader().awaitMetric("synced_non_voting_followers", "1")
	e.wantMembership(rest.lines(), r.Zxid)
	removed.resume(owner.Session).OK(exists("/kept"))

	e.stop()
	_, err := removed.load()
	wantError(t, err, fmt.Sprintf("no server.%d line", removed.id))
	rest.start().wantMembership(rest.lines(), r.Zxid)
}

func TestAParticipantBecomesAnObserverAndBack(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, reconfigurable()...)
	for _, pick := range []func() *member{func() *member { return e.followers()[0] }, e.leader} {
		m := pick()
		m.observer = true
		e.change(m, add(m.line()))
		harness.Equal(t, "voters", m.metric("quorum_size"), "2")
		m.observer = false
		e.change(m, add(m.line()))
		harness.Equal(t, "voters", m.metric("quorum_size"), "3")
	}
}

func TestAMemberThatWasDownLearnsOfAReconfig(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, reconfigurable()...)
	down := e.followers()[0]
	joiner := e.join(4)
	down.stop()
	e = append(e, joiner)
	r := joiner.connectAsSuper().OK(add(joiner.line()))
	down.start()
	e.wantMembership(e.lines(), r.Zxid)
}

func TestAReconfigMovesTheClientPort(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, reconfigurable()...)
	m := e.followers()[0]
	c, was := m.connectAsSuper(), m.addr()
	m.client = harness.FreePort(t).Number
	r := c.OK(add(m.line()))
	harness.Eventually(t, "the client address", m.running.Addr, m.addr())
	c.OK(node("/over-the-old-connection"))
	if conn, err := net.Dial("tcp", was); err == nil {
		_ = conn.Close()
		t.Fatal("the old port is still open")
	}
	e.wantMembership(e.lines(), r.Zxid)
	e.stop().start().wantMembership(e.lines(), r.Zxid)
}

func TestAReconfigMovesThePortsBetweenServers(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, reconfigurable()...)
	for _, pick := range []func() *member{func() *member { return e.followers()[0] }, e.leader} {
		m := pick()
		m.quorum, m.election = harness.FreePort(t).Number, harness.FreePort(t).Number
		r := m.connectAsSuper().OK(add(m.line()))
		for _, each := range e {
			each.awaitLogged("activated a membership", m.addresses())
		}
		// The next election needs the member that has moved, at its new ports.
		gone := e.leader()
		if gone == m {
			gone = e.followers()[0]
		}
		gone.stop()
		e.without(gone).wantOneTree()
		e.stop().start().wantMembership(e.lines(), r.Zxid)
	}
}

func TestAReconfigBringsInGroupsAndTakesThemAway(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, reconfigurable()...)
	groups := []string{"group.1=1:2:3", "weight.1=3", "weight.2=1", "weight.3=1"}
	e.change(e[1], replace(append(e.lines(), groups...)...), groups...)
	e[1].connectAsSuper().Want(wire.BadArguments, remove(e[2]))
	e[1:].stop()
	e[:1].wantOneTree()
	e[1].start()
	e[2].start()
	e.change(e.leader(), replace(e.lines()...))
}
