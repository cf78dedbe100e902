package harness

import (
	"fmt"
	"syscall"
)

// Freeze stops the process with SIGSTOP, and returns once it has stopped. Its connections stay open but fall silent.
func (p *Process) Freeze() error {
	if err := p.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	// Its threads run on for a moment after the signal is sent.
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(p.Pid(), &status, syscall.WUNTRACED, nil); err != nil {
		return err
	}
	if !status.Stopped() {
		return fmt.Errorf("%s has ended", p.cmd.Path)
	}
	return nil
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() error { return p.cmd.Process.Signal(syscall.SIGCONT) }
