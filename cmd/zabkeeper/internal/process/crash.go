// Package process settles how the process ends when Go's runtime ends it. Its
// settings are the whole process's, so a library must not use it.
package process

import (
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// AbortOnCrash makes a panic or a fatal error, on any goroutine, end the process
// with SIGABRT, as a JVM's does. Go's own status is 2, which is that of a wrong setting.
func AbortOnCrash() {
	debug.SetTraceback("crash")
	// A core holds the tree and the keys, so it is written only for those who ask as Go has them ask.
	var core unix.Rlimit
	if os.Getenv("GOTRACEBACK") != "crash" && unix.Getrlimit(unix.RLIMIT_CORE, &core) == nil {
		core.Cur = 0
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &core) // Anyone may lower a limit.
	}
}

// TakeStderr returns standard error for the program's own use. The runtime
// prints a crash to descriptor 2 with all else stopped, and would wait for ever at a pipe
// that nobody reads. So that becomes one which drops what does not fit.
func TakeStderr() *os.File {
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return os.Stderr
	}
	// To set the flag on the descriptor would set it for every process that shares the pipe.
	const flags = unix.O_WRONLY | unix.O_NONBLOCK | unix.O_CLOEXEC
	impatient, err := unix.Open("/proc/self/fd/2", flags, 0)
	if err != nil {
		return os.Stderr // The pipe is another user's, or this is not Linux.
	}
	defer unix.Close(impatient)
	own, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return os.Stderr
	}
	_ = unix.Dup2(impatient, 2) // Both are open.
	return os.NewFile(uintptr(own), os.Stderr.Name())
}
