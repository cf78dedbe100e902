package process

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const crashVariable = "PROCESS_TEST_CRASH"

// TestMain is also the program that crashes.
func TestMain(m *testing.M) {
	kind := os.Getenv(crashVariable)
	if kind == "" {
		os.Exit(m.Run())
	}
	AbortOnCrash()
	TakeStderr()
	go map[string]func(){
		"panic": func() { panic("broken") },
		"nil":   func() { fmt.Println(*map[int]*int{}[0]) },
		"fatal": new(sync.Mutex).Unlock,
		"long":  func() { panic(strings.Repeat("more than a pipe holds ", 10000)) },
	}[kind]()
	time.Sleep(time.Minute)
}

func crash(t *testing.T, kind string, prepare func(*exec.Cmd)) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Dir = []string{crashVariable + "=" + kind}, t.TempDir()
	prepare(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	err := cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGABRT {
		t.Errorf("%s: it ended with %v", kind, err)
	}
}

func TestACrashDoesNotHaveTheStatusOfAWrongSetting(t *testing.T) {
	for kind, want := range map[string]string{"panic": "panic: broken", "nil": "nil pointer", "fatal": "fatal error: sync"} {
		var stderr bytes.Buffer
		if crash(t, kind, func(cmd *exec.Cmd) { cmd.Stderr = &stderr }); !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: it printed %q", kind, &stderr)
		}
	}
}

func TestACrashEndsTheProcessThoughNobodyReadsIt(t *testing.T) {
	unread, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Close()
	defer stderr.Close()
	crash(t, "long", func(cmd *exec.Cmd) { cmd.Stderr = stderr })
}
