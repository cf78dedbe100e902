package process

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// IsInit reports whether this is the first process of a container. The kernel does not let SIGABRT
// end that process, so a crash would exit with Go's status 2 in spite of AbortOnCrash. Such a
// process should call RunAsChild.
func IsInit() bool { return os.Getpid() == 1 }

// RunAsChild runs this command line again as a child, forwards the signals to it, and returns its
// exit status as a shell would report it.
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
		// Wait for any child, because the first process also inherits orphans, such as those of a health
		// check that timed out.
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
