package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Patience bounds every wait. A test that runs out of it fails, so it is far longer than anything should take.
const Patience = 90 * time.Second

// Poll calls try until it returns nil, and returns its last error once Patience runs out.
func Poll(try func() error) error {
	deadline := time.Now().Add(Patience)
	for {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("still after %v: %w", Patience, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Process is a child that does not outlive this process.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// spawn starts cmd. Unless cmd directs them elsewhere, its standard output and error go to a new file at logPath.
// Its syncs go through disk, unless that is nil.
func spawn(cmd *exec.Cmd, logPath string, disk *Disk) (*Process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	cmd.SysProcAttr = dieWithParent()

	p := &Process{cmd: cmd, log: logPath, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked ends, so that thread has to last as long as
		// the child. It then ends with this goroutine, because it may have a Disk's filter.
		runtime.LockOSThread()
		if disk != nil {
			if err := disk.intercept(); err != nil {
				started <- err
				return
			}
		}
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Process.Wait reports the status.
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Pid is the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end and returns its exit status, which is -1 if a signal killed it.
func (p *Process) Wait() (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(Patience):
		return 0, fmt.Errorf("%s still runs after %v", p.cmd.Path, Patience)
	}
}

// Stop sends SIGTERM and then calls Wait.
func (p *Process) Stop() (int, error) {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return 0, err
	}
	return p.Wait()
}

// Kill sends SIGKILL and returns when the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the process has ended already.
	<-p.done
}

// Log is what the process has printed so far.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// tail is the end of the log, short enough for a failure message.
func (p *Process) tail() string {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	lines = lines[max(0, len(lines)-40):]
	return fmt.Sprintf("end of %s:\n%s", p.log, strings.Join(lines, "\n"))
}
