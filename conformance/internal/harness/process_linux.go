package harness

import "syscall"

// dieWithParent has the kernel kill the child even if this process panics, times out or is killed.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
