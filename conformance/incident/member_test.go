//go:build conformance

package incident

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// threeAndASpare prepares four servers, of which the first three do not know the fourth. It also returns the lines of all.
func threeAndASpare(t *testing.T, settings ...string) (e harness.Ensemble, lines []string) {
	e = harness.PrepareEnsemble(t, 4, administered(append(settings, "reconfigEnabled=true", "audit.enable=true", "preAllocSize=64")...))
	lines = regexp.MustCompile(`(?m)^server\..*`).FindAllString(harness.ReadFile(t, e[0].ConfigFile), -1)
	for _, s := range e[:3] {
		editConfig(t, s, `server\.4=.*`, "")
	}
	return e, lines
}

// refuses checks that a change is refused for the given reason, and changes nothing.
func (o operator) refuses(reason string, args ...string) {
	o.t.Helper()
	before := o.lines()
	harness.Equal(o.t, "the status", o.awaitSaying(reason, append([]string{"member"}, args...)...).status, 1)
	harness.Equal(o.t, "the membership", o.lines(), before)
}

// changes makes a change once its dry run passes, which may need a member to catch up first.
func (o operator) changes(args ...string) string {
	o.t.Helper()
	args = append([]string{"member"}, args...)
	before := o.lines()
	o.awaitSaying("Nothing has been changed", append(args, "--dry-run")...)
	harness.Equal(o.t, "the membership after a dry run", o.lines(), before)
	out := o.run(args...)
	o.t.Log(out)
	return out
}

func (o operator) lines() (lines []string) {
	o.t.Helper()
	for _, m := range asJSON[struct{ Members []struct{ Line string } }](o, "member", "list").Members {
		if m.Line != "" {
			lines = append(lines, m.Line)
		}
	}
	return lines
}

func TestMembersComeAndGoButTheQuorumStays(t *testing.T) {
	t.Parallel()
	e, lines := threeAndASpare(t, noWords, slowHeartbeats)
	harness.Check(t, e.Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
	o := administratorOf(t, e[0])
	harness.Equal(t, "the list", strangerTo(t, e[1]).lines(), lines[:3])

	for _, malformed := range []string{"server.4=zk4:2888", "server.4=127.0.0.1:1:2", "4", lines[3] + "," + lines[2], "server.4=127.0.0.1:0:2;3"} {
		harness.Equal(t, "the status for "+malformed, o.try("member", "add", malformed).status, 2)
	}
	o.refuses("server 4 is not running", "add", lines[3])
	o.refuses("the id 3 is taken", "add", strings.Replace(lines[3], "server.4", "server.3", 1))
	o.refuses("the address .* is taken, by server.3", "add", strings.Replace(lines[2], "server.3", "server.4", 1))
	o.refuses("server 3 is a voter already", "add", lines[2])
	o.refuses("server 9 is not in the membership", "remove", "9")

	harness.Check(t, e[3].Start(harness.ZabKeeper))
	o.awaitSaying(`(?s)\n4 .*non-voting.*Server 4 on 127.0.0.1 follows without a vote, and is not in the membership.*3 of 3 voters`, "status")
	administratorOf(t, e[3]).awaitSaying(`(?s)\n1 .*ZabKeeper.*\n4 .*non-voting +ZabKeeper.*3 of 3 voters`, "status")
	harness.WantIn(t, o.changes("add", lines[3]), lines[3], "4 voters tolerate no more failures than 3")
	harness.Equal(t, "the membership", o.lines(), lines)
	harness.WantIn(t, o.changes("demote", "4"), ":observer;")
	harness.AwaitMode(t, e[3], "observer")
	o.changes("promote", "4")
	harness.Equal(t, "the membership", o.lines(), lines)

	// No client notices that the leader is removed, not even its own.
	leader := leaderOf(t, e)
	rest := e.Without(leader)
	clients := []*wire.Conn{plainSession(t, leader), plainSession(t, rest[0]), plainSession(t, rest[1]), plainSession(t, rest[2])}
	administratorOf(t, leader).changes("remove", fmt.Sprint(leader.ID))
	for _, c := range clients {
		succeed(t, c, wire.SetData("/", nil))
	}
	leader.Kill()

	o = administratorOf(t, rest[0])
	rest[2].Kill()
	leaderOf(t, rest[:2])
	o.refuses(fmt.Sprintf("would lose the quorum: only 1 of the 2 voters would serve, since server %d is not running", rest[2].ID), "remove", fmt.Sprint(rest[1].ID))
	o.refuses("would lose the quorum", "demote", fmt.Sprint(rest[1].ID))
	harness.WantIn(t, o.changes("remove", fmt.Sprint(rest[2].ID)), "tolerates no failure")
	o.refuses("keeps at least two voters", "remove", fmt.Sprint(rest[1].ID))

	for _, want := range []string{
		fmt.Sprintf("operation=memberChange\ttarget=remove %d\tresult=failure", rest[1].ID),
		fmt.Sprintf("operation=memberChange\ttarget=remove %d\tresult=invoked", rest[2].ID), "operation=reconfig\tznode=/zookeeper/config\tresult=success",
	} {
		harness.Await(t, want, func() bool { return strings.Contains(rest[0].Log()+rest[1].Log(), want) })
	}
}

func TestNoStrangerChangesTheMembership(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"skipACL=no", "skipACL=yes"} {
		e, lines := threeAndASpare(t, setting)
		harness.Check(t, e.Start(harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper))
		stranger := strangerTo(t, e[0])
		stranger.isRefused("member", "remove", "3")
		stranger.isRefused("member", "add", "--dry-run", lines[3])
		harness.Await(t, "the audit line", func() bool {
			return strings.Contains(e[0].Log(), "operation=memberChange\ttarget=remove 3\tresult=failure")
		})

		// Nor does a client of its own help, whatever it does to the znode first.
		for _, s := range e[:3] {
			replies, err := plainSession(t, s).Do(wire.Req(wire.OpSetACL, "/zookeeper/config", wire.World(31), -1), wire.Delete("/zookeeper/config"),
				wire.Req(wire.OpReconfig, wire.Null, "3", wire.Null, int64(-1)))
			harness.Check(t, err)
			harness.Equal(t, "a reconfig with "+setting, replies[2].Err, wire.NoAuth)
		}
		harness.Equal(t, "the membership", stranger.lines(), lines[:3])
		administratorOf(t, e[0]).changes("remove", "3")
	}
}

func TestMemberSaysHowToEnableReconfig(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, administered(), harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	administratorOf(t, e[0]).refuses("Add reconfigEnabled=true to every member's zoo.cfg, restart them one at a time", "remove", "3")
}

func TestStatusAndMemberUnderAnApacheLeader(t *testing.T) {
	t.Parallel()
	e, lines := threeAndASpare(t, "4lw.commands.whitelist=hash,mntr")
	harness.Check(t, e[2].Configure("snapshotSizeFactor=-1", "commitLogCount=1")) // It sends snapshots.
	// Of two servers without data, the one with the higher id leads.
	harness.Check(t, e[0].Launch(harness.ZabKeeper))
	harness.Check(t, e[2].Start(harness.Apache39))
	harness.Check(t, e[1].Start(harness.ZabKeeper))
	harness.AwaitMode(t, e[2], "leader")
	o := administratorOf(t, e[2])
	o.awaitSaying(`(?s)server 3 can be compared only by its digests, but it has none in common.*2 of 3 members are equal`, "status", "--verify")
	succeed(t, plainSession(t, e[0]), slices.Repeat([]wire.Request{wire.SetData("/", nil)}, 130)...)
	o.awaitSaying(`(?s)fsyncs of server 3 are those of its mntr.*\n3 .*equal by its digest.*does not cover ACLs.*3 of 3 members are equal`, "status", "--latency", "--verify")

	// Server 4 gets these from Apache, and the others have made them themselves.
	const quota = "/zookeeper/quota/app"
	succeed(t, plainSession(t, e[2]), wire.Create("/app", nil, wire.Persistent), wire.Create(quota, nil, wire.Persistent),
		wire.Create(quota+"/zookeeper_limits", []byte("count=9,bytes=-1"), wire.Persistent),
		wire.Create(quota+"/zookeeper_stats", []byte("count=0,bytes=0"), wire.Persistent),
		wire.Create("/app/held", []byte{}, wire.Ephemeral), wire.Req(wire.OpCreateContainer, "/app/box", []byte{}, wire.World(5), wire.Container))

	strangerTo(t, e[2]).isRefused("member", "remove", "1")
	o.refuses("server 4 is not running", "add", lines[3])
	harness.Check(t, e[3].Start(harness.ZabKeeper))
	o.changes("add", lines[3])
	harness.Equal(t, "the membership", o.lines(), lines)
	o.changes("remove", "3")
	e[2].Kill()
	administratorOf(t, e[0]).awaitSaying("The trees of all 3 members are equal", "status", "--verify")
}
