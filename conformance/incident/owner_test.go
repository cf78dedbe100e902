//go:build conformance

package incident

import (
	"fmt"
	"io"
	"log"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/control"
)

// contenders describes a lock, with each session as its index in sessions.
func (o operator) contenders(path string, sessions ...string) string {
	var all []string
	for _, c := range asJSON[control.Ownership](o, "owner", path).Contenders {
		all = append(all, fmt.Sprint(c.State, " ", c.Kind, " ", slices.Index(sessions, c.Session)))
	}
	return strings.Join(all, ", ")
}

func TestOwnerUnderstandsTheRecipesOfKazooAndCurator(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, administered())
	admin := administratorOf(t, s)
	kazoo, err := harness.Python("-B", "testdata/recipes.py", s.Addr)
	harness.Check(t, err)
	curator, err := harness.Java("", "testdata/Recipes.java", s.Addr)
	harness.Check(t, err)
	for top, argv := range map[string][]string{"/kazoo": kazoo, "/curator": curator} {
		program := harness.Run(t, exec.Command(argv[0], argv[1:]...))
		harness.Await(t, top, func() bool { return strings.Contains(program.Log(), " ready") })
		ids := strings.Fields(regexp.MustCompile(`sessions (.*) ready`).FindStringSubmatch(program.Log())[1])
		want := map[string]string{
			"/lock":      "holds lock 0, waits lock 1, waits lock 2, waits lock 3",
			"/rw":        "holds read 0, holds read 1, waits write 2, waits read 3",
			"/semaphore": "holds lease 0, holds lease 1, waits lease 2, waits lease 3",
		}
		if top == "/curator" {
			want["/latch"] = "holds leader 0, waits leader 1, waits leader 2, waits leader 3"
		} else {
			want["/rw"] = strings.Replace(want["/rw"], "write", "lock", 1) // Its write lock is its plain one.
			harness.WantIn(t, admin.run("owner", "/kazoo/lock"), "worker 3")
		}
		for path, contenders := range want {
			harness.Equal(t, top+path, admin.contenders(top+path, ids...), contenders)
			t.Log("\n" + admin.run("owner", top+path))
		}
	}
}

func TestOwnerObeysACLsAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, administered())
	admin, stranger := administratorOf(t, s), strangerTo(t, s)
	h := newHolder(t, s, "evil\x1b[2J\n\u202e,super:secret")
	private := []wire.ACL{{Perms: 31, ID: wire.ID{Scheme: "digest", Name: wire.Digest("app:secret")}}}
	h.must(wire.Create("/app", nil, 0), wire.Create("/app/l", nil, 0), wire.Req(wire.OpCreate, "/app/l/lock-", []byte{}, private, 3),
		wire.Create("/app/l/lock-", []byte("\x1b[31m"), 3), wire.Req(wire.OpCreate, "/app/private", []byte{}, private, 1))

	shown := admin.run("owner", "/app/l")
	harness.WantIn(t, shown, h.id, h.address, `"digest:evil\x1b[2J\n\u202e%2Csuper#`)
	harness.WantNotIn(t, shown, "\x1b", "\u202e", "secret")
	hidden := stranger.run("owner", "/app/l")
	harness.WantIn(t, hidden, "unreadable", h.id, "only an administrator may", "superDigest")
	harness.WantNotIn(t, hidden+stranger.run("owner", "/app/l", "--json"), h.address, "evil")
	harness.Equal(t, "a stranger's view", stranger.contenders("/app/l", h.id), "holds lock -1, waits lock 0")
	harness.Equal(t, "a protected ephemeral", stranger.try("owner", "/app/private").status, 4)
	harness.Equal(t, "a missing znode", stranger.try("owner", "/none").status, 3)
	harness.WantIn(t, stranger.run("owner", "/zookeeper"), "Nobody holds")

	admin.server += "/app"
	harness.Equal(t, "under a chroot", admin.contenders("/private", h.id), "owns ephemeral 0")
	harness.Equal(t, "its paths", asJSON[control.Evicted](admin, "sessions", "close", "--dry-run", h.id).Paths,
		[]string{"/l/lock-0000000000", "/l/lock-0000000001", "/private"})
	t.Log("\n" + shown + hidden)
}

// A locker is a client of go-zookeeper that takes a lock.
type locker struct {
	id              string
	locked, expired chan struct{}
}

// newLocker returns once the lock has that many contenders.
func newLocker(t *testing.T, s *harness.Server, path string, contenders int) locker {
	l := locker{locked: make(chan struct{}), expired: make(chan struct{}, 1)}
	c, _, err := zk.Connect([]string{s.Addr}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithEventCallback(func(e zk.Event) {
		if e.State == zk.StateExpired && len(l.expired) == 0 {
			l.expired <- struct{}{}
		}
	}))
	harness.Check(t, err)
	t.Cleanup(c.Close)
	go func() {
		if zk.NewLock(c, path, zk.WorldACL(zk.PermAll)).Lock() == nil {
			close(l.locked)
		}
	}()
	harness.Eventually(t, "the contenders", func() int {
		names, _, _ := c.Children(path)
		return len(names)
	}, contenders)
	l.id = fmt.Sprintf("%#x", c.SessionID())
	return l
}

func awaitSignal(t *testing.T, what string, signal <-chan struct{}) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(harness.Patience):
		t.Fatalf("no sign of %s", what)
	}
}

// passLockOn queues a client on each of the servers, and evicts all but the last through one member.
func passLockOn(t *testing.T, admin operator, path string, servers ...*harness.Server) {
	var lockers []locker
	for i, s := range servers {
		lockers = append(lockers, newLocker(t, s, path, i+1))
	}
	for i, l := range lockers[:len(lockers)-1] {
		harness.Eventually(t, "the queue", func() int { return len(asJSON[control.Ownership](admin, "owner", path).Contenders) }, len(lockers)-i)
		t.Log("\n" + admin.run("owner", path))
		holder := asJSON[control.Ownership](admin, "owner", path).Contenders[0]
		harness.Equal(t, "the holder", []any{holder.State, holder.Session, int(holder.Client.Member)}, []any{"holds", l.id, servers[i].ID})
		harness.WantIn(t, admin.run("sessions", "close", l.id), "Deleted "+holder.Path, "Closed session "+l.id)
		harness.WantNotIn(t, admin.run("owner", path), l.id)
		awaitSignal(t, "the next one's lock", lockers[i+1].locked)
		awaitSignal(t, "the expiry", l.expired)
	}
}

func TestAMemberThatLagsCatchesUpOrSaysThatItIsStale(t *testing.T) {
	t.Parallel()
	// Without heartbeats a member keeps a silent peer for syncLimit.
	cfg := administered("zabkeeper.heartbeatMs=0", "tickTime=2000", "syncLimit=30")
	n := harness.ServeNetwork(t, cfg, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	leader := leaderOf(t, n.Ensemble)
	others := n.Without(leader)
	h, admin := newHolder(t, leader), administratorOf(t, others[0])

	n.Delay(200 * time.Millisecond) // A commit reaches the follower well after the command has.
	h.must(wire.Create("/locks", nil, 0))
	harness.Equal(t, "whether a follower's answer is stale", asJSON[control.Ownership](admin, "owner", "/locks").Stale, false)
	n.Delay(0)

	n.Mute(harness.Ensemble{leader}, others[:1])
	h.must(wire.Create("/locks/mine", nil, 1))
	admin.isStale("owner /locks", "owner /locks/mine", "du /locks", "du /locks/mine", "sessions", "sessions close --dry-run "+h.id)
	n.Heal()
	harness.WantIn(t, admin.run("owner", "/locks"), "owns", h.id)

	// The leader does not know yet that it is cut off.
	n.Isolate(leader)
	strangerTo(t, leader).isStale("owner /locks", "owner /later")
}

// isStale checks that each command says so, and that none gives the exit status of a missing znode.
func (o operator) isStale(commands ...string) {
	var asking sync.WaitGroup
	for _, command := range commands {
		asking.Go(func() {
			if got := o.try(strings.Fields(command)...); got.status == 3 || !strings.Contains(got.stdout+got.stderr, control.StaleCause) {
				o.t.Errorf("%s does not say that it is stale: %+v", command, got)
			}
		})
	}
	asking.Wait()
}
