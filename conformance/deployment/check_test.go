//go:build conformance

package deployment

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

// fingerprint returns a value that changes when a file or directory under dir changes, even if a
// file is only created and removed again.
func fingerprint(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	harness.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !strings.HasSuffix(path, ".log") { // The running server writes to its own log.
			all[path] = fmt.Sprint(info.Size(), info.Mode(), info.ModTime())
		}
		return err
	}))
	return all
}

func check(t *testing.T, s *harness.Server, flags ...string) outcome {
	t.Helper()
	before := fingerprint(t, s.Dir)
	got := run(t, nil, append([]string{binary(t), "check", s.ConfigFile}, flags...)...)
	if after := fingerprint(t, s.Dir); !maps.Equal(before, after) {
		t.Errorf("the files changed from %v to %v", before, after)
	}
	return got
}

// awaitQuietDisk waits until a new standalone server has written all that its start writes. The
// server serves while it stores its identity, which it does twice: the second time is queued once
// the first is durable. Its disk works in order, so both precede the second txn.
func awaitQuietDisk(t *testing.T, s *harness.Server) {
	t.Helper()
	c := wiretest.Greet(t, s.Addr, wire.Hello{Timeout: 40_000, Password: make([]byte, 16)})
	c.Want(wire.OK, wire.Create("/quiet", nil, wire.Persistent))
	harness.Await(t, "the record of that session", func() bool {
		_, err := os.Stat(filepath.Join(s.DataDir, "version-2", "zabkeeper.clients.secret"))
		return err == nil
	})
}

func TestCheckBeforeASwap(t *testing.T) {
	t.Parallel()
	e := harness.ServeEnsemble(t, harness.Config{Settings: []string{"maxClientCnxn=5", "flushDelay=0"}}, harness.Apache39, harness.ZabKeeper)
	for i, name := range []string{`Apache 3\.9\.\d+`, `ZabKeeper \S+`} {
		check(t, e[i]).expect(t, 0, `honoured .* dataDir\b.*\ntypo [^\n]*did you mean maxClientCnxns\?\nno effect [^\n]*flushDelay.*`+
			`\nok +myid +`+fmt.Sprint(i+1)+` .*\nok +dataDir .*\nok +history .*\nin use +client port [^\n]* by `+name+
			`.*\nin use +election port.*once the running server has stopped.*`)
	}
	_, err := e.Leader()
	harness.Check(t, err)
	e[0].Kill()
	var report struct {
		Resources      []struct{ State string }
		Faults, Doubts int
	}
	harness.Check(t, json.Unmarshal([]byte(check(t, e[0], "--json").stdout), &report))
	if got := fmt.Sprint(report); got != "{[{ok} {ok} {ok} {ok} {ok} {ok} {ok}] 0 1}" {
		t.Errorf("got %s", got)
	}
	harness.Check(t, e[0].Start(harness.ZabKeeper))
}

// Each verdict of `check` is compared with what happens when the server really starts.
func TestCheckPredictsWhetherTheServerStarts(t *testing.T) {
	t.Parallel()
	stranger := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(stranger.Close)
	taken := portOf(stranger.Listener.Addr().String())
	// In each case the server has run once and left a snapshot. $ stands for its directory.
	for name, c := range map[string]struct {
		settings, remove, create string
		want                     string // empty if the server starts
	}{
		"as it is":           {},
		"a new directory":    {settings: "dataDir=$/a/b dataLogDir=$/c"},
		"a wrong value":      {settings: "tickTime=soon", want: `refused .*tickTime +"soon"`},
		"no directory":       {settings: "dataDir=$/new datadir.autocreate=false", want: `unusable +dataDir .*autocreate is false`},
		"no data":            {settings: "dataDir=$/new db.autocreate=false", want: `unusable +history .*db.autocreate is false`},
		"leave to be empty":  {settings: "dataDir=$/new db.autocreate=false", create: "new/initialize"},
		"and logs apart":     {settings: "dataDir=$/new dataLogDir=$/logs db.autocreate=false", create: "new/initialize"},
		"a file for dataDir": {settings: "dataDir=$/zoo.cfg", want: `unusable +dataDir .*not a directory`},
		"a misplaced log":    {settings: "dataLogDir=$/logs", want: `unusable +dataDir .*log\.1 belongs in`},
		"no snapshot":        {remove: "data/version-2/snapshot.0", want: `unusable +history .*no snapshot`},
		"client port taken":  {settings: "clientPort=" + taken, want: `unusable +client port .*taken`},
		"admin port taken":   {settings: "admin.enableServer=true admin.serverPort=" + taken, want: `unusable +admin port .*taken`},
		"an audit log":       {settings: "audit.enable=true log.dir=$/audit/logs"},
		"no place for it":    {settings: "audit.enable=true log.dir=$/zoo.cfg", want: `unusable +log\.dir .*not a directory`},
		"no key store":       {settings: "secureClientPort=0 ssl.keyStore.location=$/gone.jks", want: `refused .*keyStore\.location .*gone\.jks`},
		"one port for two":   {settings: "admin.enableServer=true admin.serverPort=@", want: `unusable +admin port .*also the client port`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.Serve(t, harness.ZabKeeper, harness.Config{Settings: []string{"preAllocSize=64"}})
			run(t, nil, binary(t), "create", "--server", s.Addr, "/a").expect(t, 0, ".*")
			s.Kill()
			harness.Check(t, s.Configure(strings.Fields(strings.NewReplacer("$", s.Dir, "@", portOf(s.Addr)).Replace(c.settings))...))
			if c.remove != "" {
				harness.Check(t, os.Remove(filepath.Join(s.Dir, c.remove)))
			}
			if c.create != "" {
				write(t, filepath.Join(s.Dir, c.create), "")
			}
			got := check(t, s)
			if c.want == "" {
				got.expect(t, 0, `.*Nothing was found that would stop a start\..*`)
				harness.Check(t, s.Start(harness.ZabKeeper))
				return
			}
			got.expect(t, 1, `.*`+c.want+`.*would not start.*`)
			harness.Check(t, s.Launch(harness.ZabKeeper))
			if status, err := s.Wait(); status <= 0 {
				t.Errorf("the server's status is %d, %v", status, err)
			}
		})
	}
}

func TestCheckTellsItsOwnHTTPPortsFromAStrangers(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, harness.Config{Admin: true, Metrics: true})
	awaitQuietDisk(t, s)
	check(t, s).expect(t, 0, `.*\nin use +admin port [^\n]*  by ZabKeeper.*\nin use +metrics port [^\n]*  by ZabKeeper.*`)
	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	harness.Check(t, s.Configure("admin.serverPort="+portOf(stranger.Listener.Addr().String())))
	check(t, s).expect(t, 1, `.*\nunusable +admin port .*`)
}

func TestCheckFindsALogThatCannotBeRead(t *testing.T) {
	t.Parallel()
	bin := install(t, binary(t))
	s := harness.Prepare(t, harness.Config{})
	log := filepath.Join(s.DataDir, "version-2", "log.1")
	write(t, log, "")
	for path, mode := range map[string]fs.FileMode{filepath.Dir(s.Dir): 0o755, filepath.Dir(log): 0o777, log: 0o222} {
		harness.Check(t, os.Chmod(path, mode))
	}
	cmd := exec.Command(filepath.Join(bin, "zabkeeper"), "check", s.ConfigFile)
	cmd.Env = environment()
	if os.Geteuid() == 0 { // Root may read anything.
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
	}
	if out, err := cmd.Output(); err == nil || !strings.Contains(string(out), "log.1: permission denied") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestCheckOfCopiedServerLines(t *testing.T) {
	t.Parallel()
	s := harness.PrepareEnsemble(t, 3, harness.Config{})[0]
	_, third, _ := strings.Cut(harness.ReadFile(t, s.ConfigFile), "server.3=")
	harness.Check(t, s.Configure("server.2="+third))
	check(t, s).expect(t, 0, `.*\noverridden [^\n]* server\.2 .*\nwarning +myid +1 +server\.2 and server\.3 both have .*second look: 3\.\n`)
}
