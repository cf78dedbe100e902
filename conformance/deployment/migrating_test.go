//go:build conformance

package deployment

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

// A guide is the blocks of commands in docs/migrate/migrating.md.
type guide struct {
	variables, check, backup, standalone, survey, member, passwords, wayBack, standaloneBack, memberBack string
}

func readGuide(t *testing.T) (g guide) {
	steps := []*string{&g.variables, &g.check, &g.backup, &g.standalone, &g.survey, &g.member, &g.passwords, &g.wayBack, &g.standaloneBack, &g.memberBack}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(harness.ReadFile(t, "../../docs/migrate/migrating.md"), -1)
	if len(blocks) != len(steps) {
		t.Fatalf("the page has %d blocks of commands, and the test runs %d", len(blocks), len(steps))
	}
	for i, block := range blocks {
		*steps[i] = block[1]
	}
	return g
}

// A host is a server's files, and the shell of an operator who has filled in the page's variables.
type host struct {
	*harness.Server
	variables string
	env       []string
}

func newHost(t *testing.T, g guide, kind harness.Kind, s *harness.Server, servers string) *host {
	java, err := harness.Java("") // java -cp CLASSPATH OPTION...
	harness.Check(t, err)
	classPath := map[harness.Kind]string{harness.Apache38: "/usr/share/java/zookeeper.jar", harness.Apache39: java[2]}[kind]
	apache, ours := apachesScript(t), ourScript(t)
	write(t, filepath.Join(filepath.Dir(apache), "zkEnv.sh"), fmt.Sprintf(
		"JAVA=java JMXDISABLE=true CLASSPATH='%s' JVMFLAGS='%s' ZOOCFG=$ZOOCFGDIR/zoo.cfg\n", classPath, strings.Join(java[3:], " ")))

	h := &host{Server: s}
	h.env = []string{"PATH=" + filepath.Dir(ours) + ":" + os.Getenv("PATH")}
	values := map[string]string{
		"ZOOCFGDIR": s.Dir, "ZOO_LOG_DIR": filepath.Join(s.Dir, "logs"), "APACHE": apache, "ZABKEEPER": ours,
		"SERVERS": servers, "DATA": s.DataDir, "DATALOG": s.DataDir, "BACKUP": filepath.Join(s.Dir, "backup"),
	}
	h.variables = regexp.MustCompile(`\w+=\S+`).ReplaceAllStringFunc(g.variables, func(pair string) string {
		name, _, _ := strings.Cut(pair, "=")
		if values[name] == "" {
			t.Fatalf("the test has no value for %s", name)
		}
		return name + "=" + values[name]
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.paste(t, `tail -n 30 "$ZOO_LOG_DIR"/*.out`).stdout)
		}
	})
	atTheEnd(t, h.env, "bash", "-uc", h.variables+`"$ZABKEEPER" stop`)
	return h
}

func (h *host) paste(t *testing.T, commands string) outcome {
	t.Helper()
	return run(t, h.env, "bash", "-uc", h.variables+commands)
}

func (h *host) expectZabKeeper(t *testing.T, want bool) {
	t.Helper()
	awaitServing(t, h.Server)
	if srvr, err := h.Word("srvr"); err != nil || strings.Contains(srvr, "zabkeeper") != want {
		t.Fatalf("the wrong kind of server runs: %q, %v", srvr, err)
	}
}

// An application keeps one session, with an ephemeral and a watch, and writes a znode after each step.
type application struct {
	conn    *zk.Conn
	session int64
	watch   <-chan zk.Event
	written []string
}

// startSession returns an application that has only its ephemeral.
func startSession(t *testing.T, servers, ephemeral string) *application {
	// Apache may never answer a handshake that arrives while it starts, and this client would then wait for an hour.
	onceServing := func(network, addr string, timeout time.Duration) (net.Conn, error) {
		if _, err := (&harness.Server{Addr: addr}).Mode(); err != nil {
			return nil, err
		}
		return net.DialTimeout(network, addr, timeout)
	}
	conn, _, err := zk.Connect(strings.Split(servers, ","), 10*time.Minute, zk.WithDialer(onceServing), zk.WithLogger(log.New(io.Discard, "", 0)))
	harness.Check(t, err)
	t.Cleanup(conn.Close)
	a := &application{conn: conn}
	a.create(t, ephemeral, zk.FlagEphemeral)
	a.session = conn.SessionID()
	return a
}

func startApplication(t *testing.T, servers string) *application {
	a := startSession(t, servers, "/lock")
	a.create(t, "/app", 0)
	var err error
	_, _, a.watch, err = a.conn.ExistsW("/done")
	harness.Check(t, err)
	return a
}

func (a *application) expectSession(t *testing.T, ephemeral string) {
	t.Helper()
	a.create(t, "/app", 0) // The call waits for a connection.
	if _, stat, err := a.conn.Exists(ephemeral); err != nil || stat.EphemeralOwner != a.session || a.conn.SessionID() != a.session {
		t.Errorf("the session is lost: %+v, %v", stat, err)
	}
}

func (a *application) create(t *testing.T, path string, flags int32) {
	t.Helper()
	harness.Check(t, harness.Poll(func() error {
		_, err := a.conn.Create(path, nil, flags, zk.WorldACL(zk.PermAll))
		if errors.Is(err, zk.ErrNodeExists) { // The reply to an earlier try was lost.
			return nil
		}
		return err
	}))
}

func (a *application) work(t *testing.T) {
	t.Helper()
	name := fmt.Sprintf("%02d", len(a.written))
	a.create(t, "/app/"+name, 0)
	a.written = append(a.written, name)
}

func (a *application) expectNothingLost(t *testing.T, hosts ...*host) {
	t.Helper()
	a.create(t, "/done", 0)
	select {
	case event := <-a.watch:
		if event.Type != zk.EventNodeCreated {
			t.Errorf("the watch got %+v", event)
		}
	case <-time.After(harness.Patience):
		t.Error("the watch is lost")
	}
	a.expectSession(t, "/lock")
	for _, h := range hosts {
		h.paste(t, "zabkeeper ls --server "+h.Addr+" /app").expect(t, 0, strings.Join(a.written, "\n")+"\n")
	}
}

// installed is the configuration of a server that allows only the four-letter word srvr, which is Apache's default.
var installed = harness.Config{Settings: []string{"4lw.commands.whitelist=srvr", "maxSessionTimeout=600000", "preAllocSize=64"}}

func (h *host) takeBackup(t *testing.T, g guide) {
	t.Helper()
	// The page's commands take the time in whole seconds. Without this wait, that time would lie before the first txn
	// of a server that has just started.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	h.paste(t, g.backup).expect(t, 0, `.*`)
	h.paste(t, `zabkeeper export --from "$BACKUP"/version-2/snapshot.* /app`).expect(t, 0, `.*"/app".*`)
}

func TestMigratingAStandaloneServer(t *testing.T) {
	t.Parallel()
	for _, kind := range []harness.Kind{harness.Apache38, harness.Apache39} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			g, s := readGuide(t), harness.Prepare(t, installed)
			h := newHost(t, g, kind, s, s.Addr)
			h.paste(t, `"$APACHE" start`).expect(t, 0, `.*STARTED\n`)
			h.expectZabKeeper(t, false)
			app := startApplication(t, s.Addr)
			h.paste(t, g.check).expect(t, 0, `.*in use.*`)
			h.takeBackup(t, g)

			// The operator makes two mistakes: a setting that ZabKeeper refuses, and the wrong pid file. After each,
			// Apache must still be serving.
			h.paste(t, "export SERVER_JVMFLAGS=-Dzookeeper.ssl.crl=true\n"+g.standalone).expect(t, 1, `.*refused.*`)
			h.paste(t, "export ZOOPIDFILE=$DATA/other.pid\n"+g.standalone).expect(t, 1, `.*no zookeeper to stop.*FAILED TO START\n`)
			h.expectZabKeeper(t, false)
			app.work(t)

			h.paste(t, g.standalone).expect(t, 0, `.*Mode: standalone\n`)
			h.expectZabKeeper(t, true)
			app.work(t)
			later := startSession(t, s.Addr, "/later")
			h.paste(t, g.check).expect(t, 0, `.*way back +closed.*`)
			h.paste(t, g.survey).expect(t, 0, `.*There is no way back.*`)
			h.paste(t, g.passwords).expect(t, 0, `.*Mode: standalone\n`)
			h.paste(t, g.wayBack).expect(t, 0, `.*`)
			h.paste(t, g.check).expect(t, 0, `.*way back +open.*`)
			h.paste(t, g.standaloneBack).expect(t, 0, `.*Mode: standalone\n`)
			h.expectZabKeeper(t, false)
			app.work(t)
			app.expectNothingLost(t, h)
			later.expectSession(t, "/later")
		})
	}
}

func TestMigratingALiveEnsemble(t *testing.T) {
	t.Parallel()
	g, e := readGuide(t), harness.PrepareEnsemble(t, 3, installed)
	var hosts []*host
	for _, s := range e {
		h := newHost(t, g, harness.Apache39, s, e.ConnectString())
		h.paste(t, `"$APACHE" start`).expect(t, 0, `.*STARTED\n`)
		hosts = append(hosts, h)
	}
	for _, h := range hosts {
		h.expectZabKeeper(t, false)
		h.paste(t, g.check).expect(t, 0, `.*in use.*`)
	}
	app := startApplication(t, e.ConnectString())
	hosts[0].takeBackup(t, g)

	var later *application // This application starts when only ZabKeeper runs, so its session password is secret.
	for _, commands := range []string{g.member, g.passwords, g.memberBack} {
		switch commands {
		case g.passwords:
			hosts[0].paste(t, g.survey).expect(t, 0, `.*There is no way back.*`)
			later = startSession(t, e.ConnectString(), "/later")
		case g.memberBack:
			hosts[0].paste(t, g.wayBack).expect(t, 0, `.*`)
		}
		survey := hosts[0].paste(t, g.survey)
		survey.expect(t, 0, `.*3 of 3 voters are seen to serve.*`)
		leader := slices.IndexFunc(hosts, func(h *host) bool { return regexp.MustCompile(h.Addr + ` +leader`).MatchString(survey.stdout) })
		for _, h := range slices.Concat(hosts[leader+1:], hosts[:leader+1]) {
			h.paste(t, commands).expect(t, 0, `.*Mode: (follower|leader)\n`)
			h.expectZabKeeper(t, commands != g.memberBack)
			app.work(t)
		}
	}
	app.expectNothingLost(t, hosts...)
	later.expectSession(t, "/later")
}
