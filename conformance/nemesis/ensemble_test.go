//go:build conformance

package nemesis

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

const (
	tick      = 200 * time.Millisecond
	syncLimit = 6 * tick

	damagedLine = "this member is damaged"
	healedLine  = "counts again"
)

type member struct {
	*harness.Server
	kind harness.Kind

	down     bool         // The nemesis has killed it.
	damaged  bool         // The nemesis damaged its files before its latest start.
	shunned  atomic.Bool  // Only clients that are loyal may connect to it.
	exposure atomic.Int32 // What the fault that is under way may do to clients that never reconnect.
}

func (m *member) String() string { return fmt.Sprintf("%d (%s)", m.ID, m.kind) }

func servers(members []*member) (e harness.Ensemble) {
	for _, m := range members {
		e = append(e, m.Server)
	}
	return e
}

func without(members []*member, gone ...*member) []*member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return slices.Contains(gone, m) })
}

// An ensemble is the members under test. Only the test's own goroutine may call its methods.
type ensemble struct {
	t       *testing.T
	members []*member
	voters  []*member // those that began as voters
	net     *harness.Network
	slots   []*slot // of the clients that never reconnect
}

func startEnsemble(t *testing.T, p plan) *ensemble {
	dir, err := os.MkdirTemp("", "nemesis-")
	harness.Check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the members' logs and data are kept in", dir)
		} else {
			harness.Check(t, os.RemoveAll(dir))
		}
	})
	e := &ensemble{t: t}
	for i, kind := range p.kinds {
		e.members = append(e.members, newMember(t, dir, i+1, kind, p.settings))
	}
	e.voters = e.members[:len(e.members)-p.observers]
	e.net, err = harness.Join(servers(e.members), p.observers)
	harness.Check(t, err)
	t.Cleanup(e.net.Close)
	if p.observerMasters {
		harness.Check(t, e.net.UseObserverMasters())
	}
	e.start(e.members...)
	e.settle()
	return e
}

func newMember(t *testing.T, dir string, id int, kind harness.Kind, settings []string) *member {
	s, err := harness.New(filepath.Join(dir, fmt.Sprint(id)), harness.Config{
		Settings: append([]string{
			fmt.Sprint("tickTime=", tick.Milliseconds()), fmt.Sprint("syncLimit=", int(syncLimit/tick)), "initLimit=25",
			fmt.Sprint("maxSessionTimeout=", longTimeout.Milliseconds()), "reconfigEnabled=true", "standaloneEnabled=false",
			"snapCount=2000", "preAllocSize=256", "autopurge.purgeInterval=1", harness.Administrator,
		}, settings...),
		Flags: []string{
			// Apache's pause between votes doubles up to a minute (FastLeaderElection), and it would wait that long
			// after a partition has healed.
			"-Dzookeeper.fastleader.maxNotificationInterval=1000",
		},
		Admin:   kind == harness.ZabKeeper,
		Metrics: kind == harness.ZabKeeper,
	})
	harness.Check(t, err)
	m := &member{Server: s, kind: kind}
	t.Cleanup(func() {
		s.Close()
		if t.Failed() && s.Process != nil {
			lines := slices.Collect(strings.Lines(s.Log()))
			t.Logf("end of the log of member %v:\n%s", m, strings.Join(lines[max(0, len(lines)-20):], ""))
		}
	})
	return m
}

func (e *ensemble) start(members ...*member) {
	for _, m := range members {
		harness.Check(e.t, m.Launch(m.kind))
		m.down, m.damaged = false, false
	}
}

// kill kills the members. It freezes them all first, so that none lives long enough to notice that another has died.
func (e *ensemble) kill(members ...*member) {
	e.checkRunning()
	for _, m := range members {
		harness.Check(e.t, m.Freeze())
	}
	for _, m := range members {
		m.Kill()
		m.down = true
	}
	e.checkLogs(members...)
}

func (e *ensemble) mute(senders, receivers []*member) {
	e.net.Mute(servers(senders), servers(receivers))
}

func (e *ensemble) split(a, b []*member) { e.net.Split(servers(a), servers(b)) }

func (e *ensemble) reset(callers, others []*member) { e.net.Reset(servers(callers), servers(others)) }

// checkLog looks in a member's log for a digest mismatch, and for damage that the nemesis has not done.
func checkLog(log string, damaged bool) error {
	// Apache's snapshot can hold part of one more txn than its digest covers. When Apache loads such a snapshot, it
	// reports a mismatch at that one zxid, which it writes in decimal.
	excused := "no zxid"
	if m := regexp.MustCompile(`The digest in the snapshot .* zxid as (0x\w+)`).FindStringSubmatch(log); m != nil {
		zxid, _ := strconv.ParseInt(m[1], 0, 64)
		excused = fmt.Sprint(zxid)
	}
	for line := range strings.Lines(log) {
		if slices.Contains(strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(":,\n", c) }), excused) {
			continue
		}
		if strings.Contains(line, "digest mismatch") || strings.Contains(line, "Digests are not matching") ||
			!damaged && strings.Contains(line, damagedLine) {
			return errors.New(line)
		}
	}
	return nil
}

func (e *ensemble) checkLogs(members ...*member) {
	e.t.Helper()
	for _, m := range members {
		if err := checkLog(m.Log(), m.damaged); err != nil {
			e.t.Fatalf("member %v logs %v", m, err)
		}
	}
}

// checkRunning ends the test if a member has exited by itself, or a client has failed.
func (e *ensemble) checkRunning() {
	e.t.Helper()
	for _, m := range e.members {
		if !m.down && m.Exited() {
			status, _ := m.Wait()
			e.t.Fatalf("member %v has exited with status %d", m, status)
		}
	}
	if e.t.Failed() {
		e.t.FailNow()
	}
}

func (e *ensemble) await(what string, try func() error) {
	e.t.Helper()
	began, last := time.Now(), error(nil)
	err := harness.Poll(func() error {
		e.checkRunning()
		err := try()
		if err != nil {
			last = err
			time.Sleep(tick / 4) // A try costs the servers a connection or more.
		}
		return err
	})
	if err != nil {
		e.t.Fatalf("waiting for %s: %v", what, err)
	}
	if took := time.Since(began); took > 10*time.Second {
		e.t.Logf("waited %v for %s; the last obstacle was: %v", took.Round(time.Second), what, last)
	}
}

// leader waits for a member that says it leads. The others may still be catching up.
func (e *ensemble) leader() (leader *member) {
	e.t.Helper()
	e.await("a leader", func() error {
		for _, leader = range e.members {
			if mode, _ := leader.Mode(); mode == "leader" {
				return nil
			}
		}
		return errors.New("there is none")
	})
	return leader
}

// awaitCommits waits until a write through each of the members has been committed.
func (e *ensemble) awaitCommits(members ...*member) {
	e.t.Helper()
	for _, m := range members {
		e.await(fmt.Sprint("a write through member ", m), func() error {
			s := newSession(e.t.Context(), shortTimeout, m)
			defer s.disconnect()
			_, err := s.try(closeSession())
			return err
		})
	}
}

func (e *ensemble) settle() {
	e.t.Helper()
	e.awaitCommits(e.members...)
}

// write sends the requests until they have been carried out. A request that had to be repeated may also be answered
// with the code in repeated.
func (e *ensemble) write(reqs []wire.Request, repeated wire.Code) {
	s := newSession(e.t.Context(), longTimeout, e.members...)
	for batch := range slices.Chunk(reqs, 100) {
		replies, err := s.insist(batch...)
		harness.Check(e.t, err)
		for _, reply := range replies {
			harness.Check(e.t, expect(reply, wire.OK, repeated))
		}
	}
	harness.Check(e.t, s.end())
}

func TestLogChecker(t *testing.T) {
	wantVerdict(t, "damage that was done", checkLog("serving\n"+damagedLine, true), "")
	wantVerdict(t, "damage from a mere kill", checkLog("serving\n"+damagedLine, false), damagedLine)
	const loaded = "The digest in the snapshot has digest version of 2, with zxid as 0x10, and\nDigests are not matching. Value:16\n"
	wantVerdict(t, "Apache's own snapshot", checkLog(loaded, false), "")
	wantVerdict(t, "a txn after it", checkLog(loaded+"Digests are not matching. Value:160\n", false), "Value:160")
	wantVerdict(t, "another tree", checkLog("serving\ndigest mismatch: from this zxid on", true), "digest mismatch")
}
