// Package process controls how the process ends after a crash. It changes settings of the whole
// process, so a library must not use it.
package process

import (
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// AbortOnCrash makes a panic or a fatal error, on any goroutine, end the process with SIGABRT, as
// a crash of the JVM does. Go would otherwise exit with status 2, which means a wrong setting.
func AbortOnCrash() {
	debug.SetTraceback("crash")
	// A core dump holds the tree and the private keys, so one is written only if GOTRACEBACK=crash
	// asks for it.
	var core unix.Rlimit
	if os.Getenv("GOTRACEBACK") != "crash" && unix.Getrlimit(unix.RLIMIT_CORE, &core) == nil {
		core.Cur = 0
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &core) // Anyone may lower a limit.
	}
}

// TakeStderr returns a copy of standard error for the program's own use, and makes descriptor 2
// non-blocking if it is a pipe. The runtime prints a crash to descriptor 2 while every goroutine
// is stopped. If nobody read the pipe, the process would hang there and never exit.
func TakeStderr() *os.File {
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return os.Stderr
	}
	// The pipe is opened again, because setting O_NONBLOCK on the inherited descriptor would set it
	// for every process that shares the descriptor.
	const flags = unix.O_WRONLY | unix.O_NONBLOCK | unix.O_CLOEXEC
	nonBlocking, err := unix.Open("/proc/self/fd/2", flags, 0)
	if err != nil {
		return os.Stderr // The pipe is another user's, or this is not Linux.
	}
	defer unix.Close(nonBlocking)
	own, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return os.Stderr
	}
	_ = unix.Dup2(nonBlocking, 2) // It cannot fail, since both descriptors are open.
	return os.NewFile(uintptr(own), os.Stderr.Name())
}
