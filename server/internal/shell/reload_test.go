package shell

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/server/control"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
)

const superSetting = "DigestAuthenticationProvider.superDigest=super:lK75jTNcA+U9vtVEw5vB51mj/w4=\n" // The password is secret.

// startFromFile returns a standalone server, and the function that gives its zoo.cfg other settings.
func startFromFile(t *testing.T, settings string, adjust func(*config.Config)) (s *Server, rewrite func(string)) {
	dir := t.TempDir()
	file := filepath.Join(dir, "zoo.cfg")
	rewrite = func(settings string) {
		text := "dataDir=" + dir + "\nclientPort=2181\nadmin.enableServer=false\npreAllocSize=4\n" + settings
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rewrite(settings)
	c, err := config.LoadEmbedded([]string{file})
	if err == nil {
		c.Client.Addr = "127.0.0.1:0"
		adjust(c)
		s, err = Start(c, zerolog.Nop(), false)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Stop() })
	return s, rewrite
}

func callAsSuper(t *testing.T, s *Server, command string, params, result any) {
	t.Helper()
	socket, err := net.Dial("tcp", s.Addr())
	if err != nil {
		t.Fatal(err)
	}
	conn, err := control.Open(t.Context(), socket, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err = conn.Call(t.Context(), control.Auth, control.Credential{Scheme: "digest", Secret: []byte("super:secret")}, nil); err == nil {
		err = conn.Call(t.Context(), command, params, result)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestAReloadAppliesOnlyWhatTheSourcesHaveChanged(t *testing.T) {
	t.Parallel()
	s, rewrite := startFromFile(t, "", func(c *config.Config) { c.Auth.SuperDigest = "super:lK75jTNcA+U9vtVEw5vB51mj/w4=" })
	for _, step := range []struct {
		settings, want string
		administers    bool
	}{
		{"maxClientCnxns=60\n", "[] [] []", true},
		{"maxClientCnxns=7\nzabkeeper.logLevel=warn\n", "[zabkeeper.logLevel] [] [maxClientCnxns]", true},
		{"tickTime=often\nDigestAuthenticationProvider.superDigest=a:b\n", "[] [the settings] []", true},
		{
			"DigestAuthenticationProvider.digestAlg=SHA-256\nDigestAuthenticationProvider.superDigest=a:b\n",
			"[zabkeeper.logLevel] [DigestAuthenticationProvider.superDigest] [DigestAuthenticationProvider.digestAlg]", true,
		},
		{superSetting, "[DigestAuthenticationProvider.superDigest] [] []", true},
		{"", "[DigestAuthenticationProvider.superDigest] [] []", false},
	} {
		rewrite(step.settings)
		var reloads control.Reloads
		callAsSuper(t, s, control.Reload, nil, &reloads)
		outcome, failed := reloads.Members[0], []string{}
		for _, f := range outcome.Failed {
			failed = append(failed, f.What)
		}
		var me control.Standing
		callAsSuper(t, s, control.WhoAmI, nil, &me)
		if got := fmt.Sprint(outcome.Reloaded, failed, outcome.NeedRestart); got != step.want || me.Administrator != step.administers {
			t.Errorf("%q: got %s and %+v, want %s", step.settings, got, me, step.want)
		}
	}
}

func TestABundleShowsWhereAReplicaIsStuckWithTheViewLocked(t *testing.T) {
	t.Parallel()
	s, _ := startFromFile(t, superSetting, func(*config.Config) {})
	stuck, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	s.inbox.post(func() {
		view := s.replica.Inspector().View
		view.Lock()
		defer view.Unlock()
		close(stuck)
		<-release
	})
	<-stuck
	for _, reason := range []string{"no answer within", "since an earlier bundle"} {
		var got control.Bundles
		callAsSuper(t, s, control.Bundle, nil, &got)
		share := got.Members[0]
		if !strings.Contains(share.Missing["status.json"], reason) || !strings.Contains(string(share.Files["goroutines.txt"]), t.Name()+".func2(...)") {
			t.Errorf("missing: %v\n%s", share.Missing, share.Files["goroutines.txt"])
		}
		if first, _, _ := strings.Cut(string(share.Files["log.jsonl"]), "\n"); !json.Valid([]byte(first)) {
			t.Errorf("the log begins with %q", first)
		}
	}
}
