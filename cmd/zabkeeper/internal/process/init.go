package process

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// IsInit reports whether this is the first process of a container. The kernel
// lets no SIGABRT end that one, so its crash would have the status 2 after all.
func IsInit() bool { return os.Getpid() == 1 }

// RunAsChild runs this command line again, passes the signals on, and returns the
// status as a shell gives it.
func RunAsChild(signals ...os.Signal) (int, error) {
	received := make(chan os.Signal, len(signals))
	signal.Notify(received, signals...)
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	child, err := os.StartProcess(program, os.Args, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, err
	}
	go func() {
		for sig := range received {
			_ = child.Signal(sig) // It may just have ended.
		}
	}()
	for {
		// Orphans become this one's children too, as those of a probe that was cut short do.
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		case pid == child.Pid && status.Signaled():
			return 128 + int(status.Signal()), nil
		case pid == child.Pid:
			return status.ExitStatus(), nil
		}
	}
}
