package ensemble

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server"
	"github.com/zabkeeper/zabkeeper/server/config"
)

// The limits here are so high that a test reaches one only if it lowers it.
const defaults = `tickTime=50
initLimit=2000
syncLimit=2000
maxSessionTimeout=600000
standaloneEnabled=false
maxClientCnxns=0
4lw.commands.whitelist=*
forceSync=no
admin.enableServer=false
preAllocSize=64
`

const notServing = "This ZooKeeper instance is not currently serving requests\n"

// A member is a server whose files and addresses the test chooses itself, which
// servertest does not allow.
type member struct {
	t                        *testing.T
	id                       int
	host                     string
	quorum, election, client int
	observer                 bool

	dir     string
	flags   []string
	running *server.Server
	log     logBuffer
}

func newMember(t *testing.T, id int) *member {
	t.Helper()
	m := &member{t: t, id: id, host: "127.0.0.1", quorum: harness.FreePort(t).Number, election: harness.FreePort(t).Number, client: harness.FreePort(t).Number, dir: t.TempDir()}
	t.Cleanup(func() {
		m.stop()
		if len(m.logged("digest mismatch")) > 0 {
			t.Errorf("the tree of %v differs from its leader's", m)
		}
		if t.Failed() {
			t.Logf("log of %v:\n%s", m, strings.Join(m.logged(), ""))
		}
	})
	return m
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (m *member) String() string { return fmt.Sprint("server ", m.id) }

func (m *member) addr() string { return loopback(m.client) }

func (m *member) line() string { return m.lineAt(m.addresses()) }

func (m *member) addresses() string { return fmt.Sprintf("%s:%d:%d", m.host, m.quorum, m.election) }

func (m *member) lineAt(addresses string) string {
	role := "participant"
	if m.observer {
		role = "observer"
	}
	return fmt.Sprintf("server.%d=%s:%s;%s", m.id, addresses, role, m.addr())
}

// configure takes lines of zoo.cfg and -D flags.
func (m *member) configure(settings ...[]string) *member {
	m.t.Helper()
	text := defaults + "dataDir=" + m.dir + "\n"
	for _, setting := range slices.Concat(settings...) {
		if strings.HasPrefix(setting, "-D") {
			m.flags = append(m.flags, setting)
		} else {
			text += setting + "\n"
		}
	}
	m.write("zoo.cfg", text)
	m.write("myid", strconv.Itoa(m.id))
	return m
}

func (m *member) path(name string) string { return filepath.Join(m.dir, name) }

func (m *member) write(name, text string) {
	m.t.Helper()
	harness.Check(m.t, os.WriteFile(m.path(name), []byte(text), 0o600))
}

func (m *member) load() (*config.Config, error) {
	return config.Load(append(slices.Clone(m.flags), m.path("zoo.cfg")), func(string) string { return "" })
}

func (m *member) start() {
	m.t.Helper()
	c, err := m.load()
	harness.Check(m.t, err)
	m.running, err = server.Start(c, zerolog.New(&m.log).With().Timestamp().Logger())
	harness.Check(m.t, err)
}

func (m *member) stop() {
	m.t.Helper()
	if m.running == nil {
		return
	}
	if err := m.running.Stop(); err != nil {
		m.t.Errorf("%v: %v", m, err)
	}
	m.running = nil
}

// wipe stops the server and deletes its data. Its settings and its myid stay.
func (m *member) wipe() {
	m.t.Helper()
	m.stop()
	harness.Check(m.t, os.RemoveAll(m.path("version-2")))
}

// awaitFailure returns the error with which the server stops by itself.
func (m *member) awaitFailure() error {
	m.t.Helper()
	harness.Eventually(m.t, m.String()+" has failed", func() bool {
		select {
		case <-m.running.Failed():
			return true
		default:
			return false
		}
	}, true)
	err := m.running.Stop()
	m.running = nil
	return err
}

func (m *member) word(word string) string {
	m.t.Helper()
	answer, err := wire.Word(m.addr(), word)
	harness.Check(m.t, err)
	return answer
}

// metric returns the value of a line of mntr, or "" if there is no such line.
func (m *member) metric(name string) string {
	m.t.Helper()
	_, rest, _ := strings.Cut(m.word("mntr"), "zk_"+name+"\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (m *member) awaitMetric(name, want string) {
	m.t.Helper()
	harness.Eventually(m.t, name+" of "+m.String(), func() string { return m.metric(name) }, want)
}

func (m *member) awaitMode(want string) {
	m.t.Helper()
	harness.Eventually(m.t, "the mode of "+m.String(), m.running.Mode, want)
}

// logged returns the lines of the log that hold all the parts.
func (m *member) logged(parts ...string) []string {
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.log.lines), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

func (m *member) awaitLogged(parts ...string) {
	m.t.Helper()
	harness.Eventually(m.t, fmt.Sprintf("%v has logged %q", m, parts), func() bool { return len(m.logged(parts...)) > 0 }, true)
}

type logBuffer struct {
	mu    sync.Mutex
	lines []string
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, string(line))
	return len(line), nil
}

// An ensemble is any set of members.
type ensemble []*member

// plan prepares the members but does not configure them. The voters get the ids from 1 on, and the
// observers the ids after those.
func plan(t *testing.T, voters, observers int) ensemble {
	t.Helper()
	e := make(ensemble, voters+observers)
	for i := range e {
		e[i] = newMember(t, i+1)
		e[i].observer = i >= voters
	}
	return e
}

func serve(t *testing.T, voters, observers int, settings ...string) ensemble {
	t.Helper()
	return plan(t, voters, observers).configure(settings...).start()
}

func (e ensemble) lines() []string {
	lines := make([]string, len(e))
	for i, m := range e {
		lines[i] = m.line()
	}
	return lines
}

func (e ensemble) configure(settings ...string) ensemble {
	for _, m := range e {
		m.configure(e.lines(), settings)
	}
	return e
}

// start starts the members, and returns once they all serve.
func (e ensemble) start() ensemble {
	e[0].t.Helper()
	for _, m := range e {
		m.start()
	}
	e.leader()
	return e
}

func (e ensemble) stop() ensemble {
	for _, m := range e {
		m.stop()
	}
	return e
}

func (e ensemble) without(gone ...*member) ensemble {
	return slices.DeleteFunc(slices.Clone(e), func(m *member) bool { return slices.Contains(gone, m) })
}

// leader waits until all running members are up to date with the same running leader, and returns
// that leader.
func (e ensemble) leader() (leader *member) {
	e[0].t.Helper()
	up := slices.DeleteFunc(slices.Clone(e), func(m *member) bool { return m.running == nil })
	harness.Check(e[0].t, harness.Poll(func() error {
		id, epoch, _ := up[0].running.Leader()
		for _, m := range up {
			if itsID, itsEpoch, ok := m.running.Leader(); !ok || itsID != id || itsEpoch != epoch {
				return fmt.Errorf("%v is not with leader %d in epoch %d", m, id, epoch)
			}
		}
		i := slices.IndexFunc(up, func(m *member) bool { return int64(m.id) == id })
		if i < 0 {
			return errors.New("their leader is not among them")
		}
		leader = up[i]
		return nil
	}))
	return leader
}

func (e ensemble) followers() ensemble {
	e[0].t.Helper()
	return slices.DeleteFunc(e.without(e.leader()), func(m *member) bool { return m.observer })
}

// wantOneTree writes through each member, and checks that all members then have the same tree.
func (e ensemble) wantOneTree() {
	t := e[0].t
	t.Helper()
	e.leader()
	var clients []*client
	for _, m := range e {
		c := m.connect()
		c.OK(wire.Create("/proof-", nil, wire.Sequential))
		clients = append(clients, c)
	}
	want := clients[0].tree()
	for i, c := range clients[1:] {
		harness.Equal(t, "the tree of "+e[i+1].String(), c.tree(), want)
	}
}
