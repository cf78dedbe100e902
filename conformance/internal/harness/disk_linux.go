package harness

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// intercept makes the kernel ask the Disk before each sync of the calling thread, and of the processes that it starts.
// seccomp_unotify(2) describes the mechanism, which needs no privilege. It cannot be undone, so the caller must be
// locked to its thread for good.
func (d *Disk) intercept() error {
	const jumpIfEqual, ret = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // loads the number of the system call
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: ret, K: unix.SECCOMP_RET_ALLOW},
		{Code: ret, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	go d.answer(listener)
	return nil
}

// answer lets each sync go on in its turn, until no thread has the filter any more.
func (d *Disk) answer(listener uintptr) {
	defer unix.Close(int(listener))
	for {
		polled := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(polled, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		if polled[0].Revents&unix.POLLIN == 0 {
			return
		}
		var request struct { // struct seccomp_notif
			id uint64
			_  [72]byte
		}
		// This fails if a signal has interrupted the sync. If the sync is tried again, the kernel asks again.
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&request)) != 0 {
			continue
		}
		d.wait()
		response := struct { // struct seccomp_notif_resp
			id    uint64
			_     [12]byte
			flags uint32
		}{id: request.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		for ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response)) == unix.EINTR {
		}
	}
}

func ioctl(fd, request uintptr, argument unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument))
	return errno
}
