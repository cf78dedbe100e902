//go:build conformance

package deployment

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func signalAndAwait(t *testing.T, s *harness.Server, pid int, sig syscall.Signal, logged string) {
	t.Helper()
	harness.Check(t, syscall.Kill(pid, sig))
	harness.Await(t, logged, func() bool { return strings.Contains(s.Log(), logged) || s.Exited() })
	if s.Exited() {
		t.Fatalf("%v has ended the server", sig)
	}
}

func stopCleanly(t *testing.T, s *harness.Server) {
	t.Helper()
	if status, err := s.Stop(); status != 143 || err != nil {
		t.Errorf("status %d, %v", status, err)
	}
}

func TestTheServerGoesOnAfterSIGQUITAndSIGHUP(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.ZabKeeper, harness.Config{})
	client := wiretest.Open(t, s.Addr)
	signalAndAwait(t, s, s.Pid(), syscall.SIGQUIT, "main.serve(")
	signalAndAwait(t, s, s.Pid(), syscall.SIGHUP, "nothing to reload")
	client.Do(t, wire.Create("/after", nil, wire.Persistent))
	stopCleanly(t, s)
}

func TestSignalsDuringRecovery(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{})
	files := filepath.Join(s.DataDir, "version-2")
	harness.Check(t, os.Mkdir(files, 0o755))
	harness.Check(t, syscall.Mkfifo(filepath.Join(files, "snapshot.0"), 0o600)) // Opening a FIFO blocks, so recovery never ends.
	harness.Check(t, s.Launch(harness.ZabKeeper))
	harness.Await(t, "the recovery", func() bool { return strings.Contains(s.Log(), "keeping data") })
	signalAndAwait(t, s, s.Pid(), syscall.SIGHUP, "the reload waits")
	signalAndAwait(t, s, s.Pid(), syscall.SIGQUIT, "shell.(*Server).load(")
	stopCleanly(t, s)
}

func onlyChild(t *testing.T, pid int) (child int) {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	harness.Check(t, err)
	for _, list := range lists {
		if _, err := fmt.Sscan(harness.ReadFile(t, list), &child); err == nil {
			return child
		}
	}
	t.Fatalf("process %d has no child", pid)
	return 0
}

// SIGABRT stands for a crash: Go treats it as one of its own fatal errors.
func TestTheFirstProcessOfAContainerHasTheSameStatuses(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Config{})
	start := func() (first int) {
		harness.Check(t, s.Launch(harness.ZabKeeper, "unshare", "--map-root-user", "--pid", "--kill-child"))
		harness.Check(t, s.AwaitServing())
		return onlyChild(t, s.Pid())
	}
	first := start()
	signalAndAwait(t, s, first, syscall.SIGQUIT, "main.serve(")
	signalAndAwait(t, s, first, syscall.SIGHUP, "nothing to reload")
	harness.Check(t, syscall.Kill(first, syscall.SIGTERM))
	harness.WantExit(t, s, harness.Status(143), `"stopped"`)

	harness.Check(t, syscall.Kill(onlyChild(t, start()), syscall.SIGABRT))
	harness.WantExit(t, s, harness.Status(134), "SIGABRT")
}

// serveUnread starts a server whose standard error and output are one pipe, which is full.
func serveUnread(t *testing.T, settings ...string) (*harness.Server, *os.File) {
	s := harness.Prepare(t, harness.Config{Settings: append(settings, wiretest.LongSessions)})
	name := filepath.Join(s.Dir, "pipe")
	harness.Check(t, syscall.Mkfifo(name, 0o600))
	pipe, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	harness.Check(t, err)
	t.Cleanup(func() { _ = pipe.Close() })
	filler, err := syscall.Open(name, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	harness.Check(t, err)
	defer syscall.Close(filler)
	for err == nil {
		_, err = syscall.Write(filler, []byte(strings.Repeat("\n", 4096)))
	}
	harness.Check(t, s.Launch(harness.ZabKeeper, "sh", "-c", `exec "$@" >"$0" 2>&1`, name))
	harness.Check(t, s.AwaitServing())
	return s, pipe
}

func dropped(t *testing.T, s *harness.Server, log string) float64 {
	n, err := s.Monitor(log + "_zabkeeper_dropped_log_lines_total")
	harness.Check(t, err)
	return n
}

func TestALogThatIsReadLateSaysWhatItLostAndHasItsLastLines(t *testing.T) {
	t.Parallel()
	s, pipe := serveUnread(t)
	harness.Await(t, "lines to be dropped", func() bool {
		harness.Check(t, syscall.Kill(s.Pid(), syscall.SIGQUIT)) // The stack dump adds many lines to the log.
		return dropped(t, s, "server") > 0
	})
	wiretest.Open(t, s.Addr).Do(t, wire.Create("/written", nil, wire.Persistent))

	harness.Check(t, syscall.Kill(s.Pid(), syscall.SIGTERM))
	harness.Check(t, pipe.SetReadDeadline(time.Now().Add(harness.Patience)))
	log, err := io.ReadAll(pipe)
	harness.Check(t, err)
	if !regexp.MustCompile(`(?s)"lines":[1-9][^\n]*dropped lines of the log.*"stopped"`).Match(log) {
		t.Errorf("the log ends with %s", log[max(len(log)-1000, 0):])
	}
	harness.WantExit(t, s, harness.Status(143))
}

func TestLogsThatNobodyReadsStopNeitherWritesNorTheExit(t *testing.T) {
	t.Parallel()
	s, _ := serveUnread(t, "audit.enable=true")
	// The long path makes each line of the audit log long.
	client, path := wiretest.Open(t, s.Addr), "/"+strings.Repeat("x", 500_000)
	client.Do(t, wire.Create(path, nil, wire.Persistent))
	for range 10 {
		client.Do(t, wire.Delete(path), wire.Create(path, nil, wire.Persistent))
	}
	harness.Await(t, "lines to be dropped", func() bool { return dropped(t, s, "audit") > 0 })
	stopCleanly(t, s)
}
